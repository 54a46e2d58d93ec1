"""Choose what the user left unset, and calibrate, by cross-validation on a sample of the training documents.

The sample is bounded, so its folds stay in the driver's memory and no trial pays for a Spark job.
"""

import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from textcat_spark.classifiers.calibration import MIN_DOCUMENTS
from textcat_spark.core.labels import joined, listed
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.counts.census import Census
from textcat_spark.model.model import Scored
from textcat_spark.selection.methods import RANKINGS
from textcat_spark.settings import TrainSettings
from textcat_spark.text.block import Block
from textcat_spark.training.calibrating import VALIDATED_SCORES, Calibrated, calibrate
from textcat_spark.training.folds import CountedFolds, Experiment, Fold, Trial, in_folds, open_fold
from textcat_spark.training.search import NEARLY_ALL, Result, Search, side_by_side
from textcat_spark.training.space import Space
from textcat_spark.training.splits import sample, stratified_folds

FOLDS = 5
SAMPLE_DOCUMENTS, SAMPLE_ENTRIES = 50_000, 3_000_000
_FEWEST_DOCUMENTS, _MOST_ENTRIES = 8_000, 12_000_000  # long documents get more entries, up to this many
LARGE_ENTRIES = 30_000_000
# Folds are run until this many documents have been validated.
VALIDATED_TO_CHOOSE, VALIDATED_TO_CALIBRATE = 10_000, 800
_FOLDS_OF_A_SAMPLE = 2
MANY_CLASSES = 150
_WEIGHTS_OF_EVERY_TERM = 10_000_000  # the most with which --min-df 1 is tried


@dataclass(frozen=True)
class Tuning:
    trial: Trial
    chosen: list[str]  # the settings that had several values
    calibrated: Calibrated | None  # None where that is left to the fit
    at_least_one: bool  # whether every document is to get a label
    validated: int = 0
    curves: list[dict[str, Any]] = field(default_factory=list)  # method, top_k, accuracy, macro_f1


def sample_share(census: Census) -> float:
    entries, documents = max(census.entries, 1), census.documents
    for_long_documents = min(_FEWEST_DOCUMENTS / documents, _MOST_ENTRIES / entries)
    return min(1.0, SAMPLE_DOCUMENTS / documents, max(SAMPLE_ENTRIES / entries, for_long_documents))


def tune(
    blocks: Parts[Block], census: Census, space: Space, share: float, fixed_terms: pa.StringArray | None = None
) -> Tuning:
    classes, precision = census.classes(space.settings.multi_label), space.settings.min_precision
    space, at_least_one = _affordable(space, len(classes), share), not census.unlabelled
    chosen, trial, curves, scored = space.open_settings, space.trial(space.start), {}, []
    with _sampled(blocks, census, space, share, fixed_terms) as validation:
        if validation and chosen:
            best = validation.search(space)
            curves = {(row["method"], row["top_k"]): row for row in (result.row for result in best.curve)}
            trial = space.trial(best.point)
        if classes.multi_label and share < 1:
            validated = best.documents if curves else 0
            return Tuning(trial, chosen, None, at_least_one, validated, list(curves.values()))
        if validation:
            wanted = VALIDATED_TO_CHOOSE if chosen or classes.multi_label else VALIDATED_TO_CALIBRATE
            scored = validation.score(trial, None if precision else wanted)
    calibrated, validated = calibrate(scored, classes, at_least_one, precision), sum(len(x.scores) for x in scored)
    return Tuning(trial, chosen, calibrated, at_least_one, validated, list(curves.values()))


def best_in_brief(corpus: Block, space: Space, share: float) -> Result | None:
    """What a few trials reach, or None where nothing can be validated."""
    census = Census.of(corpus)
    space = _affordable(space, len(census.class_sizes), share).brief()
    with _sampled(LocalParts([corpus]), census, space, share) as validation:
        return validation.search(space) if validation else None


def _affordable(space: Space, n_classes: int, share: float) -> Space:
    if share < 1 or n_classes > MANY_CLASSES:  # a term that one sampled document holds is in more of the corpus
        space = space.narrowed(min_df=space.values["min_df"][:1])
    if n_classes > MANY_CLASSES:  # each of their passes takes documents × classes
        space = space.narrowed(reweight=[0], method=[name for name in space.values["method"] if name not in RANKINGS])
    return space


