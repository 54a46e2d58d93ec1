"""With several labels: each label's own probability, and which labels a document gets."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from textcat_spark.classifiers.calibration import MIN_DOCUMENTS

_KNOTS = (0.3, 0.6, 0.85)  # quantiles of the scores of true labels
_UNFITTED_SLOPE = 4.0
_PULL = 0.05  # of the slopes towards that, and of the other weights towards 0
_OWN_SPREAD = 0.3  # of the labels' own offsets, before any document is seen
_CANDIDATES = 16  # a fit sees each document's best labels only, and at least twice as many as any has


@dataclass(frozen=True)
class LabelCalibration:
    """A label's log-odds rise with its score along a broken line, and fall with its gap to the document's best score.

    Its offset follows from its frequency, and from its own validation documents.
    """

    knots: list[float]
    slopes: list[float]  # of each piece of the line, then of the gap
    offsets: list[float]
    threshold: float  # the probability that gave the best micro-F1
    at_least_one: bool  # whether a document gets its best label even below that

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        log_odds = np.tile(self.offsets, (len(scores), 1))
        for slope, feature in zip(self.slopes, _features(scores, scores.max(axis=1), self.knots), strict=True):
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
        return LabelCalibration([], [_UNFITTED_SLOPE, 0.0], [0.0] * n_labels, 0.5, at_least_one)

    @staticmethod
    def fit(
        pieces: list[tuple[np.ndarray, sparse.csr_array]], shares: np.ndarray, at_least_one: bool
    ) -> "LabelCalibration":
        """From validation documents × labels, as scores and as truth. `shares` is of the training documents."""
        if sum(len(scores) for scores, _ in pieces) < MIN_DOCUMENTS:
            return LabelCalibration.unfitted(len(shares), at_least_one)
        truth = sparse.vstack([truth for _, truth in pieces], format="csr")
        width = min(len(shares), max(_CANDIDATES, 2 * int(np.quantile(np.diff(truth.indptr), 0.99))))
        labels, scores = map(np.concatenate, zip(*(_candidates(own, width) for own, _ in pieces), strict=True))
        right = truth[np.arange(len(labels)).repeat(width), labels.ravel()]
        knots = np.quantile(scores.ravel()[right], _KNOTS).tolist() if right.any() else []
        rates = logit(shares.clip(1e-9, 1 - 0.5 / len(labels)))
        rates -= rates @ shares / shares.sum()
        features = [*_features(scores, scores.max(axis=1), knots), rates[labels], np.ones(labels.shape)]
        weights, own, log_odds = _rising_fit(
            np.reshape(features, (len(features), -1)), labels.ravel(), right, len(shares)
        )
        probabilities = expit(log_odds).reshape(labels.shape)
        threshold = _best_threshold(probabilities, right.reshape(labels.shape), truth.nnz, at_least_one)
        offsets = own + weights[-2] * rates + weights[-1]
        return LabelCalibration(knots, weights[:-2].tolist(), offsets.tolist(), threshold, at_least_one)


def _features(scores: np.ndarray, best: np.ndarray, knots: list[float]) -> Iterator[np.ndarray]:
    for low, high in itertools.pairwise([-np.inf, *knots, np.inf]):
        yield scores.clip(low, high) - np.clip(0, low, high)
    yield scores - best[:, None]


def _candidates(scores: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    labels = np.argpartition(scores, -width, axis=1)[:, -width:].copy()
    return labels, np.take_along_axis(scores, labels, axis=1)


def _rising_fit(features: np.ndarray, labels: np.ndarray, right: np.ndarray, n_labels: int) -> list[np.ndarray]:
    """The features' weights, the labels' own offsets, and the log-odds. A higher score never lowers those."""
    centre, is_slope = np.zeros(len(features)), np.arange(len(features)) < len(features) - 2
    centre[:-3], used = _UNFITTED_SLOPE, np.ones(len(features), bool)
    while True:
        weights = np.zeros(len(features))
        weights[used], own = _regression(features[used], centre[used], labels, right, n_labels)
        if not (falling := is_slope & (weights < 0)).any():
            return [weights, own, weights @ features + own[labels]]
        used &= ~falling


def _regression(
    features: np.ndarray, centre: np.ndarray, labels: np.ndarray, right: np.ndarray, n_labels: int
) -> list[np.ndarray]:
    """Logistic, by Newton's method. No two offsets meet in a row, so they are eliminated from each step's system."""

    def by_label(values: np.ndarray) -> np.ndarray:
        return np.bincount(labels, values, n_labels)

    def loss(weights: np.ndarray, own: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, shift = weights @ features + own[labels], weights - centre
        penalty = _PULL * shift @ shift + own @ own / _OWN_SPREAD**2
        return np.logaddexp(0, log_odds).sum() - log_odds @ right + penalty / 2, expit(log_odds)

    weights, own = np.zeros(len(centre)), np.zeros(n_labels)
    value, chances = loss(weights, own)
    for _ in range(50):
        errors, curvatures = chances - right, chances * (1 - chances)
        slope, own_slope = features @ errors + _PULL * (weights - centre), by_label(errors) + own / _OWN_SPREAD**2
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
