"""Run a grid of trials over folds, and say which setting is best."""

import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from textcat_spark.classifiers import find_classifier
from textcat_spark.core.examples import example_bytes
from textcat_spark.core.parts import TASK_BYTES, Parts
from textcat_spark.counts.census import Census
from textcat_spark.errors import UserError
from textcat_spark.model.metrics import averages
from textcat_spark.selection.scores import find_score
from textcat_spark.settings import CompareSettings
from textcat_spark.text.block import Block
from textcat_spark.training.folds import Experiment, Fold, Trial, open_fold
from textcat_spark.training.learner import fit_settings
from textcat_spark.training.splits import hashed_folds, stratified_folds

Row = dict[str, Any]
Blocks = Parts[Block]
SETTING = ("method", "top_k", "reduced", "classifier")
FIGURES = ("accuracy", "macro_precision", "macro_recall", "macro_f1")


def run_grid(training: Blocks, testing: Blocks | None, size: Census, settings: CompareSettings) -> list[Row]:
    """A row for each setting and fold. `size` covers both sides."""
    scores = {method: find_score(method) for method in settings.methods}
    experiment = Experiment(settings, settings, max(settings.top_k), scores, settings.frequent_terms)
    run = _side_by_side if example_bytes(size.entries, size.documents) <= TASK_BYTES else _one_by_one
    rows = run(training, testing, experiment, settings)
    return sorted(rows, key=lambda row: (list(scores).index(row["method"]), *(row[key] for key in (*SETTING, "fold"))))


def _side_by_side(training: Blocks, testing: Blocks | None, experiment: Experiment, grid: CompareSettings) -> list[Row]:
    """The corpus fits in a task: each task takes one fold and some of the methods."""
    methods, folds = list(experiment.scores), grid.folds if testing is None else 1
    groups = min(len(methods), math.ceil(4 * training.width / folds))

    def deal(sides: list[tuple[bool, Block]]) -> list[tuple[int, tuple[Block, Block]]]:
        corpus = Block.merge([block for is_test, block in sides if not is_test])
        if folds == 1:
            splits = [(corpus, Block.merge([block for is_test, block in sides if is_test]))]
        else:
            fold_of = stratified_folds(corpus, folds, grid.seed)
            if fold_of.max() < folds - 1:
                raise UserError(f"There are fewer distinct texts than the {folds} folds. Lower --folds.")
            splits = [(corpus.where(fold_of != fold), corpus.where(fold_of == fold)) for fold in range(folds)]
        return [(task, splits[task // groups]) for task in range(folds * groups)]

    def run(task: int, splits: Iterator[tuple[Block, Block]]) -> list[Row]:
        with open_fold(*next(splits), experiment) as fold:
            return list(_rows(fold, task // groups, methods[task % groups :: groups], grid))

    sides = training.map(lambda block: (False, block.labels_only()))
    if testing is not None:
        sides = sides.union(testing.map(lambda block: (True, block.labels_only())))
    return sides.gather(deal).flat_map(iter).shuffle(folds * groups, run).flat_map(iter).collect()


def _one_by_one(training: Blocks, testing: Blocks | None, experiment: Experiment, grid: CompareSettings) -> list[Row]:
    """Each fit runs over all the partitions."""

    def side(fold: int, tested: bool) -> Blocks:
        return training.map(lambda block: block.where((hashed_folds(block, grid.folds, grid.seed) == fold) == tested))

    splits = [(training, testing)] if testing else [(side(n, False), side(n, True)) for n in range(grid.folds)]
    rows: list[Row] = []
    for number, split in enumerate(splits):
        with open_fold(*split, experiment) as fold:
            rows += _rows(fold, number, list(experiment.scores), grid)
    return rows


def _rows(fold: Fold, number: int, methods: list[str], settings: CompareSettings) -> Iterator[Row]:
    reductions = (False, True) if settings.reduce else (False,)
    grid = itertools.product(methods, sorted(set(settings.top_k)), reductions, dict.fromkeys(settings.classifiers))
    for method, top_k, reduced, name in grid:
        classifier = find_classifier(name)
        outcome = fold.run(Trial(method, top_k, reduced, classifier, fit_settings(classifier, settings)))
        figures = averages(outcome.confusion)
        yield (
            dict(zip(SETTING, (method, top_k, reduced, name), strict=True))
            | {"terms": outcome.terms, "fold": number + 1}
            | {key: figures[key] for key in FIGURES}
            | {"fit_seconds": outcome.fit_seconds, "predict_seconds": outcome.predict_seconds}
        )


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
        for key in ("accuracy", "macro_f1"):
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