class _Validation:
    """The folds of a sample. Each is opened when it is first needed."""

    def __init__(
        self,
        corpus: Block,
        experiment: Experiment,
        settings: TrainSettings,
        share: float,
        is_large: bool,
        caches: ExitStack,
    ) -> None:
        self._corpus, self._experiment, self._settings, self._share = corpus, experiment, settings, share
        self._is_large, self._caches = is_large, caches
        self._pool = caches.enter_context(ThreadPoolExecutor(os.cpu_count()))
        census = Census.of(corpus)
        self._classes, self._at_least_one = census.classes(settings.multi_label), not census.unlabelled
        fold_of = stratified_folds(corpus, FOLDS, settings.seed)
        self.has_every_fold = fold_of.max(initial=0) == FOLDS - 1  # else nearly every text is a copy
        self._most_documents = VALIDATED_SCORES // max(len(self._classes), 1)
        # With many classes the first fold alone has too many scores, so its other documents train.
        fold_of[np.flatnonzero(fold_of == 0)[self._most_documents :]] = 1
        self._counted = CountedFolds.of(LocalParts([in_folds(corpus, fold_of)]), FOLDS, caches, settings.multi_label)
        # A fold must leave some label to learn.
        self.has_every_fold &= bool((self._counted.sizes[:, : len(self._classes)].sum(axis=1) > 0).sum() > 1)
        self._folds: list[Fold] = []

    def search(self, space: Space) -> Result:
        if len(self._classes) > MANY_CLASSES:
            space = self._with_settled_model(space)
        if len(self._corpus.terms) > min(3 * max(space.values["top_k"]), _WEIGHTS_OF_EVERY_TERM // len(self._classes)):
            space = space.narrowed(min_df=space.values["min_df"][:1])
        folds = self._folds_for(VALIDATED_TO_CHOOSE)
        return Search(space, folds, self._pool, self._share < 1, self._is_large, self._at_least_one).run()

    def score(self, trial: Trial, documents: int | None) -> list[Scored]:
        folds = side_by_side(self._pool, lambda fold: fold.validate(trial), self._folds_for(documents))
        return [piece for fold in folds for piece in fold]

    def _with_settled_model(self, space: Space) -> Space:
        """A trial's cost grows with the classes, so all but the size is chosen on some of them, of every size."""
        by_size = np.argsort(self._classes.sizes, kind="stable")
        some = by_size[np.linspace(0, len(by_size) - 1, MANY_CLASSES // 2).round().astype(int)]
        members = self._corpus.members(labels := self._classes.labels.take(some))
        corpus = replace(self._corpus, documents=pa.table({"label": joined(listed(members, labels))}))
        corpus = corpus.where(np.diff(members.indptr) > 0).compact()
        size = math.ceil(space.start["top_k"] * len(some) / len(by_size))
        with ExitStack() as caches:
            fewer = _Validation(corpus, self._experiment, self._settings, self._share, self._is_large, caches)
            if not fewer.has_every_fold:
                return space
            point = fewer.search(space.with_size(size)).point
        return space.narrowed(**{name: [value] for name, value in point.items() if name != "top_k"})

    def _folds_for(self, documents: int | None) -> list[Fold]:
        """Enough to validate so many documents, or else as many as memory allows."""
        sizes = self._counted.documents.cumsum()
        count = max(1, int((sizes <= self._most_documents).sum()))
        if documents:  # a sample is only a guide to the whole corpus, so its last folds are not worth their time
            count = min(count, 1 + int((sizes < documents).sum()), FOLDS if self._share == 1 else _FOLDS_OF_A_SAMPLE)
        self._folds += side_by_side(self._pool, self._open, range(len(self._folds), count))
        return self._folds[:count]

    def _open(self, number: int) -> Fold:
        return self._caches.enter_context(open_fold(self._counted, number, self._experiment))


@contextmanager
def _sampled(
    blocks: Parts[Block], census: Census, space: Space, share: float, fixed_terms: pa.StringArray | None = None
) -> Iterator[_Validation | None]:
    if census.documents < MIN_DOCUMENTS:
        yield None
        return
    settings, seed, classes = space.settings, space.settings.seed, census.classes()
    corpus = Block.merge(blocks.map(lambda block: sample(block, classes, share, seed).labels_only()).collect())
    min_df = max(min(settings.min_df, 2), round(settings.min_df * share))
    thresholds = settings.model_copy(update={"min_df": min_df})
    largest = math.ceil(max(space.values["top_k"]) / NEARLY_ALL)
    experiment = Experiment(thresholds, settings, largest, {}, fixed_terms=fixed_terms)
    # The folds fill the cores, and BLAS threads would only spin against them.
    with threadpool_limits(1), ExitStack() as caches:
        validation = _Validation(corpus, experiment, settings, share, census.entries > LARGE_ENTRIES, caches)
        yield validation if validation.has_every_fold else None
