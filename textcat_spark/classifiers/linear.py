"""A linear support vector machine for each class against the rest, with class-based term scales.

Each minimises Σ max(0, 1 − y·(w·x + b))² + regularisation / 2 · (Σ (w_t / scale_t)² + b²). A term's scale
grows with its naive Bayes log-count ratio, so terms that mark the class pay less for their weight.

The optimiser is SciPy's Newton-CG, on sums over partitions. MLlib's optimisers cannot run
inside a task, where tuning fits its models, and take no penalty for each term and class. L-BFGS, which they
use, also took twice as long: it reads every document in every pass, whereas most of Newton's passes read only
the documents inside the margin.
"""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textcat_spark.classifiers.base import Classifier, linear_support
from textcat_spark.core.arrays import one_hot, with_values
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.settings import FitSettings

TOLERANCE = 5e-3  # the objective ends provably within this share of its minimum, and usually far closer
MAX_STEPS = 200
RATIO_SMOOTHING = 0.5
# Bounds on the classes that share each pass over partitions.
BATCH_CLASSES = 32
BATCH_WEIGHTS = 4_000_000


@dataclass(frozen=True)
class Linear(Classifier):
    choices = {"weighting": ("tfidf",), "regularisation": (1.0, 0.3, 3.0)}  # noqa: RUF012
    sizes = (100_000, 20_000)

    weights: np.ndarray  # terms × classes, in single precision to halve a model of many classes
    intercepts: np.ndarray

    @classmethod
    def fit(cls, data: TrainingSet, settings: FitSettings) -> Self:
        strength = settings.regularisation
        assert strength is not None
        solution = data.iterate(lambda data: _one_against_rest(data, strength))
        return cls(solution[:-1], solution[-1].astype(float))

    def scores(self, vectors: sparse.csr_array) -> np.ndarray:
        return with_values(vectors, vectors.data.astype(np.float32)) @ self.weights + self.intercepts

    def support(self, vectors: sparse.csr_array, winners: np.ndarray, rivals: np.ndarray) -> sparse.csr_array:
        return linear_support(self.weights, vectors, winners, rivals)


