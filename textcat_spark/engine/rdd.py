"""`Parts` on Spark's partitions, and the ways between them and DataFrames."""

import functools
import gc
import itertools
import math
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark import RDD, AccumulatorParam, StorageLevel, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from textcat_spark.core.parts import Parts, pooling_home
from textcat_spark.engine import internals
from textcat_spark.engine.session import session

Batches = Iterator[pa.RecordBatch]
Tables = Iterable[pa.Table]

_ROWS_PER_BATCH = 1 << 16


@functools.cache
def _settle_worker() -> None:
    """Spark collects garbage after every task, which would walk all of our libraries' objects each time."""
    gc.collect()
    gc.freeze()


def cores() -> int:
    return session().sparkContext.defaultParallelism


@dataclass(frozen=True)
class _FramePass:
    """One `mapInArrow` over a DataFrame. As on an RDD, later steps join it, so their items stay in Python."""

    frame: DataFrame
    steps: Callable[[Batches], Iterable[Any]]

    def mapPartitions(self, step: Callable[[Iterable[Any]], Iterable[Any]]) -> "_FramePass":
        earlier = self.steps
        return _FramePass(self.frame, lambda batches: step(earlier(batches)))

    def as_rdd(self) -> RDD:
        steps = self.steps

        def pickled(batches: Batches) -> Batches:
            for item in steps(batches):
                yield pa.record_batch([pa.array([pickle.dumps([item], protocol=5)])], ["items"])

        return internals.rdd_of_pickles(self.frame.mapInArrow(pickled, "items binary"))


class SparkParts[T](Parts[T]):
    """RDDs of a few large objects. The JVM holds each as opaque bytes, so a pass costs no row conversion."""

    def __init__(self, *sources: RDD | _FramePass) -> None:
        self.sources = sources  # kept apart until an action, so that a union does not end their passes

    @functools.cached_property
    def _rdds(self) -> list[RDD]:
        return [source.as_rdd() if isinstance(source, _FramePass) else source for source in self.sources]

    @functools.cached_property
    def rdd(self) -> RDD:
        rdds = self._rdds
        return rdds[0].context.union(rdds) if rdds[1:] else rdds[0]

    @property
    def width(self) -> int:
        return cores()

    @property
    def partitions(self) -> int:
        return self.rdd.getNumPartitions()

    def map_partitions[U](self, function: Callable[[Iterator[T]], Iterable[U]]) -> Parts[U]:
        def task(items: Iterable[T]) -> Iterable[U]:
            _settle_worker()
            return function(iter(items))

        return SparkParts(*(source.mapPartitions(task) for source in self.sources))

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        def merged(items: Iterator[T]) -> Iterator[T]:
            return (functools.reduce(merge, items, first) for first in itertools.islice(items, 1))

        if self.sources[1:]:  # a step after a union takes a second Python worker, unless the first has finished
            with self.map_partitions(merged).cached() as results:
                return results.reduce(merge)
        # A tree keeps the driver from receiving more than about 16 results, however many partitions there are.
        return self.rdd.treeReduce(merge, depth=max(1, math.ceil(math.log2(max(self.partitions, 1)) / 4)))

    def collect(self) -> list[T]:
        return self.rdd.collect()

    def shuffle[U, V](self: Any, buckets: int, combine: Callable[[int, Iterator[U]], V]) -> Parts[V]:
        def combined(bucket: int, sent: Iterable[U]) -> Iterator[V]:
            pieces = iter(sent)
            for first in itertools.islice(pieces, 1):
                yield combine(bucket, itertools.chain([first], pieces))
            for _ in pieces:  # Spark reuses a worker only if its input was read to the end
                pass

        return SparkParts(internals.shuffled(self._rdds, buckets).mapPartitionsWithIndex(combined))

    def union(self, other: Parts[T]) -> Parts[T]:
        assert isinstance(other, SparkParts)
        return SparkParts(*self.sources, *other.sources)

    def zip[U](self, other: Parts[U]) -> Parts[tuple[T, U]]:
        return SparkParts(internals.zipped(self.rdd, rdd_of(other)))

    def pooled(self, size: Callable[[T], int], least: int) -> Parts[T]:
        if self.partitions <= 1:
            return self
        sent = self.rdd.mapPartitionsWithIndex(lambda task, items: pooling_home(task, iter(items), size, least))
        return SparkParts(internals.shuffled([sent], self.partitions))

    def against[U, V](
        self, other: Parts[U], pair: Callable[[T, U], V], merge: Callable[[V, V], V]
    ) -> Parts[tuple[T, V]]:
        def merged(pairs: Iterable[tuple[tuple[int, T], U]]) -> Iterator[tuple[T, V]]:
            for _, group in itertools.groupby(pairs, key=lambda both: both[0][0]):
                results = ((item, pair(item, o)) for (_, item), o in group)
                yield functools.reduce(lambda sum, new: (sum[0], merge(sum[1], new[1])), results)

        # With `other` as one stream and one item in each pickle, an item meets all of it in a row.
        numbered = internals.unbatched(self.rdd.mapPartitions(enumerate))
        stream = internals.unbatched(rdd_of(other)).coalesce(1)
        return SparkParts(numbered.cartesian(stream).mapPartitions(merged))

    @contextmanager
    def cached(self) -> Iterator[Parts[T]]:
        if self.rdd.is_cached:
            yield self
            return
        self.rdd.persist(StorageLevel.DISK_ONLY)  # the page cache serves it without burdening the heap
        try:
            yield SparkParts(self.rdd)
        finally:
            self.rdd.unpersist()


