"""With several labels: each label's own probability, and which labels a document gets."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from textcat_spark.classifiers.calibration import MIN_DOCUMENTS

_UNFITTED = np.array([4.0, 0, 0, 0, 0])  # of the score, its curve, the gap, the label's frequency, and 1
_PULL = 0.05  # towards those
_OWN_SPREAD = 0.3  # of the labels' own offsets, before any document is seen
_CANDIDATES = 16  # a fit sees each document's best labels only, and at least twice as many as any has


@dataclass(frozen=True)
class LabelCalibration:
    """A label's log-odds are linear in its score, in a curve that tempers extreme scores, and in its gap to the
    document's best score. Its offset follows from its frequency, and from its own validation documents."""

    slopes: list[float]
    offsets: list[float]
    threshold: float  # the probability that gave the best micro-F1
    at_least_one: bool  # whether a document gets its best label even below that

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        log_odds = np.tile(self.offsets, (len(scores), 1))
        for slope, feature in zip(self.slopes, _features(scores, scores), strict=True):
            log_odds += slope * feature
        return expit(log_odds, out=log_odds)

    def choose(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and labels, by row and then the most probable first."""
        given = probabilities >= self.threshold
        given[np.arange(len(given)), probabilities.argmax(axis=1)] |= self.at_least_one
        rows, labels = np.divmod(np.flatnonzero(given), given.shape[1])
        order = np.lexsort((-probabilities[rows, labels], rows))
        return rows[order], labels[order]

    @staticmethod
    def unfitted(n_labels: int, at_least_one: bool = True) -> "LabelCalibration":
        return LabelCalibration(_UNFITTED[:3].tolist(), [0.0] * n_labels, 0.5, at_least_one)

    @staticmethod
    def fit(
        pieces: list[tuple[np.ndarray, sparse.csr_array]], shares: np.ndarray, at_least_one: bool
    ) -> "LabelCalibration":
        """From validation documents × labels, as scores and as truth. `shares` is of the training documents."""
        if sum(len(scores) for scores, _ in pieces) < MIN_DOCUMENTS:
            return LabelCalibration.unfitted(len(shares), at_least_one)
        truth = sparse.vstack([truth for _, truth in pieces], format="csr")
        width = min(len(shares), max(_CANDIDATES, 2 * int(np.quantile(np.diff(truth.indptr), 0.99))))
        labels, *scored = map(np.concatenate, zip(*(_candidates(own, width) for own, _ in pieces), strict=True))
        right = truth[np.arange(len(labels)).repeat(width), labels.ravel()]
        rates = logit(shares.clip(1e-9, 1 - 0.5 / len(labels)))
        rates -= rates @ shares / shares.sum()
        features = np.stack([*scored, rates[labels], np.ones(labels.shape)]).reshape(len(_UNFITTED), -1)
        weights, own = _regression(features, labels.ravel(), right, len(shares))
        probabilities = expit(weights @ features + own[labels.ravel()]).reshape(labels.shape)
        threshold = _best_threshold(probabilities, right.reshape(labels.shape), truth.nnz, at_least_one)
        offsets = own + weights[3] * rates + weights[4]
        return LabelCalibration(weights[:3].tolist(), offsets.tolist(), threshold, at_least_one)


def _features(some: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
    return [some, some / (1 + np.abs(some)), scores.max(axis=1, keepdims=True) - some]


def _candidates(scores: np.ndarray, width: int) -> list[np.ndarray]:
    labels = np.argpartition(scores, -width, axis=1)[:, -width:]
    return [labels, *_features(np.take_along_axis(scores, labels, axis=1), scores)]


def _regression(features: np.ndarray, labels: np.ndarray, right: np.ndarray, n_labels: int) -> list[np.ndarray]:
    """Logistic, by Newton's method. No two offsets meet in a row, so they are eliminated from each step's system."""

    def by_label(values: np.ndarray) -> np.ndarray:
        return np.bincount(labels, values, n_labels)

    def loss(weights: np.ndarray, own: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, shift = weights @ features + own[labels], weights - _UNFITTED
        penalty = _PULL * shift @ shift + own @ own / _OWN_SPREAD**2
        return np.logaddexp(0, log_odds).sum() - log_odds @ right + penalty / 2, expit(log_odds)

    weights, own = np.zeros(len(_UNFITTED)), np.zeros(n_labels)
    value, chances = loss(weights, own)
    for _ in range(50):
        errors, curvatures = chances - right, chances * (1 - chances)
        slope, own_slope = features @ errors + _PULL * (weights - _UNFITTED), by_label(errors) + own / _OWN_SPREAD**2
        curved, own_curvature = features * curvatures, by_label(curvatures) + _OWN_SPREAD**-2
        shared = np.array([by_label(row) for row in curved])
        system = curved @ features.T + _PULL * np.eye(len(weights)) - shared / own_curvature @ shared.T
        step = np.linalg.solve(system, slope - shared @ (own_slope / own_curvature))
        own_step = (own_slope - step @ shared) / own_curvature
        if step @ slope + own_step @ own_slope < 1e-4:
            break
        while (tried := loss(weights - step, own - own_step))[0] > value:
            step, own_step = step / 2, own_step / 2
        weights, own, (value, chances) = weights - step, own - own_step, tried
    return [weights, own]


def _best_threshold(probabilities: np.ndarray, right: np.ndarray, n_true: int, at_least_one: bool) -> float:
    """Midway between the last probability that is taken and the next. Of equally good ones, the nearest to ½."""
    sure = np.zeros(right.shape, bool)
    sure[np.arange(len(sure)), probabilities.argmax(axis=1)] = at_least_one
    order = np.argsort(-probabilities[~sure], kind="stable")
    bounds = np.concatenate([[1], probabilities[~sure][order], [0]])
    hits = right[sure].sum() + np.append(0, right[~sure][order].cumsum())
    f1 = np.where(np.diff(bounds) < 0, 2 * hits / np.maximum(n_true + sure.sum() + np.arange(len(hits)), 1), -1)
    thresholds = ((bounds[:-1] + bounds[1:]) / 2)[f1 == f1.max()]
    return float(thresholds[np.abs(thresholds - 0.5).argmin()])
