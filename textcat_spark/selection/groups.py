"""The groups of documents that a set of terms cannot tell apart, as counts that add up across partitions.

A group is known by a 64-bit key: the sum of a random number for each (term, value) that its documents share.
Any task can work out a document's key, so the pieces of a group meet through a shuffle.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import run_bounds
from textcat_spark.core.examples import Examples, example_bytes


@dataclass(frozen=True)
class KeyedRows:
    """Documents, or sums of documents of one group and class."""

    keys: np.ndarray
    labels: np.ndarray
    sizes: np.ndarray  # documents in the row
    counts: sparse.csr_array  # how many of them have each (term, value)

    @property
    def nbytes(self) -> int:
        return example_bytes(self.counts.nnz, len(self.keys))

    def take(self, rows: np.ndarray) -> "KeyedRows":
        return KeyedRows(self.keys[rows], self.labels[rows], self.sizes[rows], self.counts[rows])

    @staticmethod
    def stack(pieces: list["KeyedRows"]) -> "KeyedRows":
        if len(pieces) == 1:
            return pieces[0]
        return KeyedRows(
            np.concatenate([piece.keys for piece in pieces]),
            np.concatenate([piece.labels for piece in pieces]),
            np.concatenate([piece.sizes for piece in pieces]),
            sparse.vstack([piece.counts for piece in pieces], format="csr"),
        )

    @staticmethod
    def add(pieces: list["KeyedRows"]) -> "KeyedRows":
        """One row for each group and class, in that order."""
        rows = KeyedRows.stack(pieces)
        order = np.lexsort((rows.labels, rows.keys))
        bounds = run_bounds(rows.keys[order], rows.labels[order])
        first, adder = order[bounds[:-1]], _adder(order, bounds)
        return KeyedRows(rows.keys[first], rows.labels[first], adder @ rows.sizes, adder @ rows.counts)

    def group_adder(self) -> sparse.csr_array:
        """The groups × rows matrix that adds up each group's classes. The rows must come from `add`."""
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

    def rows(self, part: Examples, terms: np.ndarray) -> KeyedRows:
        """Encoded documents, keyed by their values of `terms`. The sums wrap around."""
        addends = np.zeros_like(self.addends)
        addends[terms] = self.addends[terms]
        return KeyedRows(part.vectors @ addends.ravel(), part.labels, np.ones(len(part), np.int64), part.vectors)

    def by_term(self, per_column: np.ndarray) -> np.ndarray:
        return per_column.reshape(self.n_terms, self.bins).sum(axis=1)

    def presence(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Rows × terms: the counts whatever the value."""
        columns = np.arange(self.addends.size)
        return counts @ _adder(columns, np.arange(self.n_terms + 1) * self.bins).T


def _adder(rows: np.ndarray, bounds: np.ndarray) -> sparse.csr_array:
    # With 64-bit indices here, SciPy would copy the other factor's indices to match.
    entries = (np.ones(len(rows), np.int64), rows.astype(np.int32), bounds.astype(np.int32))
    return sparse.csr_array(entries, shape=(len(bounds) - 1, len(rows)))
