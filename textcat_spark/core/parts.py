"""A collection in pieces. Algorithms are written against `Parts`, so one body of code runs over Spark's
partitions (`engine.rdd.SparkParts`) and over a list inside a single task (`LocalParts`)."""

import functools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")

# How much sparse data one task may gather; algorithms need a few times this in working memory.
TASK_BYTES = 192 << 20


class Parts(ABC, Generic[T]):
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
    def map_partitions(self, function: Callable[[Iterator[T]], Iterable[U]]) -> "Parts[U]":
        """Transform each task's items together."""

    @abstractmethod
    def reduce(self, merge: Callable[[T, T], T]) -> T:
        """Merge all items, of which there must be at least one, in any order."""

    @abstractmethod
    def collect(self) -> list[T]:
        """Every item. Only for results of bounded size."""

    @abstractmethod
    def shuffle(self: "Parts[tuple[int, U]]", buckets: int, combine: Callable[[int, Iterator[U]], V]) -> "Parts[V]":
        """Bring (bucket, piece) pairs together: one task and one result for each bucket that has pieces."""

    @abstractmethod
    def union(self, other: "Parts[T]") -> "Parts[T]":
        """The items of both."""

    @abstractmethod
    def against(self, other: "Parts[U]", pair: Callable[[T, U], V], merge: Callable[[V, V], V]) -> "Parts[tuple[T, V]]":
        """Each item, with `pair(item, o)` merged over every `o` of `other`, one `o` in memory at a time."""

    @abstractmethod
    def cached(self) -> AbstractContextManager["Parts[T]"]:
        """The same items, computed once and kept until the context ends."""

    def map(self, function: Callable[[T], U]) -> "Parts[U]":
        return self.map_partitions(lambda items: map(function, items))

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "Parts[U]":
        return self.map_partitions(lambda items: (result for item in items for result in function(item)))

    def gather(self, combine: Callable[[list[T]], U]) -> "Parts[U]":
        """Combine all items in one task. They must fit in `TASK_BYTES`."""
        keyed: Parts[tuple[int, Any]] = self.map(lambda item: (0, item))
        return keyed.shuffle(1, lambda _, items: combine(list(items)))


class LocalParts(Parts[T]):
    width = 1
    partitions = 1

    def __init__(self, items: Iterable[T]) -> None:
        self.items = list(items)

    def map_partitions(self, function: Callable[[Iterator[T]], Iterable[U]]) -> Parts[U]:
        return LocalParts(function(iter(self.items)))

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, self.items)

    def collect(self) -> list[T]:
        return self.items

    def shuffle(self: Parts[tuple[int, U]], buckets: int, combine: Callable[[int, Iterator[U]], V]) -> Parts[V]:
        pieces = defaultdict(list)
        for bucket, piece in self.collect():
            pieces[bucket].append(piece)
        return LocalParts(combine(bucket, iter(pieces[bucket])) for bucket in sorted(pieces))

    def union(self, other: Parts[T]) -> Parts[T]:
        return LocalParts(self.items + other.collect())

    def against(self, other: Parts[U], pair: Callable[[T, U], V], merge: Callable[[V, V], V]) -> Parts[tuple[T, V]]:
        others = other.collect()
        return self.map(lambda item: (item, functools.reduce(merge, (pair(item, o) for o in others))))

    def cached(self) -> AbstractContextManager[Parts[T]]:
        return nullcontext(self)
