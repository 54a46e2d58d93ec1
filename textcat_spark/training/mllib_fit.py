"""The naive Bayes of a model that is kept: fitted by MLlib, and saved in its format too."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from textcat_spark.classifiers.naive_bayes import ClassSums, NaiveBayes, class_sums, equivalent_rows
from textcat_spark.core.arrays import one_hot, positions
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.counts.terms import TermCounts
from textcat_spark.engine.mllib import MLLIB_WEIGHTS, WeightedRows, fit_naive_bayes, naive_bayes_files
from textcat_spark.model.model import Model
from textcat_spark.selection.vocabulary import Vocabulary
from textcat_spark.settings import FitSettings
from textcat_spark.storage.locations import locate
from textcat_spark.training.learner import PLAIN_WEIGHTINGS, Learner


def fit_with_mllib(learner: Learner, vocabulary: Vocabulary, settings: FitSettings, save_at: str | None) -> Model:
    """`save_at` is a URI for MLlib's copy."""
    weights, data = learner.weighted(vocabulary, settings)
    if settings.weighting in PLAIN_WEIGHTINGS and not settings.reweight:  # saves a pass over the documents
        data = _from_table(data, learner, vocabulary.terms, PLAIN_WEIGHTINGS[settings.weighting])
    sums = class_sums(replace(data), settings)  # a copy, so that the learner does not keep its sums
    return Model(learner.classes, vocabulary.terms, weights, fit_sums(sums, settings, save_at))


def fit_sums(sums: ClassSums, settings: FitSettings, save_at: str | None) -> NaiveBayes:
    nb_type, smoothing = settings.nb_type, settings.smoothing
    assert nb_type and smoothing

    def rows() -> WeightedRows:
        for label, size in enumerate(sums.documents.tolist()):
            yield from ((label, *row) for row in equivalent_rows(sums.terms[:, label], size, nb_type))

    if sums.terms.size <= MLLIB_WEIGHTS:
        return NaiveBayes.from_mllib(*fit_naive_bayes(rows, nb_type, smoothing, save_at), settings)
    pi, theta = sums.parameters(settings)
    if save_at:
        for name, content in naive_bayes_files(pi, theta, nb_type, smoothing).items():
            (locate(save_at) / name).write(content)
    return NaiveBayes.from_mllib(pi, theta, settings)


def _from_table(data: TrainingSet, learner: Learner, terms: pa.StringArray, statistic: str) -> TrainingSet:
    """With a row for each class in place of its documents."""
    classes = np.arange(data.n_classes)

    def sums(shard: TermCounts) -> Examples:
        places = positions(shard.terms, terms)
        held = np.flatnonzero(places >= 0)
        vectors = shard.take(held).statistic(statistic).T @ one_hot(places[held], len(terms))
        return Examples(vectors.tocsr(), one_hot(classes, len(classes), bool), classes)

    return replace(data, parts=learner.selector.table.map(sums))
