"""Try settings on the folds of a corpus. `compare` and the automatic choice are both made of these."""

import functools
import operator
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from textcat_spark.classifiers.base import Classifier
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.counts.cells import block_cells
from textcat_spark.counts.census import Census
from textcat_spark.counts.terms import STATISTICS, Classes, TermCounts, summed
from textcat_spark.model.model import Model, Query, Scored
from textcat_spark.selection.scores import SCORES, Score
from textcat_spark.selection.vocabulary import Selector, Vocabulary
from textcat_spark.settings import FitSettings, ReductionSettings, ThresholdSettings
from textcat_spark.text.block import Block
from textcat_spark.training.learner import Learner


@dataclass(frozen=True)
class Trial:
    method: str
    top_k: int
    reduced: bool
    classifier: type[Classifier]
    settings: FitSettings
    min_df: int | None = None  # in place of the experiment's, and with no largest size


@dataclass(frozen=True)
class Experiment:
    """What all the trials have in common."""

    thresholds: ThresholdSettings
    reduction: ReductionSettings
    largest_k: int
    scores: dict[str, Score]
    frequent_terms: int | None = None
    fixed_terms: pa.StringArray | None = None


def in_folds(block: Block, numbers: np.ndarray | int) -> Block:
    """The block, with each chosen document's fold as a column."""
    column = np.zeros(len(block.hashes), np.int16)
    column[block.chosen] = numbers
    return replace(block, documents=block.documents.append_column("fold", [column]))


def _folds_of(block: Block) -> np.ndarray:
    return block.column("fold").to_numpy().astype(int)


@dataclass(frozen=True)
class CountedFolds:
    """A corpus is counted once, each fold apart. A fold's training counts are the total less its own."""

    blocks: Parts[Block]
    classes: Classes
    sizes: np.ndarray  # folds × the columns of the classes
    table: Parts[TermCounts]  # each fold's classes count as classes of their own

    @staticmethod
    def of(blocks: Parts[Block], n_folds: int, caches: ExitStack, multi_label: bool = False) -> "CountedFolds":
        """Of blocks from `in_folds`."""
        census = blocks.map(Census.of).reduce(operator.add)
        classes = census.classes(multi_label)
        width = len(classes.columns)

        def columns(block: Block) -> sparse.csr_array:
            own = classes.in_columns(block)
            places = own.indices + (width * _folds_of(block)).repeat(np.diff(own.indptr))
            return sparse.csr_array((own.data, places, own.indptr), shape=(len(block), n_folds * width))

        sizes = blocks.map(lambda block: columns(block).sum(axis=0)).reduce(np.add)
        tables = blocks.map(lambda block: _held(TermCounts(block.terms, block_cells(block, columns(block)))))
        table = caches.enter_context(summed(tables, census.block_terms).cached())
        return CountedFolds(blocks, classes, sizes.reshape(n_folds, -1), table)

    @property
    def documents(self) -> np.ndarray:
        """In each fold."""
        return self.sizes[:, -1] if self.classes.multi_label else self.sizes.sum(axis=1)

    def testing(self, number: int) -> Parts[Block]:
        return self.blocks.map(lambda block: block.where(_folds_of(block) == number))

    def learner(self, number: int, thresholds: ThresholdSettings, caches: ExitStack) -> Learner:
        """For the documents of the other folds."""
        sizes = self.sizes.sum(axis=0) - self.sizes[number]
        present = np.flatnonzero(sizes)
        others = np.arange(len(self.sizes))[:, None] != number
        to_classes = sparse.kron(others, sparse.eye_array(len(sizes), format="csr")[:, present], format="csr")
        to_classes.eliminate_zeros()
        adder = sparse.csr_array(sparse.block_diag([to_classes] * len(STATISTICS), "csr", np.int64))
        adder.indices, adder.indptr = adder.indices.astype(np.int32), adder.indptr.astype(np.int32)
        multi_label, present = self.classes.multi_label, present[present < len(self.classes)]
        table = self.table.map(lambda shard: _held(TermCounts(shard.terms, shard.cells @ adder, multi_label)))
        classes = Classes(self.classes.labels.take(present), sizes[present], int(sizes[-1]) if multi_label else None)
        training = self.blocks.map(lambda block: block.where(_folds_of(block) != number))
        return Learner(training, Selector(caches.enter_context(table.cached()), classes, thresholds))


def _held(table: TermCounts) -> TermCounts:
    """Without the terms that no document holds."""
    return table.take(np.flatnonzero(np.diff(table.cells.indptr)))


class Fold:
    """Consecutive trials share every step that they agree on, so give them by method, and the larger sizes first."""

    def __init__(self, learner: Learner, testing: Parts[Block], experiment: Experiment) -> None:
        self.testing, self._experiment = testing, experiment
        self.learner = functools.cache(lambda min_df: learner.with_min_df(min_df) if min_df else learner)
        self.ranking = functools.cache(self._ranking)
        self._vocabulary = functools.cache(self._new_vocabulary)
        self._queries: tuple[Weights | None, list[Query]] = None, []

    def _ranking(self, method: str, min_df: int | None) -> Vocabulary:
        learner, terms = self.learner(min_df), self._experiment.fixed_terms
        if terms is not None:
            return learner.selector.look_up(terms, np.zeros(len(terms)))
        return learner.choose(method, self.candidates(min_df) if min_df else self._experiment.largest_k)

    def candidates(self, min_df: int | None) -> int:
        terms = self._experiment.fixed_terms
        return sum(self.learner(min_df).selector.candidates.map(len).collect()) if terms is None else len(terms)

    def _new_vocabulary(self, method: str, top_k: int, reduced: bool, min_df: int | None) -> Vocabulary:
        selected = self.ranking(method, min_df).head(top_k)
        if reduced and len(selected):
            return self.learner(min_df).reduce(selected, self._experiment.reduction)[0]
        return selected

    def prepare(self, trial: Trial) -> Vocabulary:
        """Do all that comes before the classifier's fit."""
        vocabulary = self._vocabulary(trial.method, trial.top_k, trial.reduced, trial.min_df)
        self.learner(trial.min_df).weighted(vocabulary, trial.settings)
        return vocabulary

    def fit(self, trial: Trial) -> Model:
        return self.learner(trial.min_df).fit(self.prepare(trial), trial.classifier, trial.settings)

    def validate(self, trial: Trial) -> list[Scored]:
        """The test documents of a fold in memory."""
        model = self.fit(trial)
        if self._queries[0] is not model.weights:  # most trials change only the classifier's settings
            self._queries = model.weights, self.testing.flat_map(model.queries).collect()
        return [Scored(model, *query, model.classifier.scores(query[1])) for query in self._queries[1]]


@contextmanager
def open_fold(counted: CountedFolds, number: int, experiment: Experiment) -> Iterator[Fold]:
    SCORES.update(experiment.scores)  # an executor has not run the user's own `register_score`
    with ExitStack() as caches:
        learner, testing = counted.learner(number, experiment.thresholds, caches), counted.testing(number)
        if experiment.frequent_terms:
            learner.selector.keep_most_frequent(experiment.frequent_terms)
        fold = Fold(learner, testing.map(Block.compact) if isinstance(testing, LocalParts) else testing, experiment)
        yield fold
        vars(fold).clear()  # its caches refer to it, so their matrices would wait for the garbage collector
