"""A binary decision tree as flat arrays, since trees over text are too deep for recursion."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import with_values

# Values are rounded to this wherever they meet a threshold, in training and in prediction alike.
Value = np.float32
DENSE_VALUES = 1 << 22  # how much of a matrix is made dense at a time
LOOK_AHEAD = 32


def rounded(vectors: sparse.csr_array) -> sparse.csr_array:
    # Not `vectors.astype`, which sorts in place the indices that other matrices may share.
    return with_values(vectors, vectors.data.astype(Value, copy=False))


class Condition(NamedTuple):
    """Documents whose value of `term` is above `threshold` go high, and the others low."""

    term: int
    threshold: float


@dataclass(frozen=True)
class Tree:
    """Each node is followed by its low subtree, then by its high subtree."""

    terms: np.ndarray  # the term that each node tests; 0 at a leaf
    thresholds: np.ndarray  # −1 at a leaf
    jumps: np.ndarray  # how far on the high child is; 0 at a leaf
    counts: np.ndarray  # nodes × classes: the training documents that reach each node

    def __len__(self) -> int:
        return len(self.jumps)

    @staticmethod
    def leaf(class_sizes: np.ndarray) -> "Tree":
        return Tree(np.zeros(1, np.int64), np.full(1, -1.0), np.zeros(1, np.int64), class_sizes[None])

    @staticmethod
    def join(split: Condition, low: "Tree", high: "Tree") -> "Tree":
        return Tree(
            np.concatenate([[split.term], low.terms, high.terms]),
            np.concatenate([[split.threshold], low.thresholds, high.thresholds]),
            np.concatenate([[1 + len(low)], low.jumps, high.jumps]),
            np.concatenate([low.counts[:1] + high.counts[:1], low.counts, high.counts]),
        )

    @property
    def split(self) -> Condition:
        return Condition(int(self.terms[0]), float(self.thresholds[0]))

    def branches(self) -> tuple["Tree", "Tree"]:
        def part(nodes: slice) -> Tree:
            return Tree(self.terms[nodes], self.thresholds[nodes], self.jumps[nodes], self.counts[nodes])

        return part(slice(1, self.jumps[0])), part(slice(self.jumps[0], None))

    def leaves_of(self, vectors: sparse.csr_array) -> np.ndarray:
        """The node at which each document ends."""
        n_documents, n_terms = vectors.shape
        if len(self) == 1 or n_documents == 0:
            return np.zeros(n_documents, np.int64)
        step = max(DENSE_VALUES // n_terms, 1)
        blocks = (vectors[i : i + step] if step < n_documents else vectors for i in range(0, n_documents, step))
        return np.concatenate([self._descend(rounded(block).toarray()) for block in blocks])

    def _descend(self, values: np.ndarray) -> np.ndarray:
        # A document lacks most terms, so it mostly goes low, which is to the next node. Many nodes are tested
        # at once, to find the first where it goes high or ends: every value is above a leaf's threshold.
        nodes = np.zeros(len(values), np.int64)
        moving = np.arange(len(values))
        while len(moving):
            ahead = np.minimum(nodes[moving, None] + np.arange(LOOK_AHEAD), len(self) - 1)
            above = values[moving[:, None], self.terms[ahead]] > self.thresholds[ahead]
            stopped = above.any(axis=1)
            stops = nodes[moving] + above.argmax(axis=1)
            nodes[moving] = stops + np.where(stopped, self.jumps[stops], LOOK_AHEAD)
            moving = moving[self.jumps[nodes[moving]] > 0]
        return nodes