def _one_against_rest(data: TrainingSet, strength: float) -> np.ndarray:
    """Terms × classes weights, with the intercepts as a last row."""
    solution = np.zeros((data.n_terms + 1, data.n_classes), np.float32)
    present = np.flatnonzero(data.class_sizes)
    to_solve = present if len(present) > 2 else present[1:]
    n_classes = data.n_classes
    moments = data.parts.map(lambda part: _Moments.of(part, n_classes)).reduce(_Moments.merge)
    # One class has the fewest documents inside its margin, but over partitions it pays more to save passes.
    size = 1 if isinstance(data.parts, LocalParts) else min(BATCH_CLASSES, 1 + BATCH_WEIGHTS // len(solution))
    for first in range(0, len(to_solve), size):
        classes = to_solve[first : first + size]
        scales = _scales(moments, classes, data.n_documents)
        start = _first_guess(moments, classes, data.class_sizes, scales)
        solution[:, classes] = _Problem(data.parts, classes, scales / np.sqrt(strength)).solve(start)
    if len(present) == 2:
        solution[:, present[0]] = -solution[:, present[1]]
    # A class without documents scores below the mean of the others, so it never wins.
    absent = data.class_sizes == 0
    solution[:, absent] = solution.sum(axis=1, keepdims=True) / max(len(present), 1)
    solution[-1, absent] -= 2
    return solution


class _Moments(NamedTuple):
    holders: sparse.csr_array  # classes × terms: the documents with the term
    sums: sparse.csr_array  # classes × terms: the sum of its values
    all_holders: np.ndarray
    all_sums: np.ndarray
    all_squares: np.ndarray

    @staticmethod
    def of(part: Examples, n_classes: int) -> "_Moments":
        vectors, by_class = part.vectors, one_hot(part.labels, n_classes).T.tocsr()
        holders = by_class @ with_values(vectors, (vectors.data > 0).astype(float))
        sums = by_class @ vectors
        squares = np.bincount(vectors.indices, np.square(vectors.data, dtype=float), vectors.shape[1])
        return _Moments(holders, sums, holders.sum(axis=0), sums.sum(axis=0), squares)

    def merge(self, other: "_Moments") -> "_Moments":
        return _Moments(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


def _scales(moments: _Moments, classes: np.ndarray, n_documents: int) -> np.ndarray:
    """1 + |log-count ratio| for each term and each of `classes`, then a row of ones for the intercepts."""
    holders = moments.holders[classes].toarray().T
    inside, outside = holders + RATIO_SMOOTHING, moments.all_holders[:, None] - holders + RATIO_SMOOTHING
    scales = 1 + np.abs(np.log(inside / inside.sum(axis=0) / (outside / outside.sum(axis=0))))
    # With scaled documents of mean square length 1, a strength means the same whatever the weighting.
    lengths = np.sqrt(moments.all_squares @ np.square(scales) / n_documents)
    return np.vstack([scales / np.where(lengths > 0, lengths, 1), np.ones(len(classes))])


def _first_guess(moments: _Moments, classes: np.ndarray, sizes: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Weights that score a class's mean document 1 and the others' −1. Starting here saves a third."""
    sums = moments.sums[classes].toarray().T
    inside, outside = sums / sizes[classes], (moments.all_sums[:, None] - sums) / (sizes.sum() - sizes[classes])
    direction = (inside - outside) * np.square(scales[:-1])
    # The floor keeps the guess small where the two means nearly coincide.
    weights = 2 * direction / np.maximum((direction * (inside - outside)).sum(axis=0), 1e-3)
    return np.vstack([weights, -1 - (weights * outside).sum(axis=0)])


class _Violators(NamedTuple):
    """The documents inside the margin of some class. No other adds to the loss or to its derivatives."""

    vectors: sparse.csr_array
    residuals: np.ndarray  # documents × classes: the score less the target of ±1, or 0 outside the margin

    @staticmethod
    def of(part: Examples, classes: np.ndarray, weights: np.ndarray) -> "_Violators":
        targets = np.where(part.labels[:, None] == classes, 1.0, -1.0)
        residuals = part.vectors @ weights[:-1] + weights[-1] - targets
        residuals[residuals * targets > 0] = 0
        rows = np.flatnonzero(residuals.any(axis=1))
        return _Violators(part.vectors[rows], residuals[rows])

    def loss_and_gradient(self) -> tuple[float, np.ndarray]:
        return float(np.square(self.residuals).sum()), self._onto_weights(2 * self.residuals)

    def hessian_times(self, step: np.ndarray) -> np.ndarray:
        return self._onto_weights(2 * (self.residuals != 0) * (self.vectors @ step[:-1] + step[-1]))

    def _onto_weights(self, per_document: np.ndarray) -> np.ndarray:
        return np.vstack([self.vectors.T @ per_document, per_document.sum(axis=0)])


class _Problem:
    """The objective of some classes as a function of weights / scales, where the penalty is ‖point‖² / 2."""

    def __init__(self, parts: Parts[Examples], classes: np.ndarray, scales: np.ndarray) -> None:
        self.parts, self.classes, self.scales = parts, classes, scales
        self.cache = ExitStack()
        self.point = np.full(scales.size, np.nan)
        self.converged = False

    def solve(self, start: np.ndarray) -> np.ndarray:
        from scipy.optimize import minimize  # slow to import, and prediction does not need it

        point = (start / self.scales).ravel()
        options = {"xtol": 1e-12, "maxiter": MAX_STEPS}  # the callback decides when to stop
        with self.cache:
            result = minimize(
                self._objective,
                point,
                method="Newton-CG",
                jac=True,
                hessp=self._hessian_times,
                callback=self._stop_if_converged,
                options=options,
            )
        return self._weights(result.x)

    def _weights(self, point: np.ndarray) -> np.ndarray:
        return point.reshape(self.scales.shape) * self.scales

    def _violators_at(self, point: np.ndarray) -> Parts[_Violators]:
        if not np.array_equal(point, self.point):
            self.cache.close()
            self.point, classes, weights = point.copy(), self.classes, self._weights(point)
            found = self.parts.map(lambda part: _Violators.of(part, classes, weights))
            self.violators = self.cache.enter_context(found.cached())
        return self.violators

    def _objective(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        pieces = self._violators_at(point).map(_Violators.loss_and_gradient)
        loss, slopes = pieces.reduce(lambda one, other: (one[0] + other[0], one[1] + other[1]))
        value, gradient = loss + point @ point / 2, (slopes * self.scales).ravel() + point
        # The penalty alone has curvature 1, so the minimum is at most ‖gradient‖² / 2 lower.
        self.converged = gradient @ gradient / 2 <= TOLERANCE * value
        return value, gradient

    def _hessian_times(self, point: np.ndarray, direction: np.ndarray) -> np.ndarray:
        step = self._weights(direction)
        product = self._violators_at(point).map(lambda part: part.hessian_times(step)).reduce(np.add)
        return (product * self.scales).ravel() + direction

    def _stop_if_converged(self, _point: np.ndarray) -> None:
        if self.converged:
            raise StopIteration
