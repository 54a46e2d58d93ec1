"""For each fold, models that have seen none of its texts, to give a second opinion on its labels.

They learn from a bounded sample, so they are fitted in the driver's memory and the corpus is scored in one pass.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import softmax

from textcat_spark.auditing.documents import without_copies
from textcat_spark.classifiers.base import Classifier
from textcat_spark.classifiers.calibration import Calibration
from textcat_spark.classifiers.linear import Linear
from textcat_spark.classifiers.naive_bayes import NaiveBayes
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.counts.census import Census
from textcat_spark.counts.terms import Classes
from textcat_spark.model.model import Model
from textcat_spark.settings import FitSettings
from textcat_spark.text.block import Block
from textcat_spark.training.learner import Learner, fit_settings
from textcat_spark.training.splits import held_out, sample

HOLD_OUT = 0.2  # as `train` holds out by default. It is the first fold
FOLDS, FOLDS_WHERE_SMALL = 5, 9
SMALL_ENTRIES = 2_000_000  # so few are quick to fit, and each document left out is missed
SAMPLE_DOCUMENTS, SAMPLE_ENTRIES = 200_000, 8_000_000
MIN_EXAMPLES = 3  # a model that had fewer of a class cannot judge its documents
LONG_DOCUMENT_TERMS = 150
MAX_LINEAR_CLASSES = 256  # with more, naive Bayes judges alone: the linear model takes a fit for each class
_MAX_TERMS, _MIN_TERMS, _WEIGHTS = 200_000, 4000, 2_000_000  # the last is terms × classes
_CALIBRATED_PER_FOLD = 2000
_FITS_AT_ONCE = 4  # each has a copy of its documents


@dataclass(frozen=True)
class Judges:
    models: list[list[Model]]  # by fold, then by member of the panel; all have the same classes, terms and weights
    says: np.ndarray  # of the members; they add up to 1
    examples: np.ndarray  # folds × classes: the documents that the fold's models learnt from

    def probabilities(self, fold: int, vectors: sparse.csr_array) -> np.ndarray:
        """A weighted geometric mean."""
        opinions = (model.calibration(model.classifier.scores(vectors)) for model in self.models[fold])
        logs = sum(say * np.log(opinion + 1e-300) for say, opinion in zip(self.says, opinions, strict=True))
        return softmax(logs, axis=1)


def fold_numbers(hashes: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    return np.sum([~held_out(hashes, bound, seed) for bound in np.linspace(HOLD_OUT, 1, n_folds)[:-1]], axis=0)


def sample_share(census: Census) -> float:
    return min(1.0, SAMPLE_DOCUMENTS / census.documents, SAMPLE_ENTRIES / max(census.entries, 1))


def draw_sample(blocks: Parts[Block], census: Census, seed: int) -> Block:
    """Distinct documents: all, unless there are too many. `blocks` should not repeat a text within themselves."""
    classes, share = Classes.of(census.class_sizes), sample_share(census)
    drawn = Block.merge(blocks.map(lambda block: sample(block, classes, share, seed).labels_only()).collect())
    return without_copies(drawn, classes.labels)


def fit_judges(learner: Learner, seed: int) -> Judges | None:
    """None if there is too little to learn from. The terms are chosen by frequency, so no label leaks through them."""
    n_classes = len(learner.classes)
    vocabulary = learner.selector.choose("df", min(max(_WEIGHTS // n_classes, _MIN_TERMS), _MAX_TERMS))
    kinds, tried, says = zip(
        *_panel(n_classes, vocabulary.frequencies.sum() / learner.classes.sizes.sum()), strict=True
    )
    settings = [
        fit_settings(kind, FitSettings(weighting="tfidf"), **own) for kind, own in zip(kinds, tried, strict=True)
    ]
    weights, data = learner.weighted(vocabulary, settings[0])
    [examples] = data.parts.collect()
    n_folds = FOLDS_WHERE_SMALL if examples.vectors.nnz <= SMALL_ENTRIES else FOLDS
    folds = fold_numbers(examples.hashes, n_folds, seed)
    sizes = np.array([np.bincount(examples.labels[folds != fold], minlength=n_classes) for fold in range(n_folds)])
    if not len(vocabulary) or (np.count_nonzero(sizes, axis=1) < 2).any():
        return None

    def fit(fold: int) -> list[Classifier]:
        known = examples.take(np.flatnonzero(folds != fold))
        part = replace(data, parts=LocalParts([known]), class_sizes=sizes[fold], n_entries=known.vectors.nnz)
        return [_halved(kind.fit(part, own)) for kind, own in zip(kinds, settings, strict=True)]

    with ThreadPoolExecutor(min(_FITS_AT_ONCE, os.cpu_count() or 1)) as pool:
        fitted = list(pool.map(fit, range(n_folds)))
    unseen = [examples.take(np.flatnonzero(folds == fold)[:_CALIBRATED_PER_FOLD]) for fold in range(n_folds)]
    calibrations = [
        Calibration.fit(
            [(each.scores(own.vectors), own.labels) for each, own in zip(member, unseen, strict=True) if own]
        )
        for member in zip(*fitted, strict=True)
    ]
    models = [
        [Model(learner.classes, vocabulary.terms, weights, *pair) for pair in zip(own, calibrations, strict=True)]
        for own in fitted
    ]
    return Judges(models, np.divide(says, sum(says)), sizes)


def _panel(n_classes: int, terms_per_document: float) -> list[tuple[type[Classifier], dict[str, float], float]]:
    """Each member with its settings and its say. Wrong labels call for a high penalty, the more so on short texts."""
    linear = Linear, {"regularisation": 3.0 if terms_per_document > LONG_DOCUMENT_TERMS else 10.0}, 2.0
    bayes = NaiveBayes, {"smoothing": 0.03}, 1.0
    return [linear, bayes] if n_classes <= MAX_LINEAR_CLASSES else [bayes]


def _halved(classifier: Classifier) -> Classifier:
    """In single precision, as every task gets every fold's models."""
    return replace(classifier, **{name: array.astype(np.float32) for name, array in classifier.arrays().items()})
