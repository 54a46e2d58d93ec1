"""What thresholds let through: coverage and precision by class, the curve between them, and average precision."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from textcat_spark.core.arrays import ratio
from textcat_spark.model.model import Scored

# Probabilities are counted in bins of equal log-odds, so that tasks can sum them.
_BINS, _LOG_ODDS = 1024, 16
_EDGES = special.expit(np.linspace(-_LOG_ODDS, _LOG_ODDS, _BINS + 1))
_CURVE_POINTS = 20


@dataclass(frozen=True)
class Coverage:
    """Each matrix is classes × (2 · bins): the documents by the bin of their probability, then the right ones."""

    candidates: sparse.csr_array  # every document, under every class
    predicted: sparse.csr_array  # each document under its prediction, if it has a known term
    decisions: np.ndarray  # by class: predicted, accepted, accepted and right

    @staticmethod
    def of(scored: Scored) -> "Coverage":
        n_classes, rows, winners, right = len(scored.model.classes), scored.rows, scored.winners, scored.right
        bins = np.searchsorted(_EDGES[1:-1], scored.probabilities, side="right")
        classes, judged = np.indices(bins.shape)[1], scored.known_terms[rows] > 0
        candidates = _counted(classes.ravel(), bins.ravel(), scored.truth.ravel(), n_classes)
        predicted = _counted(winners[judged], bins[rows, winners][judged], right[judged], n_classes)
        groups = winners, winners[scored.accepted], winners[scored.accepted & right]
        return Coverage(candidates, predicted, np.array([np.bincount(own, minlength=n_classes) for own in groups]))

    def __add__(self, other: "Coverage") -> "Coverage":
        return Coverage(
            self.candidates + other.candidates, self.predicted + other.predicted, self.decisions + other.decisions
        )

    def figures(self, thresholds: dict[str, float | None]) -> dict[str, Any]:
        """`thresholds` is by label, in the order of the classes."""
        per_class = {}
        for number, (label, threshold) in enumerate(thresholds.items()):
            ranked = {"average_precision": _average_precision(self.candidates[[number]].toarray())}
            own = _decided(self.decisions[:, number], self.predicted[[number]].toarray())
            per_class[label] = {"threshold": threshold} | ranked | own
        averages = [own["average_precision"] for own in per_class.values() if own["average_precision"] is not None]
        whole = _decided(self.decisions.sum(axis=1), self.predicted.sum(axis=0))
        return {"average_precision": float(np.mean(averages)) if averages else None, **whole, "per_class": per_class}


def _counted(classes: np.ndarray, bins: np.ndarray, right: np.ndarray, n_classes: int) -> sparse.csr_array:
    places = np.concatenate([classes, classes[right]]), np.concatenate([bins, _BINS + bins[right]])
    return sparse.csr_array((np.ones(len(places[0]), np.int64), places), shape=(n_classes, 2 * _BINS))


def _from_the_top(counts: np.ndarray) -> np.ndarray:
    """The documents in each bin and all above it, and the right ones among them."""
    return counts.reshape(2, _BINS)[:, ::-1].cumsum(axis=1)


def _average_precision(candidates: np.ndarray) -> float | None:
    documents, right = _from_the_top(candidates)
    return float(np.diff(right, prepend=0) @ ratio(right, documents) / right[-1]) if right[-1] else None


def _decided(decisions: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    total, accepted, right = decisions.tolist()
    above, right_above = _from_the_top(predicted)
    wanted = above[-1] * np.arange(1, _CURVE_POINTS + 1) / _CURVE_POINTS
    points = np.unique(np.searchsorted(above, wanted[wanted > 0]))
    curve = {
        "threshold": [float(_EDGES[_BINS - 1 - point]) for point in points],
        "coverage": [float(above[point] / total) for point in points],
        "precision": [float(right_above[point] / above[point]) for point in points],
    }
    shares = {"coverage": accepted / total if total else None, "precision": right / accepted if accepted else None}
    return {"predicted": total, "accepted": accepted, **shares, "curve": curve}
