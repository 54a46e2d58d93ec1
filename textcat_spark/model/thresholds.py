"""Label only when sure: for each class, the probability above which its predictions are precise enough."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textcat_spark.classifiers.calibration import Calibration
from textcat_spark.model.significance import wilson_interval

_DOUBT = 0.32  # a margin of one standard error


@dataclass(frozen=True)
class Thresholds:
    precision: float
    lowest: dict[str, float]  # the least probability that is accepted; a class that is not here never is

    @staticmethod
    def fit(
        folds: list[tuple[np.ndarray, np.ndarray]], calibration: Calibration, labels: Sequence[str], precision: float
    ) -> "Thresholds":
        """From each fold's documents × classes scores and true class numbers."""
        if not folds:
            return Thresholds(precision, {})
        pieces = [(scores.argmax(axis=1), calibration(scores).max(axis=1), truth) for scores, truth in folds]
        winners, confidence, truth = map(np.concatenate, zip(*pieces, strict=True))
        order = np.lexsort((-confidence, winners))
        by_class = np.split(order, np.searchsorted(winners[order], np.arange(1, len(labels))))
        found = (_lowest(confidence[own], winners[own] == truth[own], precision) for own in by_class)
        return Thresholds(precision, {label: at for label, at in zip(labels, found, strict=True) if at is not None})


def _lowest(confidence: np.ndarray, right: np.ndarray, precision: float) -> float | None:
    """For one class's predictions, surest first."""
    accepted = np.arange(1, len(right) + 1)
    at_least = wilson_interval(right.cumsum() / accepted, accepted, _DOUBT)[0]
    can_stop = np.diff(confidence, append=-1) != 0  # equal probabilities are accepted together
    return min(confidence[can_stop & (at_least >= precision)].tolist(), default=None)
