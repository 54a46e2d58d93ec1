"""The documents that reach a node, and the counts that growing and pruning ask of them.

They are either in this task's memory or spread over partitions. Both kinds give the same answers.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textcat_spark.classifiers.c45.splits import Histogram, candidates, choose, entry_keys
from textcat_spark.classifiers.c45.tree import Condition, Tree, Value, rounded
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import TASK_BYTES, LocalParts, Parts


class Node(ABC):
    class_sizes: np.ndarray

    @staticmethod
    def of(data: TrainingSet) -> "Node":
        if isinstance(data.parts, LocalParts):
            whole = Examples.stack(data.parts.collect())
            return LocalNode(_Matrices.of(whole, data.n_classes), np.arange(len(whole)))
        return SpreadNode(data.parts, data, ())

    @abstractmethod
    def best_split(self) -> Condition | None: ...

    @abstractmethod
    def divide(self, split: Condition) -> tuple["Node", "Node"]:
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
class _Matrices:
    """A task's documents, in each of the forms that its nodes read."""

    vectors: sparse.csr_array
    columns: sparse.csc_array
    keys: np.ndarray
    labels: np.ndarray
    n_classes: int

    @staticmethod
    def of(part: Examples, n_classes: int) -> "_Matrices":
        vectors = rounded(part.vectors)
        return _Matrices(vectors, vectors.tocsc(), entry_keys(part, n_classes), part.labels, n_classes)

    def histogram(self, rows: np.ndarray) -> Histogram:
        # Selecting the rows through SciPy would take longer than the rest of a small node's work.
        starts = self.vectors.indptr[rows]
        lengths = self.vectors.indptr[rows + 1] - starts
        entries = np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)
        return Histogram.of(self.keys[entries])

    def goes_high(self, rows: np.ndarray, split: Condition) -> np.ndarray:
        entries = slice(*self.columns.indptr[split.term : split.term + 2])
        high = np.zeros(len(self.labels), bool)
        high[self.columns.indices[entries]] = self.columns.data[entries].astype(float) > split.threshold
        return high[rows]


class LocalNode(Node):
    def __init__(self, matrices: _Matrices, rows: np.ndarray) -> None:
        self.matrices, self.rows = matrices, rows
        self.class_sizes = np.bincount(matrices.labels[rows], minlength=matrices.n_classes)
        self.histogram: Histogram | None = None

    def best_split(self) -> Condition | None:
        if self.histogram is None:
            self.histogram = self.matrices.histogram(self.rows)
        return choose([candidates(self.histogram, self.class_sizes)])

    def divide(self, split: Condition) -> tuple[Node, Node]:
        goes_high = self.matrices.goes_high(self.rows, split)
        n_low = len(self.rows) - np.count_nonzero(goes_high)
        # Reordered in place, all the nodes share one array, however deep the tree is.
        self.rows[:] = np.concatenate([self.rows[~goes_high], self.rows[goes_high]])
        sides = LocalNode(self.matrices, self.rows[:n_low]), LocalNode(self.matrices, self.rows[n_low:])
        if self.histogram is not None:
            # A term usually peels off a few documents. Only those are counted; the others are the difference.
            few, many = sorted(sides, key=lambda side: len(side.rows))
            few.histogram = self.matrices.histogram(few.rows)
            many.histogram, self.histogram = self.histogram.without(few.histogram), None
        return sides

    def leaf_counts(self, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        leaves, n_classes = tree.leaves_of(self.matrices.vectors[self.rows]), self.matrices.n_classes
        return _tally(leaves * n_classes + self.matrices.labels[self.rows], None, n_classes)


Route = tuple[tuple[Condition, bool], ...]  # the splits from the root, each with whether the path goes high


class SpreadNode(Node):
    """Each answer is one pass over the partitions, which picks out the node's documents by its path."""

    def __init__(self, root: Parts[Examples], data: TrainingSet, path: Route) -> None:
        self.root, self.data, self.path = root, data, path
        self.class_sizes = data.class_sizes

    def best_split(self) -> Condition | None:
        # Weighted values are nearly all distinct, too many for the driver: each term is judged in a task.
        sizes, n_classes = self.class_sizes, self.data.n_classes
        histograms = self.data.parts.map(lambda part: Histogram.of(entry_keys(part, n_classes)))
        by_term = histograms.reduce_by_key(lambda counts: counts.terms(n_classes), Histogram.total, self.data.n_bytes)
        return choose(by_term.map(lambda histogram: candidates(histogram, sizes)).collect())

    def divide(self, split: Condition) -> tuple[Node, Node]:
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

    def _child(self, path: Route, class_sizes: np.ndarray, n_entries: int) -> "SpreadNode":
        parts = self.root.map(lambda part: _on_path(part, path))
        return SpreadNode(self.root, TrainingSet(parts, class_sizes, self.data.n_terms, n_entries), path)


def _on_path(part: Examples, path: Route) -> Examples:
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
