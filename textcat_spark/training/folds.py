"""Try settings on one split of a corpus. `compare` and the automatic choice are both made of these."""

import functools
import operator
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from textcat_spark.classifiers.base import Classifier
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.arrays import positions
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.counts.census import Census
from textcat_spark.counts.terms import Classes
from textcat_spark.model.metrics import Confusion, confusion_of
from textcat_spark.model.model import Query, Scored
from textcat_spark.selection.scores import SCORES, Score
from textcat_spark.selection.vocabulary import Vocabulary
from textcat_spark.settings import FitSettings, ReductionSettings, ThresholdSettings
from textcat_spark.text.block import Block
from textcat_spark.training.learner import Labelled, Learner, count_for_learning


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
class Experiment:
    """What all the trials have in common."""

    thresholds: ThresholdSettings
    reduction: ReductionSettings
    largest_k: int
    scores: dict[str, Score]
    frequent_terms: int | None = None
    fixed_terms: pa.StringArray | None = None


class Fold:
    """Consecutive trials share every step that they agree on, so give them in order of method and size."""

    def __init__(self, learner: Learner, testing: Parts[Block], experiment: Experiment) -> None:
        self._learner, self._testing, self._experiment = learner, testing, experiment
        self.ranking = functools.cache(self._ranking)
        self._vocabulary = functools.cache(self._new_vocabulary)
        self._queries: tuple[Weights | None, list[Query]] = None, []

    def _ranking(self, method: str) -> Vocabulary:
        selector, terms = self._learner.selector, self._experiment.fixed_terms
        if terms is not None:
            return selector.look_up(terms, np.zeros(len(terms)))
        return selector.choose(method, self._experiment.largest_k)

    def _new_vocabulary(self, method: str, top_k: int, reduced: bool) -> Vocabulary:
        selected = self.ranking(method).head(top_k)
        return self._learner.reduce(selected, self._experiment.reduction)[0] if reduced and len(selected) else selected

    def run(self, trial: Trial) -> Outcome:
        vocabulary = self._vocabulary(trial.method, trial.top_k, trial.reduced)
        self._learner.weighted(vocabulary, trial.settings)  # so that only the classifier is timed
        started = time.perf_counter()
        model = self._learner.fit(vocabulary, trial.classifier, trial.settings)
        fitted = time.perf_counter()
        confusion = model.score_all(self._testing).map(confusion_of).reduce(operator.add)
        return Outcome(len(model.terms), confusion, fitted - started, time.perf_counter() - fitted)

    def validate(self, trial: Trial, classes: Classes) -> list[tuple[Confusion, np.ndarray, np.ndarray]]:
        """Also the scores and true classes that calibration needs, among `classes`. For a fold in memory."""
        vocabulary = self._vocabulary(trial.method, trial.top_k, trial.reduced)
        model = self._learner.fit(vocabulary, trial.classifier, trial.settings)
        if self._queries[0] is not model.weights:  # most trials change only the classifier's settings
            self._queries = model.weights, self._testing.flat_map(model.queries).collect()
        pieces = []
        for documents, vectors in self._queries[1]:
            scored = Scored(model, documents, vectors, model.classifier.scores(vectors))
            truth, has_terms = positions(documents["label"], classes.labels), scored.known_terms > 0
            scores = scored.scores[has_terms]
            if len(classes) > len(model.classes):  # a class that the fold lacks comes last
                scores = np.column_stack([scores, np.nextafter(scores.min(axis=1), -np.inf)])
                scores = scores[:, positions(classes.labels, model.classes.labels)]
            pieces.append((confusion_of(scored), scores, truth[has_terms]))
        return pieces


@contextmanager
def open_fold(training: Parts[Block] | Block, testing: Parts[Block] | Block, experiment: Experiment) -> Iterator[Fold]:
    """Over partitions, or given single blocks, in memory."""
    training, testing = (LocalParts([s.compact()]) if isinstance(s, Block) else s for s in (training, testing))
    SCORES.update(experiment.scores)  # an executor has not run the user's own `register_score`
    with ExitStack() as caches:
        documents = Labelled(training, training.map(Census.of).reduce(operator.add))
        learner = count_for_learning(documents, experiment.thresholds, caches)
        if experiment.frequent_terms:
            learner.selector.keep_most_frequent(experiment.frequent_terms)
        fold = Fold(learner, testing, experiment)
        yield fold
        vars(fold).clear()  # its caches refer to it, so their matrices would wait for the garbage collector
