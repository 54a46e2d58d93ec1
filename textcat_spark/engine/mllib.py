"""Fit and save MLlib's NaiveBayes."""

import functools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from textcat_spark.engine.internals import from_arrow_schema
from textcat_spark.engine.rdd import Tables, spread, to_frame
from textcat_spark.engine.session import configured_copy, is_local

WeightedRows = Iterable[tuple[int, np.ndarray, float]]  # class number, vector, weight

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
