"""Run a grid of trials over folds, and say which setting is best."""

import itertools
import math
import operator
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from textcat_spark.classifiers import find_classifier
from textcat_spark.core.examples import example_bytes
from textcat_spark.core.parts import TASK_BYTES, LocalParts, Parts
from textcat_spark.counts.census import Census
from textcat_spark.errors import UserError
from textcat_spark.model.metrics import Outcomes, averages, is_exact
from textcat_spark.model.model import Scored
from textcat_spark.model.significance import LEVEL, paired_p_value
from textcat_spark.selection.scores import SCORES
from textcat_spark.settings import CompareSettings
from textcat_spark.text.block import Block
from textcat_spark.training.calibrating import calibrate_on_held_back
from textcat_spark.training.folds import CountedFolds, Experiment, Fold, Trial, in_folds, open_fold
from textcat_spark.training.learner import fit_settings
from textcat_spark.training.splits import hashed_folds, sampling_order, stratified_folds

Row = dict[str, Any]
Blocks = Parts[Block]
SETTING = ("method", "top_k", "reduced", "classifier")
FIGURES = ("accuracy", "macro_precision", "macro_recall", "macro_f1", "micro_f1")
PAIRED_DOCUMENTS = 1_000_000  # the most whose answers are compared
_TESTED, _TRAINED = 0, 1  # the folds that --test makes


def run_grid(
    training: Blocks, testing: Blocks | None, size: Census, settings: CompareSettings, at_least_one: bool = True
) -> list[Row]:
    """A row for each setting and fold. `size` covers both sides."""
    methods = list(dict.fromkeys(settings.methods))
    scores = {method: SCORES[method] for method in methods if method in SCORES}
    experiment = Experiment(settings, settings, max(settings.top_k), scores, settings.frequent_terms)
    grid = _Grid(settings, experiment, methods, settings.folds if testing is None else 1, size.documents, at_least_one)
    run = _side_by_side if example_bytes(size.entries, size.documents) <= TASK_BYTES else _one_by_one
    rows = run(training, testing, grid)
    return sorted(rows, key=lambda row: (methods.index(row["method"]), *(row[key] for key in (*SETTING, "fold"))))


class _Grid(NamedTuple):
    settings: CompareSettings
    experiment: Experiment
    methods: list[str]
    folds: int  # that are tested
    documents: int
    at_least_one: bool


