"""What a classifier must provide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import row_numbers, with_values
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.settings import FitSettings


@dataclass(frozen=True)
class Classifier(ABC):
    """A fitted model: a frozen dataclass whose fields are NumPy arrays, which is how it is stored."""

    # The settings that it reads, each with the values that tuning tries. The first is used without tuning.
    choices: ClassVar[Mapping[str, Sequence[Any]]]
    # The vocabulary sizes that tuning tries, starting from the first.
    sizes: ClassVar[Sequence[int]]
    # And the selection methods.
    methods: ClassVar[Sequence[str]] = ("chi",)
    # What replaces some `choices` where a document may have several labels. None if it needs exactly one.
    multi_label_choices: ClassVar[Mapping[str, Sequence[Any]] | None] = None

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingSet, settings: FitSettings) -> Self:
        """Learn from weighted vectors. Every setting named in `choices` has a value."""

    @abstractmethod
    def scores(self, vectors: sparse.csr_array) -> np.ndarray:
        """Documents × classes, finite, on the scale of log-probabilities. The largest is the prediction.

        With several labels, each column is a problem of its own, and a score above 0 is for the label.
        """

    @abstractmethod
    def support(self, vectors: sparse.csr_array, winners: np.ndarray, rivals: np.ndarray) -> sparse.csr_array:
        """Documents × terms: how much each of a document's terms favours its winner over its runner-up, if not -1."""

    def rules(self, terms: Sequence[str], labels: Sequence[str]) -> str | None:
        """The model in words, if it can be put that way."""
        return None

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "shards"}


@dataclass(frozen=True)
class ShardedClassifier(Classifier):
    """One that keeps its training documents, which are too many to send to every task."""

    shards: Parts[Examples]

    @abstractmethod
    def score_parts[T](self, queries: Parts[tuple[T, sparse.csr_array]]) -> Parts[tuple[T, np.ndarray]]:
        """Replace each item's vectors with their scores."""

    def scores(self, vectors: sparse.csr_array) -> np.ndarray:
        return self.score_parts(LocalParts([(None, vectors)])).collect()[0][1]


def linear_scores(weights: np.ndarray, intercepts: np.ndarray, vectors: sparse.csr_array) -> np.ndarray:
    """In the weights' precision, or else SciPy would copy them all."""
    return with_values(vectors, vectors.data.astype(weights.dtype, copy=False)) @ weights + intercepts


def linear_support(
    weights: np.ndarray, vectors: sparse.csr_array, winners: np.ndarray, rivals: np.ndarray
) -> sparse.csr_array:
    """Each term's share of the winner's lead, for terms × classes `weights`."""
    rows, terms = row_numbers(vectors.indptr), vectors.indices
    against = weights[terms, rivals[rows]] * (rivals[rows] >= 0)
    return with_values(vectors, vectors.data * (weights[terms, winners[rows]] - against))
