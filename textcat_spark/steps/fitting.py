"""From a vocabulary to a model: reduce the terms, and fit, with MLlib where the classifier is its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from textcat_spark.classifiers.base import Classifier
from textcat_spark.classifiers.naive_bayes import NaiveBayes, equivalent_rows
from textcat_spark.core.examples import TrainingSet
from textcat_spark.engine.mllib import WeightedRows, fit_naive_bayes
from textcat_spark.errors import UserError
from textcat_spark.evaluation.tuning import Tuning
from textcat_spark.learning.learner import Learner, weigh
from textcat_spark.learning.model import Model
from textcat_spark.runs.schemas import REDUCT
from textcat_spark.selection.vocabulary import Vocabulary
from textcat_spark.settings import FitSettings, ReductionSettings
from textcat_spark.storage.locations import Location


@dataclass(frozen=True)
class Reduction:
    vocabulary: Vocabulary
    rows: pa.Table
    summary: dict[str, Any]


def reduce(learner: Learner, selected: Vocabulary, settings: ReductionSettings) -> Reduction:
    vocabulary, reduct = learner.reduce(selected, settings)
    if not len(vocabulary):
        raise UserError("No selected term tells two classes' documents apart. Raise --top-k, or drop --reduce.")
    steps = np.arange(1, len(vocabulary) + 1)
    columns = [steps, selected.terms.take(reduct.terms), reduct.pairs, np.isin(reduct.terms, reduct.core)]
    summary = {
        "before": len(selected),
        "after": len(vocabulary),
        "rate": 1 - len(vocabulary) / len(selected),
        "discernible_pairs": int(reduct.discernible),
        "core": selected.terms.take(pa.array(reduct.core, pa.int64())).to_pylist(),
    }
    return Reduction(vocabulary, pa.table(columns, schema=REDUCT), summary)


def fit(learner: Learner, vocabulary: Vocabulary, tuning: Tuning, mllib_folder: Location | None) -> Model:
    weights, data = weigh(learner.counts(vocabulary), vocabulary, tuning.trial.settings)
    classifier = fit_classifier(tuning.trial.classifier, data, tuning.trial.settings, mllib_folder)
    return Model(learner.classes, vocabulary.terms, weights, classifier, tuning.calibration)


def fit_classifier(
    kind: type[Classifier], data: TrainingSet, settings: FitSettings, mllib_folder: Location | None
) -> Classifier:
    if kind is not NaiveBayes:
        return kind.fit(data, settings)
    assert settings.nb_type and settings.smoothing
    sums, sizes = data.class_sums, data.class_sizes.tolist()

    def rows() -> WeightedRows:
        for label, size in enumerate(sizes):
            yield from ((label, *row) for row in equivalent_rows(sums[:, label], size, settings.nb_type))

    target = mllib_folder.uri if mllib_folder else None
    return NaiveBayes.from_mllib(*fit_naive_bayes(rows, settings.nb_type, settings.smoothing, target), settings)
