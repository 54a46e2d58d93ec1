"""The groups of documents that a set of terms cannot tell apart, as counts that add up across partitions.

A group is known by a 64-bit key: the sum of a random number for each (term, value) that its documents share.
Any task can work out a document's key, so the pieces of a group meet through a shuffle.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import run_bounds
from textcat_spark.core.examples import Examples
from textcat_spark.core.parts import Parts

T = TypeVar("T")


@dataclass(frozen=True)
class Rows:
    """Documents, or sums of documents of one group and class."""

    keys: np.ndarray
    labels: np.ndarray
    sizes: np.ndarray  # documents in the row
    counts: sparse.csr_array  # how many of them have each (term, value)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.keys[rows], self.labels[rows], self.sizes[rows], self.counts[rows])

    @staticmethod
    def stack(pieces: list["Rows"]) -> "Rows":
        if len(pieces) == 1:
            return pieces[0]
        return Rows(
            np.concatenate([piece.keys for piece in pieces]),
            np.concatenate([piece.labels for piece in pieces]),
            np.concatenate([piece.sizes for piece in pieces]),
            sparse.vstack([piece.counts for piece in pieces], format="csr"),
        )

    def summed(self) -> "Rows":
        """One row for each group and class, in that order."""
        order = np.lexsort((self.labels, self.keys))
        bounds = run_bounds(self.keys[order], self.labels[order])
        first, adder = order[bounds[:-1]], _adder(order, bounds)
        return Rows(self.keys[first], self.labels[first], adder @ self.sizes, adder @ self.counts)

    def group_adder(self) -> sparse.csr_array:
        """The groups × rows matrix that adds up each group's classes. The rows must be summed."""
        return _adder(np.arange(len(self.keys)), run_bounds(self.keys))


class Coding:
    """The layout of the decision table: a 0/1 column for each term and each of its values above zero."""

    def __init__(self, n_terms: int, bins: int) -> None:
        self.n_terms, self.bins = n_terms, bins
        self.addends = np.random.PCG64(0).random_raw((n_terms, bins)).view(np.int64)

    def encode(self, part: Examples) -> Examples:
        counts = part.vectors.copy()
        counts.eliminate_zeros()
        values = np.minimum(counts.data, self.bins).astype(counts.indices.dtype)
        entries = (np.ones(counts.nnz, np.int64), counts.indices * self.bins + values - 1, counts.indptr)
        return replace(part, vectors=sparse.csr_array(entries, shape=(len(part), self.addends.size)))

    def rows(self, part: Examples, terms: np.ndarray) -> Rows:
        """Encoded documents, keyed by their values of `terms`. The sums wrap around."""
        addends = np.zeros_like(self.addends)
        addends[terms] = self.addends[terms]
        return Rows(part.vectors @ addends.ravel(), part.labels, np.ones(len(part), np.int64), part.vectors)

    def by_term(self, per_column: np.ndarray) -> np.ndarray:
        return per_column.reshape(self.n_terms, self.bins).sum(axis=1)

    def presence(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Rows × terms: the counts whatever the value."""
        columns = np.arange(self.addends.size)
        return counts @ _adder(columns, np.arange(self.n_terms + 1) * self.bins).T


def bring_together(parts: Parts[Rows], function: Callable[[Rows], T]) -> Parts[T]:
    """Apply `function` to batches of rows, each of which has all the rows of its keys."""
    buckets = parts.partitions

    def deal(rows: Rows) -> Iterator[tuple[int, Rows]]:
        for bucket in range(buckets):
            yield bucket, rows if buckets == 1 else rows.take(np.flatnonzero(rows.keys % buckets == bucket))

    return parts.flat_map(deal).shuffle(buckets, lambda _, pieces: function(Rows.stack(list(pieces))))


def _adder(rows: np.ndarray, bounds: np.ndarray) -> sparse.csr_array:
    # With 64-bit indices here, SciPy would copy the other factor's indices to match.
    entries = (np.ones(len(rows), np.int64), rows.astype(np.int32), bounds.astype(np.int32))
    return sparse.csr_array(entries, shape=(len(bounds) - 1, len(rows)))
