"""A model as files: JSON, parquet and plain NumPy arrays. Loading one runs no code from it."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pyarrow as pa
from scipy import sparse

from textcat_spark.classifiers import find_classifier, name_of
from textcat_spark.classifiers.base import ShardedClassifier
from textcat_spark.classifiers.calibration import Calibration
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.examples import Examples
from textcat_spark.core.parts import LocalParts
from textcat_spark.counts.table import Classes
from textcat_spark.engine.rdd import Batches, spread
from textcat_spark.errors import UserError
from textcat_spark.learning.model import Model
from textcat_spark.runs.publication import to_json
from textcat_spark.runs.run import Run
from textcat_spark.runs.tables import read_parquet, read_small, write_large, write_small
from textcat_spark.storage.locations import Location
from textcat_spark.text.recipe import Recipe

_SHARDS = pa.schema({"arrays": pa.binary()})


def write_model(folder: Location, model: Model) -> None:
    description = {
        "classifier": name_of(model.classifier),
        "labels": model.classes.labels.to_pylist(),
        "class_sizes": model.classes.sizes.tolist(),
        "weighting": model.weights.scheme,
        "calibration": asdict(model.calibration),
    }
    (folder / "model.json").write(to_json(description))
    features = {
        "index": np.arange(len(model.terms), dtype=np.int32),
        "term": model.terms,
        "idf": model.weights.idf,
    }
    write_small(folder / "features", pa.table(features))
    (folder / "classifier.npz").write(_packed(model.classifier.arrays()))
    if rules := model.classifier.rules(model.terms.to_pylist(), model.classes.labels.to_pylist()):
        (folder / "rules.txt").write(rules.encode())
    if isinstance(model.classifier, ShardedClassifier):
        shards = model.classifier.shards
        shards = spread(shards.items) if isinstance(shards, LocalParts) else shards
        write_large(folder / "examples", shards, lambda items: map(_shard_row, items), _SHARDS)


def read_model(folder: Location) -> Model:
    description = json.loads((folder / "model.json").read())
    features = read_small(folder / "features")
    kind = find_classifier(description["classifier"])
    fields: dict = _unpacked((folder / "classifier.npz").read())
    if issubclass(kind, ShardedClassifier):
        fields["shards"] = read_parquet([(folder / "examples").pattern], _SHARDS, 1).map_partitions(_shards)
    return Model(
        Classes(pa.array(description["labels"], pa.string()), np.array(description["class_sizes"])),
        features["term"].combine_chunks(),
        Weights(description["weighting"], features["idf"].to_numpy()),
        kind(**fields),
        Calibration(**description["calibration"]),
    )


def read_trained(run: Run) -> tuple[Run, Recipe, Model]:
    folder = run.part("model")
    try:
        return run, read_recipe(run), read_model(folder)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, OSError, zipfile.BadZipFile) as error:
        raise run.damaged(f"its model cannot be read ({error})") from None


def read_recipe(run: Run) -> Recipe:
    return Recipe.from_json(run.part("model/text.json" if run.command == "train" else "text.json").read())


def _packed(arrays: dict) -> bytes:
    data = io.BytesIO()
    np.savez(data, **arrays)
    return data.getvalue()


def _unpacked(data: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(data), allow_pickle=False))


def _shard_row(shard: Examples) -> pa.Table:
    vectors = {name: getattr(shard.vectors, name) for name in ("data", "indices", "indptr", "shape")}
    return pa.table({"arrays": [_packed(vectors | {"labels": shard.labels, "hashes": shard.hashes})]})


def _shards(batches: Batches) -> Iterator[Examples]:
    for batch in batches:
        for stored in map(_unpacked, batch["arrays"].to_pylist()):
            parts = stored["data"], stored["indices"], stored["indptr"]
            yield Examples(sparse.csr_array(parts, shape=tuple(stored["shape"])), stored["labels"], stored["hashes"])
