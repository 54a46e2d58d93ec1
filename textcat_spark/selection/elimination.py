"""Recursive elimination: fit a linear model, drop the terms that it needs least, and fit again.

A count score judges each term alone, so it keeps terms that say the same thing. This judges them together.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.arrays import unit_rows, with_values
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.svm import Svm, fit_svm, in_lanes, single_precision
from textcat_spark.settings import FitSettings

COST = 0.15  # lower than suits a classifier: a closer fit would lean on rare terms
KEPT, KEPT_OF_FEW = 0.7, 0.85  # of the terms, in each round
FEW = 3000  # terms: from here on rounds are cheap, and each term matters more
_TOLERANCE = 0.1
_LAST_ROUND = 10  # terms


@dataclass(frozen=True)
class Ranking:
    terms: np.ndarray  # column numbers, best first
    scores: np.ndarray  # the rounds that each took part in, and a fraction that grows with its last saliency


def eliminate(counts: TrainingSet) -> Ranking:
    """Rank all the columns of raw counts that fit in one task. Ties go to the earlier column."""
    return counts.iterate(lambda held: _eliminate(Examples.stack(held.parts.collect())))


def _eliminate(examples: Examples) -> Ranking:
    frequencies = np.bincount(examples.vectors.indices, minlength=examples.vectors.shape[1])
    vectors = Weights.fit(frequencies, len(examples), FitSettings(weighting="tfidf"))(examples.vectors)
    left, scores, model = np.arange(vectors.shape[1]), np.zeros(vectors.shape[1]), None
    while len(left):
        vectors = single_precision(unit_rows(vectors))
        model = fit_svm(vectors, examples.members, COST, _TOLERANCE, model)
        needed = saliency(model, vectors)
        scores[left] = np.floor(scores[left]) + 1 + needed / (1 + needed)
        share = KEPT if len(left) >= FEW else KEPT_OF_FEW if len(left) > _LAST_ROUND else 0
        kept = np.sort(np.argsort(-needed, kind="stable")[: int(share * len(left))])
        left, vectors = left[kept], vectors[:, kept]
    order = np.argsort(-scores, kind="stable")
    return Ranking(order, scores[order])


def saliency(model: Svm, vectors: sparse.csr_array) -> np.ndarray:
    """Without a term, class c's objective rises by about half of w² · (1 + 2C · Σ x²), summing inside c's margin.

    The weights alone would favour rare terms. A root sum of squares favours a term that one class needs badly.
    """
    squares, total = with_values(vectors, np.square(vectors.data)).T, np.zeros(vectors.shape[1])
    for classes in in_lanes(np.arange(len(model.intercepts))):
        inside = np.sign(model.duals[:, classes].toarray())
        total += np.square(np.square(model.weights[:, classes]) * (1 + 2 * COST * (squares @ inside))).sum(axis=1)
    return np.sqrt(total)
