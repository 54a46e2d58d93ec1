"""Fit and save MLlib's NaiveBayes."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from textcat_spark.engine.rdd import Tables, spread, to_frame
from textcat_spark.engine.session import configured_copy

WeightedRows = Iterable[tuple[int, np.ndarray, float]]  # class number, vector, weight


def fit_naive_bayes(
    rows: Callable[[], WeightedRows], nb_type: str, smoothing: float, target: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """MLlib's pi, and its theta as terms × classes. `rows` runs in a task, and `target` is a URI to save at."""
    from pyspark.ml.classification import NaiveBayes
    from pyspark.ml.functions import array_to_vector

    def tables(_: Iterable[None]) -> Tables:
        for label, vector, weight in rows():
            features = pa.ListArray.from_arrays([0, len(vector)], pa.array(np.ascontiguousarray(vector)))
            yield pa.table({"label": [float(label)], "features": features, "weight": [float(weight)]})

    # For so few rows, compiling and re-planning the query would take longer than running it.
    spark = configured_copy({"spark.sql.codegen.wholeStage": "false", "spark.sql.adaptive.enabled": "false"})
    frame = to_frame(spread([None]), tables, "label double, features array<double>, weight double", spark)
    # One partition spares MLlib a shuffle.
    frame = frame.coalesce(1).withColumn("features", array_to_vector(frame["features"]))
    model = NaiveBayes(modelType=nb_type, smoothing=smoothing, weightCol="weight").fit(frame)
    if target:
        model.write().save(target)
    return model.pi.toArray(), np.ascontiguousarray(model.theta.toArray().T)
