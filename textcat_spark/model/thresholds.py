"""Label only when sure: for each class, the probability above which its predictions are precise enough."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

# A weak prior on the intercept and the slope: that the probabilities are right as they stand.
_AS_CALIBRATED, _PULL = np.array([0.0, 1.0]), np.diag([1.0, 4.0])


@dataclass(frozen=True)
class Thresholds:
    precision: float
    lowest: dict[str, float]  # the least probability that is accepted; a class that is not here never is

    @staticmethod
    def fit(
        winners: np.ndarray, confidence: np.ndarray, right: np.ndarray, labels: Sequence[str], precision: float
    ) -> "Thresholds":
        """From each validated prediction's class and probability, and whether it was right."""
        order = np.lexsort((-confidence, winners))
        by_class = np.split(order, np.searchsorted(winners[order], np.arange(1, len(labels))))
        found = (_lowest(confidence[own], right[own], precision) for own in by_class)
        return Thresholds(precision, {label: at for label, at in zip(labels, found, strict=True) if at is not None})


def _lowest(confidence: np.ndarray, right: np.ndarray, precision: float) -> float | None:
    """For one class's predictions, surest first. Both their own precision and a smoothed one must be enough."""
    accepted = np.arange(1, len(right) + 1)
    can_stop = np.diff(confidence, append=-1) != 0  # equal probabilities are accepted together
    fits = can_stop & (right.cumsum() / accepted >= precision) & (accepted >= precision / (1 - precision))
    if fits.any():
        fits &= _smoothed_floor(confidence, right) >= precision
    return min(confidence[fits].tolist(), default=None)


def _smoothed_floor(confidence: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The precision of the first 1, 2, … predictions by a logistic fit of being right, less its standard error.

    It draws on all the class's predictions, so it needs a smaller margin than counting the accepted ones would.
    """
    from scipy.optimize import minimize  # slow to import, and prediction does not need it

    features = np.column_stack([np.ones(len(right)), special.logit(confidence.clip(1e-9, 1 - 1e-9))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, shift = features @ weights, weights - _AS_CALIBRATED
        value = np.logaddexp(0, odds).sum() - odds @ right + shift @ _PULL @ shift / 2
        return value, features.T @ (special.expit(odds) - right) + _PULL @ shift

    chances = special.expit(features @ minimize(loss, _AS_CALIBRATED, jac=True, method="L-BFGS-B").x)
    slopes = features * (chances * (1 - chances))[:, None]
    covariance, sums = np.linalg.inv(features.T @ slopes + _PULL), slopes.cumsum(axis=0)
    errors = np.sqrt((sums @ covariance * sums).sum(axis=1))
    return (chances.cumsum() - errors) / np.arange(1, len(right) + 1)
