"""Functions of Arrow arrays as Spark functions, in a classic session and through Spark Connect."""

from collections.abc import Callable

import pandas as pd
import pyarrow as pa
from pyspark.ml.linalg import SparseVector, VectorUDT
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import DataType


def arrow_function(function: Callable[[pa.StringArray], pa.Array], returns: DataType) -> Callable[..., Column]:
    """A scalar function, so that it also serves a stream and leaves the other columns in the JVM."""
    if hasattr(F, "arrow_udf"):

        def on_arrow(texts: pa.Array) -> pa.Array:
            return function(texts)

        return F.arrow_udf(on_arrow, returns)  # type: ignore[call-overload]

    def on_pandas(texts: pd.Series) -> pd.Series:  # before Spark 4.1
        result = function(pa.array(texts, pa.string()))
        return (pa.Table.from_struct_array(result) if pa.types.is_struct(result.type) else result).to_pandas()

    if not isinstance(returns, VectorUDT):
        return F.pandas_udf(on_pandas, returns)  # type: ignore[call-overload]
    # There a pandas function cannot return vectors, so they are made row by row from their parts.
    parts = F.pandas_udf(on_pandas, returns.sqlType().simpleString())  # type: ignore[call-overload]
    vector = F.udf(lambda row: SparseVector(row["size"], row["indices"], row["values"]), returns)
    return lambda texts: vector(parts(texts))
