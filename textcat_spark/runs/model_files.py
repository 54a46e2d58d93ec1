"""A model as files: JSON, parquet and plain NumPy arrays. Loading one runs no code from it."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from textcat_spark.classifiers import find_classifier, name_of
from textcat_spark.classifiers.base import ShardedClassifier
from textcat_spark.classifiers.calibration import Calibration
from textcat_spark.classifiers.label_calibration import LabelCalibration
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.arrays import one_hot
from textcat_spark.core.examples import Examples
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.counts.terms import Classes
from textcat_spark.errors import printable
from textcat_spark.model.model import Model
from textcat_spark.model.thresholds import Thresholds
from textcat_spark.runs.files import Reader, StoredFile, Writer, file_sizes, opened, read_large_table, to_json
from textcat_spark.runs.migration import upgraded_model, upgraded_recipe
from textcat_spark.runs.run import FORMAT_VERSION, Run, is_sealed, refuse_newer, sealed
from textcat_spark.storage.locations import Location
from textcat_spark.text.recipe import Recipe

DESCRIPTION = "model.json"
_SHARDS = pa.schema({"arrays": pa.binary()})


@dataclass(frozen=True)
class Trained:
    """All that predicting needs. A run and a saved stage store it alike."""

    model: Model
    recipe: Recipe
    run_id: str | None = None
    inputs: Sequence[dict[str, Any]] = ()  # how the training input was read
    # Where it was opened, which is not stored.
    path: str = ""
    run: Run | None = None


def write_model(writer: Writer, folder: str, trained: Trained) -> None:
    model = trained.model
    writer.write(f"{folder}/text.json", trained.recipe.to_json())
    features = {"index": np.arange(len(model.terms), dtype=np.int32), "term": model.terms, "idf": model.weights.idf}
    writer.small_table(f"{folder}/features", pa.table(features))
    writer.write(f"{folder}/classifier.npz", _packed(model.classifier.arrays()))
    if rules := model.classifier.rules(*(_one_line_each(names) for names in (model.terms, model.classes.labels))):
        writer.write(f"{folder}/rules.txt", rules.encode())
    if isinstance(model.classifier, ShardedClassifier):
        from textcat_spark.engine.rdd import spread

        shards = model.classifier.shards
        shards = spread(shards.items) if isinstance(shards, LocalParts) else shards
        writer.large_table(f"{folder}/examples", shards.map(_shard_row), _SHARDS)
    # A copy, because other tables are being written meanwhile.
    own = {path: digest for path, digest in writer.checksums.copy().items() if path.startswith(f"{folder}/")}
    ways = [way | {"path": None} for entry in trained.inputs for way in entry.get("inputs", [entry])]
    description = {
        "format_version": FORMAT_VERSION,
        "run_id": trained.run_id,
        "classifier": name_of(model.classifier),
        "labels": model.classes.labels.to_pylist(),
        "class_sizes": model.classes.sizes.tolist(),
        "multi_label_documents": model.classes.total,
        "weighting": model.weights.scheme,
        "calibration": asdict(model.calibration),
        "thresholds": model.thresholds and asdict(model.thresholds),
        "inputs": list({to_json(way): way for way in ways}.values()),
        "checksums": {path.removeprefix(f"{folder}/"): digest for path, digest in own.items()},
    }
    writer.write(f"{folder}/{DESCRIPTION}", to_json(sealed(description)))


def reader_of_model(folder: Location) -> Reader:
    """For a model outside a run, whose own description lists its files."""
    sizes = file_sizes(folder)
    checksums = Reader(folder, sizes, {}).read(DESCRIPTION, lambda data: _description(data, folder)["checksums"])
    return Reader(folder, dict.fromkeys(checksums, 0) | sizes, checksums)


def read_model(reader: Reader, folder: str, in_memory: bool) -> Trained:
    """`in_memory` reads a classifier's training documents too into this process."""

    def at(name: str) -> str:
        return f"{folder}/{name}".lstrip("/")

    def described(data: bytes) -> Trained:
        stored = _description(data, reader.folder)
        kind, features = find_classifier(stored["classifier"]), reader.small_table(at("features"))
        fields: dict = reader.read(at("classifier.npz"), _unpacked)
        if issubclass(kind, ShardedClassifier):
            parse = partial(_shards, n_classes=len(stored["labels"]))
            fields["shards"] = (_read_here if in_memory else read_large_table)(reader.files(at("examples")), parse)
        total = stored.get("multi_label_documents")
        model = Model(
            Classes(pa.array(stored["labels"], pa.string()), np.array(stored["class_sizes"]), total),
            features["term"].combine_chunks(),
            Weights(stored["weighting"], features["idf"].to_numpy()),
            kind(**fields),
            (LabelCalibration if total else Calibration)(**stored["calibration"]),
            stored["thresholds"] and Thresholds(**stored["thresholds"]),
        )
        return Trained(model, read_recipe(reader, folder), stored["run_id"], stored["inputs"])

    return reader.read(at(DESCRIPTION), described)


def _description(data: bytes, folder: Location) -> dict[str, Any]:
    stored = json.loads(data)
    if upgraded := upgraded_model(stored):
        return upgraded
    refuse_newer(stored, f"The model in {folder}")
    if not is_sealed(stored):
        raise ValueError("its checksum does not fit")
    return stored


def _read_here(files: list[StoredFile], parse: Callable[..., Iterator[Examples]]) -> Parts[Examples]:
    shards: list[Examples] = []
    for file in files:
        with file.parsing() as data:
            shards += parse(file, opened(data))
    return LocalParts(shards)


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


def _shards(_: StoredFile, table: pq.ParquetFile, n_classes: int) -> Iterator[Examples]:
    for row in table.iter_batches(1, use_threads=False):
        stored = _unpacked(row["arrays"][0].as_py())
        parts = stored["data"], stored["indices"], stored["indptr"]
        members = one_hot(stored["labels"], n_classes, bool)
        yield Examples(sparse.csr_array(parts, shape=tuple(stored["shape"])), members, stored["hashes"])