def _side_by_side(training: Blocks, testing: Blocks | None, grid: _Grid) -> list[Row]:
    """The corpus fits in a task: each task takes one fold and some of the methods."""
    folds = grid.folds
    groups = min(len(grid.methods), math.ceil(4 * training.width / folds))

    def deal(sides: list[tuple[int, Block]]) -> list[tuple[int, CountedFolds]]:
        corpus = Block.merge([block for side, block in sides if side == _TRAINED])
        if folds == 1:
            tested = Block.merge([block for side, block in sides if side == _TESTED])
            blocks = [in_folds(corpus, _TRAINED), in_folds(tested, _TESTED)]
        else:
            fold_of = stratified_folds(corpus, folds, grid.settings.seed)
            if fold_of.max() < folds - 1:
                raise UserError(f"There are fewer distinct texts than the {folds} folds. Lower --folds.")
            blocks = [in_folds(corpus, fold_of)]
        counted = CountedFolds.of(LocalParts(blocks), max(folds, 2), ExitStack(), grid.settings.multi_label)
        return [(task, counted) for task in range(folds * groups)]

    def run(task: int, counted: Iterator[CountedFolds]) -> list[Row]:
        return list(_rows(next(counted), task // groups, grid._replace(methods=grid.methods[task % groups :: groups])))

    sides = training.map(lambda block: (_TRAINED, block.labels_only()))
    if testing is not None:
        sides = sides.union(testing.map(lambda block: (_TESTED, block.labels_only())))
    return sides.gather(deal).flat_map(iter).shuffle(folds * groups, run).flat_map(iter).collect()


def _one_by_one(training: Blocks, testing: Blocks | None, grid: _Grid) -> list[Row]:
    """Each fit runs over all the partitions."""
    if testing is None:
        blocks = training.map(lambda block: in_folds(block, hashed_folds(block, grid.folds, grid.settings.seed)))
    else:
        blocks = training.map(lambda block: in_folds(block, _TRAINED))
        blocks = blocks.union(testing.map(lambda block: in_folds(block, _TESTED)))
    with ExitStack() as caches:
        counted = CountedFolds.of(blocks, max(grid.folds, 2), caches, grid.settings.multi_label)
        return [row for number in range(grid.folds) for row in _rows(counted, number, grid)]


def _rows(counted: CountedFolds, number: int, grid: _Grid) -> Iterator[Row]:
    settings, share = grid.settings, PAIRED_DOCUMENTS / max(grid.documents, 1)
    sizes, reductions = sorted(set(settings.top_k), reverse=True), (False, True) if settings.reduce else (False,)
    with open_fold(counted, number, grid.experiment) as fold:
        for setting in itertools.product(grid.methods, sizes, reductions, dict.fromkeys(settings.classifiers)):
            method, top_k, reduced, name = setting
            classifier = find_classifier(name)
            trial = Trial(method, top_k, reduced, classifier, fit_settings(classifier, settings))
            yield (
                dict(zip(SETTING, setting, strict=True))
                | {"fold": number + 1}
                | _measure(fold, trial, share, grid.at_least_one)
            )


def _measure(fold: Fold, trial: Trial, share: float, at_least_one: bool) -> Row:
    """`right` has a bit for each distinct text in `share` of the fold, in an order that all trials have in common."""
    vocabulary = fold.prepare(trial)  # so that only the classifier is timed
    started = time.perf_counter()
    model = fold.fit(trial)
    if model.classes.multi_label:
        fit = fold.learner(trial.min_df), vocabulary, trial.classifier, trial.settings
        model = calibrate_on_held_back(*fit, at_least_one).apply(model)
    fitted = time.perf_counter()
    testing = fold.testing.map(
        lambda block: replace(block, documents=block.documents.append_column("hash", [block.hashes]))
    )
    answers = model.score_all(testing).map(lambda scored: _Answers.of(scored, share)).reduce(_Answers.merge)
    seconds = {"fit_seconds": fitted - started, "predict_seconds": time.perf_counter() - fitted}
    figures, right = averages(answers.outcomes), np.isin(np.unique(answers.texts), answers.wrong, invert=True)
    return {"terms": len(model.terms), "right": np.packbits(right)} | {key: figures[key] for key in FIGURES} | seconds


class _Answers(NamedTuple):
    outcomes: Outcomes
    texts: np.ndarray  # the hashes of a sample
    wrong: np.ndarray  # and of its mistakes

    @staticmethod
    def of(scored: Scored, share: float) -> "_Answers":
        hashes = scored.documents["hash"].to_numpy()
        sampled = sampling_order(hashes, 0) < share
        return _Answers(Outcomes.of(scored), hashes[sampled], hashes[sampled & ~is_exact(scored)])

    def merge(self, other: "_Answers") -> "_Answers":
        texts, wrong = np.append(self.texts, other.texts), np.append(self.wrong, other.wrong)
        return _Answers(self.outcomes + other.outcomes, texts, wrong)


def summarise(rows: list[Row], tested: int) -> list[Row]:
    """Each setting's means and standard deviations. `tested` is the number of documents in all test parts.

    `best` has the highest macro-F1. `smallest` has the fewest terms among those within one standard error of it.
    """
    summary = []
    for setting, group in itertools.groupby(rows, operator.itemgetter(*SETTING)):
        folds = list(group)
        row: Row = dict(zip(SETTING, setting, strict=True)) | {"folds": len(folds)}
        for key in ("terms", *FIGURES, "fit_seconds", "predict_seconds"):
            row[key] = float(np.mean([fold[key] for fold in folds]))
        for key in ("accuracy", "macro_f1", "micro_f1"):
            row[f"{key}_spread"] = float(np.std([fold[key] for fold in folds], ddof=1)) if len(folds) > 1 else None
        summary.append(row)
    best = max(summary, key=lambda row: (row["macro_f1"], -row["terms"]))
    if best["folds"] > 1:
        noise = best["macro_f1_spread"] / math.sqrt(best["folds"])
    else:
        noise = math.sqrt(best["macro_f1"] * (1 - best["macro_f1"]) / tested)
    as_good = (row for row in summary if row["macro_f1"] >= best["macro_f1"] - noise)
    smallest = min(as_good, key=lambda row: (row["terms"], -row["macro_f1"]))
    return [row | {"best": row is best, "smallest": row is smallest} for row in summary]


def against_the_best(summary: list[Row], rows: list[Row]) -> list[Row]:
    """`summary`, with McNemar's test of each setting. Many are tested, so `worse` follows Holm's correction."""
    settings = itertools.groupby(rows, operator.itemgetter(*SETTING))
    answers = [np.concatenate([fold["right"] for fold in folds]) for _, folds in settings]
    best = next(right for row, right in zip(summary, answers, strict=True) if row["best"])
    tested = []
    for row, right in zip(summary, answers, strict=True):
        wins, losses = (int(np.unpackbits(bits).sum()) for bits in (right & ~best, best & ~right))
        p_value = None if row["best"] else paired_p_value(wins, losses)
        tested.append(row | {"wins": wins, "losses": losses, "p_value": p_value, "worse": False})
    others = sorted((row for row in tested if not row["best"]), key=operator.itemgetter("p_value"))
    for place, row in enumerate(others):
        if row["p_value"] >= LEVEL / (len(others) - place):
            break
        row["worse"] = row["losses"] > row["wins"]
    return tested
