"""`Parts` as DataFrames and parquet files."""

import io
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from textcat_spark.engine.files import LocalPath, Location
from textcat_spark.engine.rdd import Batches, binary_encoder, cores, from_frame, rdd_of, spread
from textcat_spark.engine.session import configured_copy, is_local, session
from textcat_spark.parts import Parts

T = TypeVar("T")
Tables = Iterable[pa.Table]

_ROWS_PER_BATCH = 1 << 16


def executors_see(folder: Location) -> bool:
    """False for a driver's private disk, where Spark would commit a table without its rows."""
    if not isinstance(folder, LocalPath) or is_local():
        return True
    return all(spread([folder.path] * cores()).map(os.path.isdir).collect())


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


def write_parquet_locally(
    parts: Parts[T], tables: Callable[[Iterator[T]], Tables], schema: pa.Schema, folder: LocalPath
) -> None:
    """Arrow writes several times faster than Spark, but reaches only a mounted disk.

    Each attempt at a task writes a hidden file, and the driver keeps those of the attempts that Spark accepted.
    """

    def task(items: Iterator[T]) -> list[Location]:
        context = TaskContext.get()
        assert context is not None
        draft = folder / f".attempt-{context.taskAttemptId()}"
        repetitive = [name for name in schema.names if name in ("source", "label", "prediction", "run_id", "reason")]
        with open(draft.path, "wb") as file, pq.ParquetWriter(file, schema, use_dictionary=repetitive) as writer:
            for table in tables(items):
                writer.write_table(table)
        return [draft]

    folder.make_folder()
    for number, draft in enumerate(parts.map_partitions(task).collect()):
        draft.move(folder / f"part-{number:05}.parquet")
    for entry in folder.entries():
        if entry.location.name.startswith(".attempt-"):
            entry.location.delete()


def read_parquet(paths: list[str], schema: pa.Schema, rows_at_once: int = 1 << 18) -> Parts[pa.RecordBatch]:
    """The columns of `schema` from our own tables, whose rows may be megabytes each."""
    batching = {
        "spark.sql.parquet.columnarReaderBatchSize": min(rows_at_once, 4096),
        "spark.sql.execution.arrow.maxRecordsPerBatch": rows_at_once,
    }
    return from_frame(configured_copy(batching).read.schema(from_arrow_schema(schema)).parquet(*paths))
