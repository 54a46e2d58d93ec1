"""A collection in pieces. Algorithms are written against `Parts`, so one body of code runs over Spark's
partitions (`engine.rdd.SparkParts`) and over a list inside a single task (`LocalParts`)."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol, Self

import numpy as np

# How much sparse data one task may gather; algorithms need a few times this in working memory.
TASK_BYTES = 192 << 20
BUCKET_BYTES = TASK_BYTES // 3  # of the rows that a reduce brings to one task, or that wait to be added
PIECE_BYTES = 12 << 20  # the JVM's heap must hold many items at once


class RowBatch(Protocol):
    @property
    def nbytes(self) -> int: ...

    def take(self, rows: np.ndarray, /) -> Self: ...


class Parts[T](ABC):
    """Items such as blocks of documents. Functions given to it must be pure and leave items unchanged."""

    @property
    @abstractmethod
    def width(self) -> int:
        """How many tasks can run at once."""

    @property
    @abstractmethod
    def partitions(self) -> int:
        """How many tasks one pass over the items takes."""

    @abstractmethod
    def map_partitions[U](self, function: Callable[[Iterator[T]], Iterable[U]]) -> "Parts[U]":
        """Transform each task's items together."""

    @abstractmethod
    def reduce(self, merge: Callable[[T, T], T]) -> T:
        """Merge all items, of which there must be at least one, in any order."""

    @abstractmethod
    def collect(self) -> list[T]:
        """Every item. Only for results of bounded size."""

    @abstractmethod
    def shuffle[U, V](
        self: "Parts[tuple[int, U]]", buckets: int, combine: Callable[[int, Iterator[U]], V]
    ) -> "Parts[V]":
        """Bring (bucket, piece) pairs together: one task and one result for each bucket that has pieces."""

    @abstractmethod
    def union(self, other: "Parts[T]") -> "Parts[T]":
        """The items of both."""

    @abstractmethod
    def zip[U](self, other: "Parts[U]") -> "Parts[tuple[T, U]]":
        """Pair the results of a shuffle, or what `map` made of them, with what `map` made of the same results."""

    @abstractmethod
    def against[U, V](
        self, other: "Parts[U]", pair: Callable[[T, U], V], merge: Callable[[V, V], V]
    ) -> "Parts[tuple[T, V]]":
        """Each item, with `pair(item, o)` merged over every `o` of `other`, one `o` in memory at a time."""

    @abstractmethod
    def cached(self) -> AbstractContextManager["Parts[T]"]:
        """The same items, computed once and kept until the context ends."""

    def pooled(self, size: Callable[[T], int], least: int) -> "Parts[T]":
        """The same items, where tasks with much less than `least` in all hand theirs to a neighbour."""
        return self

    def map[U](self, function: Callable[[T], U]) -> "Parts[U]":
        return self.map_partitions(lambda items: map(function, items))

    def flat_map[U](self, function: Callable[[T], Iterable[U]]) -> "Parts[U]":
        return self.map_partitions(lambda items: (result for item in items for result in function(item)))

    def fold(self, zero: T, merge: Callable[[T, T], T]) -> T:
        """As `reduce`, where there may be no item. Merging with `zero` must change nothing."""
        return self.map_partitions(lambda items: [functools.reduce(merge, items, zero)]).reduce(merge)

    def reduce_by_key[R: RowBatch](
        self: "Parts[R]", keys: Callable[[R], np.ndarray], add: Callable[[list[R]], R], n_bytes: int
    ) -> "Parts[R]":
        """Add up batches of rows, into batches that each have all the rows of their integer `keys`.

        A task adds its own batches before it sends any, and sends nothing empty, so there may be no result.
        The buckets follow from `n_bytes`, the rough size of all the rows, and not from the partitions.
        """
        if self.partitions == 1 and n_bytes <= TASK_BYTES:
            return self.map_partitions(lambda batches: _running_sums(batches, add))
        buckets = self.width * (1 + n_bytes // (self.width * BUCKET_BYTES))  # whole waves of tasks
        return self.reduce_into(buckets, keys, add)

    def reduce_into[R: RowBatch](
        self: "Parts[R]", buckets: int, keys: Callable[[R], np.ndarray], add: Callable[[list[R]], R]
    ) -> "Parts[R]":
        """The same, with a batch for each remainder of the keys divided by `buckets`."""

        def deal(batch: R) -> Iterator[tuple[int, R]]:
            homes = (keys(batch) % buckets).astype(np.min_scalar_type(buckets))
            order = np.argsort(homes, kind="stable")
            for bucket, rows in enumerate(np.split(order, np.bincount(homes).cumsum()[:-1])):
                yield from ((bucket, piece) for piece in pieces_of(batch, rows, len(homes)))

        dealt = self.map_partitions(lambda batches: _running_sums(batches, add, BUCKET_BYTES)).flat_map(deal)
        return dealt.shuffle(buckets, lambda _, pieces: next(_running_sums(pieces, add)))

    def gather[U](self, combine: Callable[[list[T]], U]) -> "Parts[U]":
        """Combine all items in one task. They must fit in `TASK_BYTES`."""
        keyed: Parts[tuple[int, Any]] = self.map(lambda item: (0, item))
        return keyed.shuffle(1, lambda _, items: combine(list(items)))


def pooling_home[T](task: int, items: Iterator[T], size: Callable[[T], int], least: int) -> Iterator[tuple[int, T]]:
    """A task's items, each with the task to pool it in. With 1/8 of `least`, that is the first of its run of 8.

    Each task decides alone, so no pass is needed to measure the others.
    """
    first: list[T] = []
    total = 0
    while total < least and (more := list(itertools.islice(items, 1))):
        first, total = first + more, total + size(more[0])
    run = 1 << max(0, (least // max(total, 1)).bit_length() - 1)
    return ((task - task % run, item) for item in itertools.chain(first, items))


def pieces_of[R: RowBatch](batch: R, rows: np.ndarray, n_rows: int) -> Iterator[R]:
    """`rows`, out of the batch's `n_rows`, in batches of about `PIECE_BYTES` at most."""
    step = 1 + n_rows * PIECE_BYTES // (batch.nbytes + 1)
    return (batch.take(rows[start : start + step]) for start in range(0, len(rows), step))


def _running_sums[R: RowBatch](batches: Iterable[R], add: Callable[[list[R]], R], limit: float = np.inf) -> Iterator[R]:
    """The sum of the batches, which starts afresh whenever it outgrows `limit`. Nothing for no batches."""
    pending: list[R] = []
    waiting = summed = 0
    for batch in batches:
        pending.append(batch)
        waiting += batch.nbytes
        if waiting > max(BUCKET_BYTES, summed):  # waiting for as much as the sum has keeps the work linear
            pending = [add(pending)]
            waiting, summed = 0, pending[0].nbytes
            if summed > limit:
                summed = 0
                yield pending.pop()
    if pending:
        yield add(pending)


class LocalParts[T](Parts[T]):
    width = 1
    partitions = 1

    def __init__(self, items: Iterable[T]) -> None:
        self.items = list(items)

    def map_partitions[U](self, function: Callable[[Iterator[T]], Iterable[U]]) -> Parts[U]:
        return LocalParts(function(iter(self.items)))

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, self.items)

    def collect(self) -> list[T]:
        return self.items

    def shuffle[U, V](self: Parts[tuple[int, U]], buckets: int, combine: Callable[[int, Iterator[U]], V]) -> Parts[V]:
        pieces = defaultdict(list)
        for bucket, piece in self.collect():
            pieces[bucket].append(piece)
        return LocalParts(combine(bucket, iter(pieces[bucket])) for bucket in sorted(pieces))

    def union(self, other: Parts[T]) -> Parts[T]:
        return LocalParts(self.items + other.collect())

    def zip[U](self, other: Parts[U]) -> Parts[tuple[T, U]]:
        return LocalParts(zip(self.items, other.collect(), strict=True))

    def against[U, V](
        self, other: Parts[U], pair: Callable[[T, U], V], merge: Callable[[V, V], V]
    ) -> Parts[tuple[T, V]]:
        others = other.collect()
        return self.map(lambda item: (item, functools.reduce(merge, (pair(item, o) for o in others))))

    def cached(self) -> AbstractContextManager[Parts[T]]:
        return nullcontext(self)
