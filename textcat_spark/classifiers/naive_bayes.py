"""MLlib's naive Bayes, from class sums alone.

MLlib fits the model that a run saves (`engine.mllib`), on the few rows of `equivalent_rows`. Tuning and
`compare` fit inside tasks, where MLlib cannot run, with its closed form; a test holds the two equal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from textcat_spark.classifiers.base import Classifier, linear_support
from textcat_spark.core.examples import TrainingSet
from textcat_spark.settings import FitSettings


@dataclass(frozen=True)
class NaiveBayes(Classifier):
    weights: np.ndarray  # terms × classes
    bias: np.ndarray

    choices = {  # noqa: RUF012
        "weighting": ("tfidf", "tf", "binary", "tfidf_classic"),
        "nb_type": ("multinomial", "complement", "bernoulli"),
        "smoothing": (0.1, 0.003, 0.01, 0.03, 0.3, 1.0, 3.0),
    }
    sizes = (200_000, 50_000, 20_000, 5_000, 2_000, 500, 100)
    methods = ("chi", "ig", "cdw", "mi")

    @classmethod
    def fit(cls, data: TrainingSet, settings: FitSettings) -> Self:
        sums, smoothing, sizes = data.class_sums, settings.smoothing, data.class_sizes
        assert smoothing is not None
        pi = np.log(sizes + smoothing) - np.log(sizes.sum() + smoothing * len(sizes))
        if settings.nb_type == "complement":
            sums = sums.sum(axis=1, keepdims=True) - sums
        presence = settings.nb_type == "bernoulli"
        totals = sizes + 2 * smoothing if presence else sums.sum(axis=0) + smoothing * len(sums)
        theta = np.log((sums + smoothing) / totals)
        return cls.from_mllib(pi, -theta if settings.nb_type == "complement" else theta, settings)

    @classmethod
    def from_mllib(cls, pi: np.ndarray, theta: np.ndarray, settings: FitSettings) -> Self:
        """Every type scores a document by one product and one sum."""
        if settings.nb_type == "complement":
            return cls(theta, np.zeros(theta.shape[1]))
        if settings.nb_type == "bernoulli":
            absent = np.log1p(-np.exp(theta))
            return cls(theta - absent, pi + absent.sum(axis=0))
        return cls(theta, pi)

    def scores(self, vectors: sparse.csr_array) -> np.ndarray:
        return vectors @ self.weights + self.bias

    def support(self, vectors: sparse.csr_array, winners: np.ndarray, rivals: np.ndarray) -> sparse.csr_array:
        return linear_support(self.weights, vectors, winners, rivals)


def equivalent_rows(sums: np.ndarray, size: int, nb_type: str | None) -> Iterator[tuple[np.ndarray, float]]:
    """Weighted rows that give MLlib the same sums and total weight as a class's `size` documents."""
    if nb_type != "bernoulli":
        yield sums / size, size
        return
    # Bernoulli rows must be 0 or 1. Halving the weight each time spells any count in log₂(size) rows.
    left = np.rint(sums)
    while size:
        weight = (size + 1) // 2
        row = left >= weight
        yield row.astype(float), weight
        left, size = left - weight * row, size - weight