def rdd_of[T](parts: Parts[T]) -> RDD:
    assert isinstance(parts, SparkParts)
    return parts.rdd


def to_frame[T](
    parts: Parts[T], tables: Callable[[Iterator[T]], Tables], schema: StructType | str, spark: Any = None
) -> DataFrame:
    """The rows of the Arrow tables that `tables` makes of each partition's items."""
    pickles, load = internals.frame_of_pickles(spark or session(), rdd_of(parts))

    def rows(batches: Batches) -> Batches:
        items = (item for batch in batches for data in batch.column(0).to_pylist() for item in load(data))
        for table in tables(items):
            yield from table.to_batches(_ROWS_PER_BATCH)

    return pickles.mapInArrow(rows, schema)


def from_frame(frame: DataFrame) -> Parts[pa.RecordBatch]:
    return SparkParts(_FramePass(frame, iter))


def spread[T](items: list[T]) -> Parts[T]:
    """A task for each item."""
    return SparkParts(session().sparkContext.parallelize(items, len(items)))


@contextmanager
def beside[T](task: Callable[[ExitStack], T]) -> Iterator[Future[T]]:
    """Run `task` in the gaps that the caller's jobs leave. It gets a stack for its caches. A failure here stops it."""
    context, tag = session().sparkContext, uuid.uuid4().hex
    inherited = {key: context.getLocalProperty(key) for key in ("spark.jobGroup.id", "spark.scheduler.pool")}

    def tagged(caches: ExitStack) -> T:
        for key, value in inherited.items():
            context.setLocalProperty(key, value)  # type: ignore[arg-type]
        context.addJobTag(tag)
        return task(caches)

    with ExitStack() as caches, ThreadPoolExecutor(1) as background:
        try:
            yield background.submit(tagged, caches)
        except BaseException:
            context.cancelJobsWithTag(tag)
            raise


class _ByPartition(AccumulatorParam):
    def zero(self, value: dict) -> dict:
        return {}

    def addInPlace(self, totals: dict, update: dict) -> dict:
        totals.update(update)
        return totals


class TaskTotals[T]:
    """One small result from each task of a job that writes its rows elsewhere.

    A retried task replaces its earlier result, so nothing is counted twice.
    """

    def __init__(self) -> None:
        self._results: Any = session().sparkContext.accumulator({}, _ByPartition())

    def report(self, total: T) -> None:
        task = TaskContext.get()
        assert task is not None
        self._results.add({task.partitionId(): total})

    def collect(self, tasks: int) -> list[T]:
        results = list(self._results.value.values())
        if len(results) != tasks:  # Spark only logs an update that it failed to deliver
            raise RuntimeError(f"Spark delivered the totals of {len(results)} of {tasks} tasks. Run the job again.")
        return results
