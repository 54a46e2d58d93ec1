"""Labelled document vectors: what reduction and the classifiers learn from."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import one_hot
from textcat_spark.core.parts import TASK_BYTES, LocalParts, Parts

T = TypeVar("T")


def example_bytes(entries: int, documents: int) -> int:
    return 12 * entries + 20 * documents


@dataclass(frozen=True)
class Examples:
    vectors: sparse.csr_array  # documents × selected terms, best-ranked term first; never negative
    labels: np.ndarray  # class numbers
    hashes: np.ndarray  # uint64 text hashes: an order and a tie-break that no partitioning changes

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.vectors[rows], self.labels[rows], self.hashes[rows])

    @staticmethod
    def stack(parts: list["Examples"]) -> "Examples":
        """One set, in an order that does not depend on how it was divided."""
        labels = np.concatenate([part.labels for part in parts])
        hashes = np.concatenate([part.hashes for part in parts])
        vectors = sparse.vstack([part.vectors for part in parts], format="csr")
        return Examples(vectors, labels, hashes).take(np.lexsort((labels, hashes)))


@dataclass(frozen=True)
class TrainingSet:
    parts: Parts[Examples]  # at least one part; a part may have no rows
    class_sizes: np.ndarray  # documents in each class; in a fold, a class may have none
    n_terms: int
    n_entries: int  # stored values in all the vectors

    @property
    def n_classes(self) -> int:
        return len(self.class_sizes)

    @property
    def n_documents(self) -> int:
        return int(self.class_sizes.sum())

    @property
    def n_bytes(self) -> int:
        return example_bytes(self.n_entries, self.n_documents)

    @cached_property
    def class_sums(self) -> np.ndarray:
        """Terms × classes: the sum of each class's vectors."""
        n_classes = self.n_classes

        def sums(part: Examples) -> sparse.csr_array:
            return one_hot(part.labels, n_classes).T.tocsr() @ part.vectors

        return np.ascontiguousarray(self.parts.map(sums).reduce(operator.add).toarray().T)

    def iterate(self, algorithm: Callable[["TrainingSet"], T]) -> T:
        """Run an algorithm that makes many passes: inside one task if the set fits, else over partitions."""
        if isinstance(self.parts, LocalParts):
            return algorithm(self)
        if self.n_bytes > TASK_BYTES:
            with self.parts.cached() as parts:
                return algorithm(replace(self, parts=parts))
        shape = replace(self, parts=LocalParts([]))
        whole = self.parts.gather(lambda parts: replace(shape, parts=LocalParts([Examples.stack(parts)])))
        return whole.map(algorithm).collect()[0]
