"""Labelled document vectors: what reduction and the classifiers learn from."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import places_in_group
from textcat_spark.core.labels import first_class, with_everyone
from textcat_spark.core.parts import TASK_BYTES, LocalParts, Parts

_COPIES_TOGETHER = 64


def example_bytes(entries: int, documents: int) -> int:
    return 12 * entries + 20 * documents


@dataclass(frozen=True)
class Examples:
    vectors: sparse.csr_array  # documents × selected terms, best-ranked term first; never negative
    members: sparse.csr_array  # documents × classes: true where the document has the label
    hashes: np.ndarray  # uint64 text hashes: an order and a tie-break that no partitioning changes

    def __len__(self) -> int:
        return len(self.hashes)

    @property
    def labels(self) -> np.ndarray:
        """Class numbers, for the algorithms that need one label for each document."""
        return first_class(self.members)

    def have(self, classes: np.ndarray) -> np.ndarray:
        """Those columns of `members`, dense."""
        return self.members[:, classes].toarray()

    @property
    def nbytes(self) -> int:
        return example_bytes(self.vectors.nnz, len(self))

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.vectors[rows], self.members[rows], self.hashes[rows])

    @staticmethod
    def join(parts: list["Examples"]) -> "Examples":
        if len(parts) == 1:
            return parts[0]
        members = sparse.vstack([part.members for part in parts], format="csr")
        hashes = np.concatenate([part.hashes for part in parts])
        return Examples(sparse.vstack([part.vectors for part in parts], format="csr"), members, hashes)

    @staticmethod
    def stack(parts: list["Examples"]) -> "Examples":
        """One set, in an order that does not depend on how it was divided."""
        whole = Examples.join(parts)
        return whole.take(np.lexsort((whole.members @ np.arange(1, whole.members.shape[1] + 1), whole.hashes)))


@dataclass(frozen=True)
class TrainingSet:
    parts: Parts[Examples]  # at least one part; a part may have no rows
    class_sizes: np.ndarray  # documents in each class; in a fold, a class may have none
    n_terms: int
    n_entries: int  # stored values in all the vectors
    total: int | None = None  # the documents, where each may have several labels or none

    @property
    def multi_label(self) -> bool:
        return self.total is not None

    @property
    def n_classes(self) -> int:
        return len(self.class_sizes)

    @property
    def n_documents(self) -> int:
        return int(self.class_sizes.sum()) if self.total is None else self.total

    @property
    def n_bytes(self) -> int:
        return example_bytes(self.n_entries, self.n_documents)

    @cached_property
    def class_sums(self) -> np.ndarray:
        """Terms × classes: the sum of each class's vectors. With several labels, a last column sums all of them."""
        multi_label = self.multi_label

        def sums(part: Examples) -> sparse.csr_array:
            return (with_everyone(part.members) if multi_label else part.members).T.tocsr() @ part.vectors

        return self.parts.map(sums).reduce(operator.add).T.toarray(order="C")

    def tasks_to_hold(self, n_bytes: int) -> int:
        """For an algorithm that needs so much memory in all. A set that is in one task already stays there."""
        return 1 if isinstance(self.parts, LocalParts) else 1 + n_bytes // TASK_BYTES

    def shards(self, count: int) -> Parts[Examples]:
        """Random shares of the documents, one to a task, however the input was sorted or divided."""

        def homes(part: Examples) -> np.ndarray:
            # A text that is repeated very often would overfill one shard.
            return part.hashes + places_in_group(part.hashes).astype(np.uint64) // _COPIES_TOGETHER

        return self.parts.reduce_into(count, homes, Examples.join).map(lambda shard: Examples.stack([shard]))

    def iterate[T](self, algorithm: Callable[["TrainingSet"], T]) -> T:
        """Run an algorithm that makes many passes: inside one task if the set fits, else over partitions."""
        if isinstance(self.parts, LocalParts):
            return algorithm(self)
        if self.n_bytes > TASK_BYTES:
            with self.parts.cached() as parts:
                return algorithm(replace(self, parts=parts))
        shape = replace(self, parts=LocalParts([]))
        whole = self.parts.gather(lambda parts: replace(shape, parts=LocalParts([Examples.stack(parts)])))
        return whole.map(algorithm).collect()[0]
