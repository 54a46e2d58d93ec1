"""`Parts` as DataFrames."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from textcat_spark.core.parts import Parts
from textcat_spark.engine.rdd import Batches, binary_encoder, rdd_of
from textcat_spark.engine.session import session

T = TypeVar("T")
Tables = Iterable[pa.Table]

_ROWS_PER_BATCH = 1 << 16


def to_frame(
    parts: Parts[T], tables: Callable[[Iterator[T]], Tables], schema: StructType | str, spark: Any = None
) -> DataFrame:
    """The rows of the Arrow tables that `tables` makes of each partition's items."""
    spark = spark or session()
    rdd = rdd_of(parts)
    serializer = rdd._jrdd_deserializer

    def items(batches: Batches) -> Iterator[T]:
        for batch in batches:
            for data in batch.column(0).to_pylist():
                yield from serializer.load_stream(io.BytesIO(struct.pack("!i", len(data)) + data))

    def rows(batches: Batches) -> Batches:
        for table in tables(items(batches)):
            yield from table.to_batches(_ROWS_PER_BATCH)

    packed = spark._jsparkSession.createDataset(rdd._jrdd.rdd(), binary_encoder()).toDF()
    return DataFrame(packed, spark).mapInArrow(rows, schema)
