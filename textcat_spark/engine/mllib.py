"""Fit and save MLlib's NaiveBayes."""

import functools
import json
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import __version__ as spark_version
from pyspark.sql.types import StructField, StructType

from textcat_spark.engine.internals import from_arrow_schema, to_arrow_schema
from textcat_spark.engine.rdd import Tables, spread, to_frame
from textcat_spark.engine.session import configured_copy, is_local

WeightedRows = Iterable[tuple[int, np.ndarray, float]]  # class number, vector, weight

# MLlib holds a model many times over in the driver's heap, and saves it as one message to an executor, which
# spark.rpc.message.maxSize bounds. Models of more weights are made without it, and saved by `naive_bayes_files`.
MLLIB_WEIGHTS = 5_000_000

_ROWS = pa.schema({"label": pa.float64(), "features": pa.list_(pa.float64()), "weight": pa.float64()})
# For so few rows, compiling and re-planning the query would take longer than running it.
_INTERPRETED = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.adaptive.enabled": "false",
}


def fit_naive_bayes(
    rows: Callable[[], WeightedRows], nb_type: str, smoothing: float, target: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """MLlib's pi, and its theta as terms × classes. `rows` runs in a task, and `target` is a URI to save at."""
    from pyspark.ml.classification import NaiveBayes
    from pyspark.ml.functions import array_to_vector

    def tables(_: Iterable[None]) -> Tables:
        for label, vector, weight in rows():
            features = pa.ListArray.from_arrays([0, len(vector)], pa.array(np.ascontiguousarray(vector)))
            yield pa.table([[float(label)], features, [float(weight)]], schema=_ROWS)

    spark = configured_copy(_INTERPRETED)
    frame = to_frame(spread([None]), tables, from_arrow_schema(_ROWS), spark)
    # One partition spares MLlib a shuffle.
    frame = frame.coalesce(1).withColumn("features", array_to_vector(frame["features"]))
    model = NaiveBayes(modelType=nb_type, smoothing=smoothing, weightCol="weight").fit(frame)
    if target:
        model.write().session(spark).save(target)
    return model.pi.toArray(), np.ascontiguousarray(model.theta.toArray().T)


def naive_bayes_files(pi: np.ndarray, theta: np.ndarray, nb_type: str, smoothing: float) -> dict[str, bytes]:
    """What MLlib would save for this model, by path within its folder. `theta` is terms × classes."""
    from pyspark.ml.linalg import MatrixUDT, VectorUDT

    def dense(values: np.ndarray, kind: Any, **fields: object) -> pa.StructArray:
        listed = pa.ListArray.from_arrays([0, values.size], pa.array(values.ravel()))
        layout, fields = to_arrow_schema(kind.sqlType()), fields | {"type": 1}
        columns = [
            listed if field.name == "values" else pa.array([fields.get(field.name)], field.type) for field in layout
        ]
        return pa.StructArray.from_arrays(columns, layout.names)

    def matrix(by_column: np.ndarray) -> pa.StructArray:
        return dense(by_column, MatrixUDT, numCols=len(by_column), numRows=by_column.shape[1], isTransposed=False)

    types = {"pi": VectorUDT(), "theta": MatrixUDT(), "sigma": MatrixUDT()}
    schema = StructType([StructField(name, kind) for name, kind in types.items()])
    row = {"pi": dense(pi, VectorUDT), "theta": matrix(theta), "sigma": matrix(np.zeros((0, 0)))}
    data = pa.BufferOutputStream()
    pq.write_table(pa.table(row, metadata={"org.apache.spark.sql.parquet.row.metadata": schema.json()}), data)
    description = {
        "class": "org.apache.spark.ml.classification.NaiveBayesModel",
        "timestamp": int(time.time() * 1000),
        "sparkVersion": spark_version,
        "uid": f"NaiveBayes_{uuid.uuid4().hex[:12]}",
        "paramMap": {"modelType": nb_type, "smoothing": float(smoothing)},
        "defaultParamMap": {},
    }
    return {
        "metadata/part-00000": json.dumps(description).encode(),
        "data/part-00000.parquet": data.getvalue().to_pybytes(),
    }


@contextmanager
def warming_up() -> Iterator[None]:
    """A JVM's first fit is seconds of linking classes on one thread, so a toy one runs beside the real work."""
    with ThreadPoolExecutor(1) as background:
        if is_local():
            background.submit(fit_a_toy)  # a fault in it is left for the real fit to meet
        yield


@functools.cache
def fit_a_toy() -> None:
    with tempfile.TemporaryDirectory() as folder:
        fit_naive_bayes(lambda: [(0, np.ones(1), 1)], "multinomial", 1, f"file://{folder}/model")
