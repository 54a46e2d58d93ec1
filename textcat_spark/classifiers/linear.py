"""A linear support vector machine for each class against the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import optimize, sparse

from textcat_spark.classifiers.base import Classifier
from textcat_spark.examples import Examples, TrainingSet
from textcat_spark.settings import FitSettings


@dataclass(frozen=True)
class Linear(Classifier):
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {
        "weighting": ["tfidf"],
        "regularisation": [1.0, 0.3, 3.0],
    }
    sizes: ClassVar[Sequence[int]] = [100_000, 20_000]

    weights: np.ndarray  # terms × classes
    intercepts: np.ndarray

    @classmethod
    def fit(cls, data: TrainingSet, settings: FitSettings) -> Self:
        assert settings.regularisation is not None
        strength = settings.regularisation
        solution = data.iterate(lambda data: _solve(data, strength))
        return cls(solution[:-1], solution[-1])

    def scores(self, vectors: sparse.csr_array) -> np.ndarray:
        return vectors @ self.weights + self.intercepts

    def support(self, vectors: sparse.csr_array, winners: np.ndarray, rivals: np.ndarray) -> sparse.csr_array:
        lengths, terms = np.diff(vectors.indptr), vectors.indices
        leads = self.weights[terms, winners.repeat(lengths)] - self.weights[terms, rivals.repeat(lengths)]
        return sparse.csr_array((vectors.data * leads, terms, vectors.indptr), shape=vectors.shape)


def _solve(data: TrainingSet, strength: float) -> np.ndarray:
    shape = (data.n_terms + 1, data.n_classes)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape)

        def loss(part: Examples) -> np.ndarray:
            signs = np.where(part.labels[:, None] == np.arange(shape[1]), 1, -1)
            slack = np.maximum(1 - signs * (part.vectors @ weights[:-1] + weights[-1]), 0)
            slopes = -2 * signs * slack
            return np.concatenate(
                [(part.vectors.T @ slopes).ravel(), slopes.sum(0), [np.square(slack).sum()]]
            )

        total = data.parts.map(loss).reduce(np.add)
        return total[-1] + strength / 2 * flat @ flat, total[:-1] + strength * flat

    start = np.zeros(shape).ravel()
    return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-4).x.reshape(shape)
