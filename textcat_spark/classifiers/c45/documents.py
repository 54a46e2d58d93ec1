"""The documents that reach a node, and the counts that growing and pruning ask of them.

They are either in this task's memory or spread over partitions. Both kinds give the same answers.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textcat_spark.classifiers.c45.splits import Histogram, candidates, choose, entry_keys
from textcat_spark.classifiers.c45.tree import Split, Tree, Value, rounded
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import TASK_BYTES, LocalParts, Parts


class Documents(ABC):
    class_sizes: np.ndarray

    @staticmethod
    def of(data: TrainingSet) -> "Documents":
        if isinstance(data.parts, LocalParts):
            whole = Examples.stack(data.parts.collect())
            return InMemory(_Table.of(whole, data.n_classes), np.arange(len(whole)))
        return Spread(data.parts, data, ())

    @abstractmethod
    def best_split(self) -> Split | None: ...

    @abstractmethod
    def divide(self, split: Split) -> tuple["Documents", "Documents"]:
        """The low side and the high side."""

    @abstractmethod
    def leaf_counts(self, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        """The leaves of `tree` that these documents reach, and leaves × classes: how many reach each."""

    def for_one_task(self) -> TrainingSet | None:
        """These documents, if they are spread out but few enough to be gathered."""
        return None


def _tally(cells: np.ndarray, counts: np.ndarray | None, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """`leaf_counts` from a list of leaf × n_classes + class, each with its count."""
    leaves, places = np.unique(cells // n_classes, return_inverse=True)
    table = np.bincount(places * n_classes + cells % n_classes, counts, len(leaves) * n_classes)
    return leaves, table.astype(np.int64).reshape(-1, n_classes)


@dataclass(frozen=True)
class _Table:
    """A task's documents, in each of the forms that its nodes read."""

    vectors: sparse.csr_array
    columns: sparse.csc_array
    keys: np.ndarray
    labels: np.ndarray
    n_classes: int

    @staticmethod
    def of(part: Examples, n_classes: int) -> "_Table":
        vectors = rounded(part.vectors)
        return _Table(vectors, vectors.tocsc(), entry_keys(part, n_classes), part.labels, n_classes)

    def histogram(self, rows: np.ndarray) -> Histogram:
        # Selecting the rows through SciPy would take longer than the rest of a small node's work.
        starts = self.vectors.indptr[rows]
        lengths = self.vectors.indptr[rows + 1] - starts
        entries = np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)
        return Histogram.of(self.keys[entries])

    def goes_high(self, rows: np.ndarray, split: Split) -> np.ndarray:
        entries = slice(*self.columns.indptr[split.term : split.term + 2])
        high = np.zeros(len(self.labels), bool)
        high[self.columns.indices[entries]] = self.columns.data[entries].astype(float) > split.threshold
        return high[rows]


class InMemory(Documents):
    def __init__(self, table: _Table, rows: np.ndarray) -> None:
        self.table, self.rows = table, rows
        self.class_sizes = np.bincount(table.labels[rows], minlength=table.n_classes)
        self.histogram: Histogram | None = None

    def best_split(self) -> Split | None:
        if self.histogram is None:
            self.histogram = self.table.histogram(self.rows)
        return choose([candidates(self.histogram, self.class_sizes)])

    def divide(self, split: Split) -> tuple[Documents, Documents]:
        goes_high = self.table.goes_high(self.rows, split)
        n_low = len(self.rows) - np.count_nonzero(goes_high)
        # Reordered in place, all the nodes share one array, however deep the tree is.
        self.rows[:] = np.concatenate([self.rows[~goes_high], self.rows[goes_high]])
        sides = InMemory(self.table, self.rows[:n_low]), InMemory(self.table, self.rows[n_low:])
        if self.histogram is not None:
            # A term usually peels off a few documents. Only those are counted; the others are the difference.
            few, many = sorted(sides, key=lambda side: len(side.rows))
            few.histogram = self.table.histogram(few.rows)
            many.histogram, self.histogram = self.histogram.without(few.histogram), None
        return sides

    def leaf_counts(self, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        leaves, n_classes = tree.leaves_of(self.table.vectors[self.rows]), self.table.n_classes
        return _tally(leaves * n_classes + self.table.labels[self.rows], None, n_classes)


Path = tuple[tuple[Split, bool], ...]  # the splits from the root, each with whether the path goes high


class Spread(Documents):
    """Each answer is one pass over the partitions, which picks out the node's documents by its path."""

    def __init__(self, root: Parts[Examples], data: TrainingSet, path: Path) -> None:
        self.root, self.data, self.path = root, data, path
        self.class_sizes = data.class_sizes

    def best_split(self) -> Split | None:
        # Weighted values are nearly all distinct, too many for the driver: each term is judged in a task.
        class_sizes, buckets = self.class_sizes, self.data.parts.partitions

        def deal(part: Examples) -> Iterator[tuple[int, Histogram]]:
            histogram = Histogram.of(entry_keys(part, len(class_sizes)))
            homes = histogram.terms(len(class_sizes)) % buckets
            return ((bucket, histogram.where(homes == bucket)) for bucket in range(buckets))

        judged = self.data.parts.flat_map(deal).shuffle(
            buckets, lambda _, pieces: candidates(Histogram.total(list(pieces)), class_sizes)
        )
        return choose(judged.collect())

    def divide(self, split: Split) -> tuple[Documents, Documents]:
        n_classes = self.data.n_classes
        low_path, high_path = (*self.path, (split, False)), (*self.path, (split, True))

        def measure(part: Examples) -> np.ndarray:
            high = _on_path(part, high_path)
            return np.append(np.bincount(high.labels, minlength=n_classes), high.vectors.nnz)

        measures = self.root.map(measure).reduce(np.add)
        sizes, entries = measures[:-1], int(measures[-1])
        low = self._child(low_path, self.class_sizes - sizes, self.data.n_entries - entries)
        return low, self._child(high_path, sizes, entries)

    def leaf_counts(self, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        n_classes = self.data.n_classes
        cells = self.data.parts.map(
            lambda part: Histogram.of(tree.leaves_of(part.vectors) * n_classes + part.labels)
        ).reduce(lambda one, other: Histogram.total([one, other]))
        return _tally(cells.keys, cells.counts, n_classes)

    def for_one_task(self) -> TrainingSet | None:
        return self.data if self.data.n_bytes <= TASK_BYTES else None

    def _child(self, path: Path, class_sizes: np.ndarray, n_entries: int) -> "Spread":
        parts = self.root.map(lambda part: _on_path(part, path))
        return Spread(self.root, TrainingSet(parts, class_sizes, self.data.n_terms, n_entries), path)


def _on_path(part: Examples, path: Path) -> Examples:
    """The documents that follow `path`, in time that does not grow with its length."""
    vectors = part.vectors
    floors, ceilings = np.full(vectors.shape[1], -np.inf), np.full(vectors.shape[1], np.inf)
    for (term, threshold), goes_high in path:
        if goes_high:
            floors[term] = max(floors[term], threshold)
        else:
            ceilings[term] = min(ceilings[term], threshold)
    tested = np.flatnonzero((floors >= 0) | (ceilings < np.inf))
    entries = vectors[:, tested].tocoo()
    terms, values = tested[entries.col], entries.data.astype(Value)
    reached = np.bincount(entries.row[(values > floors[terms]) & (floors[terms] >= 0)], minlength=len(part))
    exceeded = np.bincount(entries.row[values > ceilings[terms]], minlength=len(part))
    return part.take(np.flatnonzero((reached == np.count_nonzero(floors >= 0)) & (exceeded == 0)))
