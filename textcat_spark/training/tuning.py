"""Choose what the user left unset, and calibrate, by cross-validation on a sample of the training documents.

The sample is bounded, so its folds stay in the driver's memory and no trial pays for a Spark job.
"""

import itertools
import math
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from textcat_spark.classifiers import find_classifier
from textcat_spark.classifiers.calibration import MIN_DOCUMENTS, Calibration
from textcat_spark.core.parts import Parts
from textcat_spark.counts.census import Census
from textcat_spark.counts.terms import Classes
from textcat_spark.model.metrics import Confusion, averages
from textcat_spark.model.thresholds import Thresholds
from textcat_spark.settings import TrainSettings
from textcat_spark.text.block import Block
from textcat_spark.training.folds import Experiment, Fold, Trial, open_fold
from textcat_spark.training.learner import PLAIN_WEIGHTINGS, fit_settings
from textcat_spark.training.splits import sample, stratified_folds

FOLDS = 5
SAMPLE_DOCUMENTS, SAMPLE_ENTRIES = 50_000, 3_000_000
# Folds are run until this many documents have been validated.
VALIDATED_TO_CHOOSE, VALIDATED_TO_CALIBRATE = 10_000, 800
_FOLDS_OF_A_SAMPLE = 2
_WEIGHTS_TRIED = 10_000_000  # terms × classes
_TERMS_TO_REDUCE = 1000

Point = dict[str, Any]


@dataclass(frozen=True)
class Tuning:
    trial: Trial
    chosen: list[str]  # the settings that had several values
    calibration: Calibration = field(default_factory=Calibration)
    quality: float = 0.0
    validated: int = 0
    curves: list[dict[str, Any]] = field(default_factory=list)  # method, top_k, accuracy, macro_f1
    thresholds: Thresholds | None = None


