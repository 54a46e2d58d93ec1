"""A model as files: JSON, parquet and plain NumPy arrays. Loading one runs no code from it."""

import io
import json
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from textcat_spark.classifiers import find_classifier, name_of
from textcat_spark.classifiers.base import Classifier, ShardedClassifier
from textcat_spark.classifiers.calibration import Calibration
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.examples import Examples
from textcat_spark.core.parts import LocalParts
from textcat_spark.counts.terms import Classes
from textcat_spark.engine.rdd import spread
from textcat_spark.errors import printable
from textcat_spark.model.model import Model
from textcat_spark.runs.files import Reader, StoredFile, Writer, read_large_table, to_json
from textcat_spark.runs.migration import upgraded_recipe
from textcat_spark.runs.run import Run
from textcat_spark.text.recipe import Recipe

_SHARDS = pa.schema({"arrays": pa.binary()})


def write_model(writer: Writer, folder: str, model: Model, recipe: Recipe) -> None:
    writer.write(f"{folder}/text.json", recipe.to_json())
    description = {
        "classifier": name_of(model.classifier),
        "labels": model.classes.labels.to_pylist(),
        "class_sizes": model.classes.sizes.tolist(),
        "weighting": model.weights.scheme,
        "calibration": asdict(model.calibration),
    }
    writer.write(f"{folder}/model.json", to_json(description))
    features = {"index": np.arange(len(model.terms), dtype=np.int32), "term": model.terms, "idf": model.weights.idf}
    writer.small_table(f"{folder}/features", pa.table(features))
    writer.write(f"{folder}/classifier.npz", _packed(model.classifier.arrays()))
    if rules := model.classifier.rules(*(_one_line_each(names) for names in (model.terms, model.classes.labels))):
        writer.write(f"{folder}/rules.txt", rules.encode())
    if isinstance(model.classifier, ShardedClassifier):
        shards = model.classifier.shards
        shards = spread(shards.items) if isinstance(shards, LocalParts) else shards
        writer.large_table(f"{folder}/examples", shards.map(_shard_row), _SHARDS)


def read_model(reader: Reader, folder: str) -> Model:
    def described(data: bytes) -> tuple[type[Classifier], Classes, str, Calibration]:
        stored = json.loads(data)
        classes = Classes(pa.array(stored["labels"], pa.string()), np.array(stored["class_sizes"]))
        return find_classifier(stored["classifier"]), classes, stored["weighting"], Calibration(**stored["calibration"])

    kind, classes, weighting, calibration = reader.read(f"{folder}/model.json", described)
    features = reader.small_table(f"{folder}/features")
    fields: dict = reader.read(f"{folder}/classifier.npz", _unpacked)
    if issubclass(kind, ShardedClassifier):
        fields["shards"] = read_large_table(reader.files(f"{folder}/examples"), _shards)
    weights = Weights(weighting, features["idf"].to_numpy())
    return Model(classes, features["term"].combine_chunks(), weights, kind(**fields), calibration)


def read_recipe(reader: Reader, folder: str = "") -> Recipe:
    name = f"{folder}/text.json".lstrip("/")
    return reader.read(name, lambda data: Recipe.from_json(json.dumps(upgraded_recipe(json.loads(data)))))


def recipe_of(run: Run) -> Recipe:
    return read_recipe(run.reader, "model" if run.command == "train" else "")


def _one_line_each(names: pa.StringArray) -> list[str]:
    return [printable(name.replace("\\", "\\\\").replace('"', '\\"')) for name in names.to_pylist()]


def _packed(arrays: dict) -> bytes:
    data = io.BytesIO()
    np.savez(data, **arrays)
    return data.getvalue()


def _unpacked(data: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(data), allow_pickle=False))


def _shard_row(shard: Examples) -> pa.Table:
    vectors = {name: getattr(shard.vectors, name) for name in ("data", "indices", "indptr", "shape")}
    return pa.table({"arrays": [_packed(vectors | {"labels": shard.labels, "hashes": shard.hashes})]})


def _shards(_: StoredFile, table: pq.ParquetFile) -> Iterator[Examples]:
    for row in table.iter_batches(1, use_threads=False):
        stored = _unpacked(row["arrays"][0].as_py())
        parts = stored["data"], stored["indices"], stored["indptr"]
        yield Examples(sparse.csr_array(parts, shape=tuple(stored["shape"])), stored["labels"], stored["hashes"])
