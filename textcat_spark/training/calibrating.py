"""From validation documents' scores to probabilities, and to the thresholds on those."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from textcat_spark.classifiers.base import Classifier
from textcat_spark.classifiers.calibration import Calibration
from textcat_spark.classifiers.label_calibration import LabelCalibration
from textcat_spark.core.arrays import positions
from textcat_spark.core.labels import first_class, membership
from textcat_spark.counts.terms import Classes
from textcat_spark.model.model import Model, Scored
from textcat_spark.model.thresholds import Thresholds
from textcat_spark.selection.vocabulary import Vocabulary
from textcat_spark.settings import FitSettings
from textcat_spark.text.block import Block
from textcat_spark.training.learner import Learner
from textcat_spark.training.splits import held_back

VALIDATED_SCORES = 20_000_000  # documents × classes
_HELD_BACK_SHARE, _HELD_BACK_DOCUMENTS, _HELD_BACK_ENTRIES = 0.2, 20_000, 3_000_000


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration | LabelCalibration = field(default_factory=Calibration)
    thresholds: Thresholds | None = None

    def apply(self, model: Model) -> Model:
        return replace(model, calibration=self.calibration, thresholds=self.thresholds)


def calibrate(validated: Sequence[Scored], classes: Classes, at_least_one: bool, precision: float | None) -> Calibrated:
    """For a model of `classes`. The models that scored the documents may have lacked some."""
    judged = validated if classes.multi_label else (each.take(np.flatnonzero(each.known_terms)) for each in validated)
    pieces = [_among_all_classes(piece, classes) for piece in judged if len(piece.scores)]
    truths = [(piece.scores, membership(piece.labels, classes.labels)) for piece in pieces]
    calibration: Calibration | LabelCalibration
    if classes.multi_label:
        calibration = LabelCalibration.fit(truths, classes.sizes / classes.documents, at_least_one)
    else:
        calibration = Calibration.fit([(scores, first_class(truth)) for scores, truth in truths])
    if not precision:
        return Calibrated(calibration)
    calibrated = (replace(piece, model=Calibrated(calibration).apply(piece.model)) for piece in pieces)
    answers = [(each.winners, each.confidence, each.right) for each in calibrated]
    winners, confidence, right = map(np.concatenate, zip(*answers, strict=True)) if answers else np.empty((3, 0))
    return Calibrated(calibration, Thresholds.fit(winners, confidence, right, classes.labels.to_pylist(), precision))


def calibrate_on_held_back(
    learner: Learner,
    vocabulary: Vocabulary,
    kind: type[Classifier],
    settings: FitSettings,
    at_least_one: bool,
    precision: float | None = None,
) -> Calibrated:
    """By a fit to all but a few of the learner's documents.

    Where scores meet a threshold their scale matters, and a fit to a small sample has another scale.
    """
    classes, (weights, data) = learner.classes, learner.weighted(vocabulary, settings)
    documents = min(_HELD_BACK_DOCUMENTS, VALIDATED_SCORES / len(classes))
    share = min(_HELD_BACK_SHARE, documents / classes.documents, _HELD_BACK_ENTRIES / max(data.n_entries, 1))
    few = learner.blocks.map(lambda block: block.where(held_back(block.chosen_hashes, share)).labels_only()).collect()
    corpus = Block.merge(few)
    rest = replace(
        data,
        parts=data.parts.map(lambda part: part.take(np.flatnonzero(~held_back(part.hashes, share)))),
        class_sizes=classes.sizes - corpus.members(classes.labels).sum(axis=0),
        total=classes.documents - len(corpus),
    )
    if not rest.total:
        return calibrate([], classes, at_least_one, precision)
    model = learner.fit_to(weights, rest, vocabulary, kind, settings)
    return calibrate(list(model.score(corpus)), classes, at_least_one, precision)


def _among_all_classes(scored: Scored, classes: Classes) -> Scored:
    own, scores = scored.model.classes, scored.scores
    if len(own) < len(classes):  # a class that the fold lacks comes last
        scores = np.column_stack([scores, np.nextafter(scores.min(axis=1), -np.inf)])
        scores = scores[:, positions(classes.labels, own.labels)]
    return replace(scored, model=replace(scored.model, classes=classes), scores=scores)