class Space:
    """The values that each setting may take: only its own, where the user gave one."""

    def __init__(self, settings: TrainSettings, n_classes: int, fixed_size: int | None = None) -> None:
        self.settings = settings
        self.classifier = find_classifier(settings.classifier)
        sizes = dict.fromkeys(min(size, _WEIGHTS_TRIED // n_classes) for size in self.classifier.sizes)
        offered = {**self.classifier.choices, "top_k": list(sizes), "method": self.classifier.methods}
        if settings.reduce:
            offered |= {"top_k": [_TERMS_TO_REDUCE], "method": ["ig"]}
        if fixed_size:
            offered |= {"top_k": [fixed_size], "method": ["chi"]}
        if settings.weighting not in (None, "binary") and "nb_type" in offered:
            offered["nb_type"] = [kind for kind in offered["nb_type"] if kind != "bernoulli"]
        if settings.nb_type == "bernoulli" and "nb_type" in offered:
            offered["weighting"] = ["binary"]
        given = {name: [value] for name in offered if (value := getattr(settings, name)) is not None}
        self.values: dict[str, Any] = offered | given

    @property
    def open_settings(self) -> list[str]:
        return [name for name, values in self.values.items() if len(values) > 1]

    @property
    def start(self) -> Point:
        return {name: values[0] for name, values in self.values.items()}

    def steps(self) -> list[list[str]]:
        """The groups of settings that are varied together, in order."""
        model = list(self.classifier.choices)
        return [model, ["method", "top_k"], [name for name in model if name != "weighting"]]

    def around(self, point: Point, names: list[str]) -> Iterator[Point]:
        for values in itertools.product(*(self.values[name] for name in names)):
            yield point | dict(zip(names, values, strict=True))

    def trial(self, point: Point) -> Trial:
        tried = {name: point[name] for name in self.classifier.choices}
        settings = fit_settings(self.classifier, self.settings, **tried)
        return Trial(point["method"], point["top_k"], self.settings.reduce, self.classifier, settings)


def sample_share(census: Census) -> float:
    return min(1.0, SAMPLE_DOCUMENTS / census.documents, SAMPLE_ENTRIES / max(census.entries, 1))


def tune(
    blocks: Parts[Block],
    census: Census,
    space: Space,
    share: float,
    fixed_terms: pa.StringArray | None = None,
    brief: bool = False,
) -> Tuning:
    """A `brief` search takes only the last step, which is enough to compare two ways of reading the same text."""
    precision = space.settings.min_precision
    untried = Tuning(
        space.trial(space.start), space.open_settings, thresholds=Thresholds(precision, {}) if precision else None
    )
    if census.documents < MIN_DOCUMENTS:
        return untried
    settings, seed, classes = space.settings, space.settings.seed, Classes.of(census.class_sizes)
    corpus = Block.merge(blocks.map(lambda block: sample(block, classes, share, seed).labels_only()).collect())
    fold_of = stratified_folds(corpus, FOLDS, seed)
    if fold_of.max() < FOLDS - 1:  # nearly every text is a copy
        return untried
    wanted = VALIDATED_TO_CHOOSE if space.open_settings or settings.min_precision else VALIDATED_TO_CALIBRATE
    # A sample is only a guide to the whole corpus, so its last folds are not worth their time.
    numbers = range(min(FOLDS if share == 1 else _FOLDS_OF_A_SAMPLE, math.ceil(wanted * FOLDS / len(corpus))))
    min_df = max(min(settings.min_df, 2), round(settings.min_df * share))
    thresholds = settings.model_copy(update={"min_df": min_df})
    experiment = Experiment(thresholds, settings, max(space.values["top_k"]), {}, fixed_terms=fixed_terms)
    # The folds fill the cores, and BLAS threads would only spin against them.
    with threadpool_limits(1), ExitStack() as opened, ThreadPoolExecutor(os.cpu_count()) as pool:
        splits = [(corpus.where(fold_of != number), corpus.where(fold_of == number)) for number in numbers]
        folds = pool.map(lambda split: opened.enter_context(open_fold(split[0], split[1], experiment)), splits)
        return _Search(space, classes, list(folds), pool).run(space.steps()[-1 if brief else 0 :])


class _Search:
    """Vary one group of settings at a time, and keep the best."""

    def __init__(self, space: Space, classes: Classes, folds: list[Fold], pool: ThreadPoolExecutor) -> None:
        self.space, self.classes, self.folds, self.pool = space, classes, folds, pool
        self.figures: dict[Trial, dict[str, float]] = {}
        self.best, self.quality, self.validated = space.start, -1.0, 0
        self.scores: list[tuple[np.ndarray, np.ndarray]] = []

    def run(self, steps: list[list[str]]) -> Tuning:
        # Every size that holds all the candidates is the same trial, whatever the method.
        self.candidates = max(self.pool.map(lambda fold: len(fold.ranking(self.best["method"])), self.folds))
        self.whole = self.candidates < max(self.space.values["top_k"])
        curves = []
        for names in steps:
            for point in list(self.space.around(self.best, names)):
                figures = self.measure(point)
                if "top_k" in names:
                    curves.append({"method": point["method"], "top_k": min(point["top_k"], self.candidates)} | figures)
        curves = list({(row["method"], row["top_k"]): row for row in curves}.values())
        scores = [fold for fold in self.scores if len(fold[1])]
        trial, chosen = self.space.trial(self.best), self.space.open_settings
        calibration, precision = Calibration.fit(scores), self.space.settings.min_precision
        thresholds = (
            Thresholds.fit(scores, calibration, self.classes.labels.to_pylist(), precision) if precision else None
        )
        return Tuning(trial, chosen, calibration, self.quality, self.validated, curves, thresholds)

    def measure(self, point: Point) -> dict[str, float]:
        if self.whole and point["top_k"] >= self.candidates:
            point = point | {"method": self.space.start["method"], "top_k": max(self.space.values["top_k"])}
        trial = self.space.trial(point)
        if trial not in self.figures:
            pieces = list(itertools.chain(*self.pool.map(lambda fold: fold.validate(trial, self.classes), self.folds)))
            confusion: Confusion = sum((piece[0] for piece in pieces), Counter())
            figures = averages(confusion)
            self.figures[trial] = {name: figures[name] for name in ("accuracy", "macro_f1")}
            # Macro-F1 has half the say, so that accuracy is not bought by abandoning small classes.
            quality = (figures["accuracy"] + figures["macro_f1"]) / 2
            # Of equals, plain counts win: with idf, a rare term can outweigh one that marks the class.
            if (quality, _is_plain(point)) > (self.quality, _is_plain(self.best)):
                self.best, self.quality, self.validated = point, quality, confusion.total()
                self.scores = [piece[1:] for piece in pieces]
        return self.figures[trial]


def _is_plain(point: Point) -> bool:
    return point["weighting"] in PLAIN_WEIGHTINGS
