"""`Parts` on Spark's partitions, and the ways between them and DataFrames."""

import functools
import gc
import io
import itertools
import os
import pickle
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import RDD, AccumulatorParam, StorageLevel, TaskContext
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from textcat_spark.engine.files import LocalPath, Location
from textcat_spark.engine.session import configured_copy, session
from textcat_spark.parts import Parts

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
Batches = Iterator[pa.RecordBatch]
Tables = Iterable[pa.Table]

_ROWS_PER_BATCH = 1 << 16


@functools.cache
def _settle_worker() -> None:
    """Spark collects garbage after every task, which would walk all of our libraries' objects each time."""
    gc.collect()
    gc.freeze()


def cores(spark: SparkSession) -> int:
    return spark.sparkContext.defaultParallelism


class SparkParts(Parts[T]):
    """An RDD of a few large objects. The JVM holds each as opaque bytes, so a pass costs no row conversion."""

    def __init__(self, rdd: RDD) -> None:
        self.rdd = rdd

    @staticmethod
    def from_frame(frame: DataFrame, function: Callable[[Batches], Iterable[U]]) -> "SparkParts[U]":
        """The items that `function` makes of each partition's Arrow batches."""

        def pickled(batches: Batches) -> Batches:
            _settle_worker()
            for item in function(batches):
                yield pa.record_batch([pa.array([pickle.dumps(item, protocol=5)])], ["item"])

        spark = frame.sparkSession
        as_bytes = getattr(frame.mapInArrow(pickled, "item binary")._jdf, "as")(_binary_encoder(spark))
        return SparkParts(RDD(as_bytes.javaRDD(), spark.sparkContext, CPickleSerializer()))

    @property
    def width(self) -> int:
        return self.rdd.context.defaultParallelism

    @property
    def partitions(self) -> int:
        return self.rdd.getNumPartitions()

    def map_partitions(self, function: Callable[[Iterator[T]], Iterable[U]]) -> Parts[U]:
        def task(items: Iterable[T]) -> Iterable[U]:
            _settle_worker()
            return function(iter(items))

        return SparkParts(self.rdd.mapPartitions(task))

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        # A tree keeps the driver from receiving one result for every partition of a large corpus.
        return self.rdd.treeReduce(merge, depth=1 if self.partitions <= 32 else 2)

    def collect(self) -> list[T]:
        return self.rdd.collect()

    def shuffle(self: Any, buckets: int, combine: Callable[[int, Iterator[U]], V]) -> Parts[V]:
        def combined(bucket: int, pairs: Iterable[tuple[int, U]]) -> Iterator[V]:
            pieces = (piece for _, piece in pairs)
            for first in itertools.islice(pieces, 1):
                yield combine(bucket, itertools.chain([first], pieces))
            for _ in pieces:  # Spark reuses a worker only if its input was read to the end
                pass

        return SparkParts(self.rdd.partitionBy(buckets, int).mapPartitionsWithIndex(combined))

    def union(self, other: Parts[T]) -> Parts[T]:
        return SparkParts(self.rdd.union(_rdd(other)))

    def against(self, other: Parts[U], pair: Callable[[T, U], V], merge: Callable[[V, V], V]) -> Parts[tuple[T, V]]:
        def merged(pairs: Iterable[tuple[tuple[int, T], U]]) -> Iterator[tuple[T, V]]:
            for _, group in itertools.groupby(pairs, key=lambda both: both[0][0]):
                results = ((item, pair(item, o)) for (_, item), o in group)
                yield functools.reduce(lambda sum, new: (sum[0], merge(sum[1], new[1])), results)

        # With `other` as one stream and one item in each pickle, an item meets all of it in a row.
        numbered = self.rdd.mapPartitions(enumerate)._reserialize(CPickleSerializer())
        stream = _rdd(other)._reserialize(CPickleSerializer()).coalesce(1)
        return SparkParts(numbered.cartesian(stream).mapPartitions(merged))

    @contextmanager
    def cached(self) -> Iterator[Parts[T]]:
        if self.rdd.is_cached:
            yield self
            return
        self.rdd.persist(StorageLevel.DISK_ONLY)  # the page cache serves it without burdening the heap
        try:
            yield self
        finally:
            self.rdd.unpersist()


