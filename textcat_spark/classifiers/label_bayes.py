"""Naive Bayes for each label against the other documents.

Few of a document's terms bear on any one of its labels, and the noise of the others would drown them. So a term's
log-ratio counts in proportion to its correlation with the label, which is the root of χ² over the tokens.
"""

import numpy as np

from textcat_spark.core.arrays import ratio
from textcat_spark.core.examples import TrainingSet
from textcat_spark.core.svm import in_lanes


def label_weights(data: TrainingSet, smoothing: float, is_bernoulli: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Terms × labels in single precision, and the intercepts. Documents score about ½ with a label, and −½ without."""
    sums, sizes = data.class_sums, data.class_sizes
    weights, (others, leads) = np.empty((data.n_terms, data.n_classes), np.float32), np.empty((2, data.n_classes))
    whole = sums[:, -1].astype(np.float32)
    for labels in in_lanes(np.arange(data.n_classes)):  # a few at a time stay in the processor's cache
        inside, size = sums[:, labels[0] : labels[-1] + 1].T.astype(np.float32, order="C"), sizes[labels, None]
        outside, rest = np.maximum(whole - inside, 0), data.n_documents - size
        if is_bernoulli:
            ratios = _log_odds(inside, size, smoothing) - _log_odds(outside, rest, smoothing)
        else:
            ratios = _log_shares(inside, smoothing) - _log_shares(outside, smoothing)
        own = ratios * _correlation(inside, whole)
        mean_inside, mean_outside = (
            side * ratio(1, n).astype(np.float32) for side, n in ((inside, size), (outside, rest))
        )
        weights[:, labels[0] : labels[-1] + 1] = own.T
        others[labels] = np.vecdot(own, mean_outside)
        leads[labels] = np.abs(own * (mean_inside - mean_outside)).sum(axis=1)
    # Each label is scaled halfway to a lead of 1, since a small lead also means that the label is hard to tell.
    scales = ratio(1, np.sqrt(leads * np.average(leads, weights=sizes + 1e-9)))
    weights *= scales.astype(np.float32)
    return weights, np.where(sizes == data.n_documents, 0.5, -others * scales - 0.5)


def _log_shares(sums: np.ndarray, smoothing: float) -> np.ndarray:
    smoothed = sums + np.float32(smoothing)
    return np.log(smoothed / smoothed.sum(axis=1, keepdims=True))


def _log_odds(holders: np.ndarray, documents: np.ndarray, smoothing: float) -> np.ndarray:
    return np.log((holders + smoothing) / (np.maximum(documents - holders, 0) + smoothing))


def _correlation(inside: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """|φ| between a token's being this term, and its being in a document with the label."""
    total = whole.sum(dtype=float)
    of_term, of_label = ratio(whole, total), ratio(inside.sum(axis=1, keepdims=True, dtype=float), total)
    per_term, per_label = (ratio(1, np.sqrt(np.maximum(p * (1 - p), 0))) for p in (of_term, of_label))
    excess = np.abs(inside - whole * of_label.astype(np.float32))
    return excess * ratio(per_term, total).astype(np.float32) * per_label.astype(np.float32)
