"""Try settings on one split of a corpus. `compare` and the automatic choice are both made of these."""

import functools
import operator
import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from textcat_spark.classifiers.base import Classifier
from textcat_spark.classifiers.naive_bayes import NaiveBayes
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.arrays import positions
from textcat_spark.core.examples import TrainingSet
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.counts.census import Census
from textcat_spark.evaluation.metrics import Confusion, confusion_of
from textcat_spark.learning.learner import Learner, weigh
from textcat_spark.learning.model import Model, Query, Scored
from textcat_spark.selection.scores import SCORES, Score
from textcat_spark.selection.vocabulary import Vocabulary
from textcat_spark.settings import FitSettings, ReductionSettings, ThresholdSettings
from textcat_spark.text.block import Block


@dataclass(frozen=True)
class Trial:
    method: str
    top_k: int
    reduced: bool
    classifier: type[Classifier]
    settings: FitSettings


@dataclass(frozen=True)
class Outcome:
    terms: int
    confusion: Confusion
    fit_seconds: float
    predict_seconds: float


@dataclass(frozen=True)
class Ground:
    """What all of an experiment's trials have in common."""

    thresholds: ThresholdSettings
    reduction: ReductionSettings
    largest_k: int
    scores: dict[str, Score]
    frequent_terms: int | None = None
    fixed_terms: pa.StringArray | None = None


class Fold(ExitStack):
    """Consecutive trials share every step that they agree on, so give them in order of method and size."""

    def __init__(self, training: Parts[Block], testing: Parts[Block], ground: Ground) -> None:
        super().__init__()
        SCORES.update(ground.scores)  # an executor has not run the user's own `register_score`
        self._testing, self._ground = testing, ground
        self._learner = Learner(training, training.map(Census.of).reduce(operator.add), ground.thresholds, self)
        if ground.frequent_terms:
            self._learner.selector.keep_most_frequent(ground.frequent_terms)
        self.ranking = functools.cache(self._ranking)
        self._vocabulary = functools.cache(self._new_vocabulary)
        self._counts = functools.lru_cache(1)(lambda *key: self._learner.counts(self._vocabulary(*key)))
        self._weighted = functools.lru_cache(1)(self._new_weighted)
        self._queries: tuple[Weights | None, list[Query]] = None, []
        # The caches refer to this object, so their matrices would otherwise wait for the garbage collector.
        self.callback(self._weighted.cache_clear)
        self.callback(self._counts.cache_clear)

    @classmethod
    def in_memory(cls, training: Block, testing: Block, ground: Ground) -> Self:
        return cls(LocalParts([training.compact()]), LocalParts([testing.compact()]), ground)

    def _ranking(self, method: str) -> Vocabulary:
        selector, terms = self._learner.selector, self._ground.fixed_terms
        if terms is not None:
            return selector.look_up(terms, np.zeros(len(terms)))
        return selector.choose(method, self._ground.largest_k)

    def _new_vocabulary(self, method: str, top_k: int, reduced: bool) -> Vocabulary:
        selected = self.ranking(method).head(top_k)
        return self._learner.reduce(selected, self._ground.reduction)[0] if reduced and len(selected) else selected

    def _new_weighted(self, key: tuple[str, int, bool], weighting: FitSettings) -> tuple[Weights, TrainingSet]:
        return weigh(self._counts(*key), self._vocabulary(*key), weighting)

    def fit(self, trial: Trial) -> tuple[Model, float]:
        """The model, and the seconds that its classifier took to learn."""
        key = trial.method, trial.top_k, trial.reduced
        weighting = FitSettings(weighting=trial.settings.weighting, idf_offset=trial.settings.idf_offset)
        weights, data = self._weighted(key, weighting)
        started = time.perf_counter()
        if data.n_terms:
            classifier = trial.classifier.fit(data, trial.settings)
        else:  # every document will get the prior's answer
            classifier = NaiveBayes(np.zeros((0, data.n_classes)), np.zeros(data.n_classes))
        seconds = time.perf_counter() - started
        return Model(self._learner.classes, self._vocabulary(*key).terms, weights, classifier), seconds

    def run(self, trial: Trial) -> Outcome:
        model, fit_seconds = self.fit(trial)
        started = time.perf_counter()
        confusion = model.score_all(self._testing).map(confusion_of).reduce(operator.add)
        return Outcome(len(model.terms), confusion, fit_seconds, time.perf_counter() - started)

    def validate(self, trial: Trial) -> list[tuple[Confusion, np.ndarray, np.ndarray]]:
        """Also the scores and true classes that calibration needs. For a fold in memory."""

        model, _ = self.fit(trial)
        if self._queries[0] is not model.weights:  # most trials change only the classifier's settings
            self._queries = model.weights, self._testing.flat_map(model.queries).collect()
        pieces = []
        for documents, vectors in self._queries[1]:
            scored = Scored(model, documents, vectors, model.classifier.scores(vectors))
            truth, has_terms = positions(documents["label"], model.classes.labels), scored.known_terms > 0
            pieces.append((confusion_of(scored), scored.scores[has_terms], truth[has_terms]))
        return pieces