def _rdd(parts: Parts[T]) -> RDD:
    assert isinstance(parts, SparkParts)
    return parts.rdd


def _binary_encoder(spark: Any) -> Any:
    return spark._jvm.org.apache.spark.sql.Encoders.BINARY()


def spread(items: list[T]) -> Parts[T]:
    """A task for each item."""
    return SparkParts(session().sparkContext.parallelize(items, len(items)))


def executors_see(folder: Location) -> bool:
    """False for a driver's private disk, where Spark would commit a table without its rows."""
    if not isinstance(folder, LocalPath) or str(session().sparkContext.master).startswith("local"):
        return True
    return all(spread([folder.path] * cores(session())).map(os.path.isdir).collect())


def to_frame(parts: Parts[T], tables: Callable[[Iterator[T]], Tables], schema: StructType | str) -> DataFrame:
    """The rows of the Arrow tables that `tables` makes of each partition's items."""
    spark: Any = session()
    rdd = _rdd(parts)
    serializer = rdd._jrdd_deserializer

    def items(batches: Batches) -> Iterator[T]:
        for batch in batches:
            for data in batch.column(0).to_pylist():
                yield from serializer.load_stream(io.BytesIO(struct.pack("!i", len(data)) + data))

    def rows(batches: Batches) -> Batches:
        for table in tables(items(batches)):
            yield from table.to_batches(_ROWS_PER_BATCH)

    packed = spark._jsparkSession.createDataset(rdd._jrdd.rdd(), _binary_encoder(spark)).toDF()
    return DataFrame(packed, spark).mapInArrow(rows, schema)


def write_parquet_locally(
    parts: Parts[T], tables: Callable[[Iterator[T]], Tables], schema: pa.Schema, folder: LocalPath
) -> None:
    """Arrow writes several times faster than Spark, but reaches only a mounted disk.

    Each attempt at a task writes a hidden file and renames it when whole, so a retry cannot add or tear rows.
    """

    def task(items: Iterator[T]) -> list[None]:
        context = TaskContext.get()
        assert context is not None
        draft = folder / f".attempt-{context.taskAttemptId()}"
        repetitive = [name for name in schema.names if name in ("source", "label", "prediction", "run_id", "reason")]
        with open(draft.path, "wb") as file, pq.ParquetWriter(file, schema, use_dictionary=repetitive) as writer:
            for table in tables(items):
                writer.write_table(table)
        draft.move(folder / f"part-{context.partitionId():05}.parquet")
        return []

    folder.make_folder()
    parts.map_partitions(task).collect()


def read_parquet(paths: list[str], schema: pa.Schema, rows_at_once: int = 1 << 18) -> DataFrame:
    """Our own tables, whose rows may be megabytes each."""
    batching = {
        "spark.sql.parquet.columnarReaderBatchSize": min(rows_at_once, 4096),
        "spark.sql.execution.arrow.maxRecordsPerBatch": rows_at_once,
    }
    return configured_copy(batching).read.schema(from_arrow_schema(schema)).parquet(*paths)


class _ByPartition(AccumulatorParam):
    def zero(self, value: dict) -> dict:
        return {}

    def addInPlace(self, totals: dict, update: dict) -> dict:
        totals.update(update)
        return totals


class TaskTotals(Generic[T]):
    """One small result from each task of a job that writes its rows elsewhere.

    A retried task replaces its earlier result, so nothing is counted twice.
    """

    def __init__(self) -> None:
        self._results: Any = session().sparkContext.accumulator({}, _ByPartition())

    def report(self, total: T) -> None:
        task = TaskContext.get()
        assert task is not None
        self._results.add({task.partitionId(): total})

    def collect(self) -> list[T]:
        return list(self._results.value.values())
