"""Count, choose the unset settings, select, reduce and fit. `train` and the `pyspark.ml` stages share these."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from textcat_spark.classifiers.naive_bayes import NaiveBayes
from textcat_spark.core.work import Work
from textcat_spark.engine.rdd import beside
from textcat_spark.errors import UserError
from textcat_spark.model.model import Model
from textcat_spark.selection.methods import check_method
from textcat_spark.selection.roughset import Reduct
from textcat_spark.selection.vocabulary import Selector, Vocabulary
from textcat_spark.settings import SelectionSettings, TrainSettings
from textcat_spark.training.calibrating import calibrate_on_held_back
from textcat_spark.training.learner import Labelled, Learner, count_for_learning
from textcat_spark.training.mllib_fit import fit_with_mllib
from textcat_spark.training.space import Space
from textcat_spark.training.tuning import Tuning, sample_share, tune


@dataclass(frozen=True)
class GivenTerms:
    path: str
    terms: pa.StringArray
    scores: np.ndarray


@dataclass(frozen=True)
class Selection:
    selector: Selector
    vocabulary: Vocabulary
    method: str | None = None
    top_k: int | None = None
    reduct: Reduct | None = None
    before_reduction: Vocabulary | None = None  # the reduct's columns are this one's

    @property
    def settings(self) -> dict[str, Any]:
        """As they were given or chosen."""
        return {"method": self.method, "top_k": self.top_k, "min_df": self.selector.thresholds.min_df}

    @property
    def rows(self) -> pa.Table:
        return self.vocabulary.rows(self.selector.totals.classes)

    @property
    def reduction_rate(self) -> float:
        return 1 - int(np.count_nonzero(self.vocabulary.frequencies)) / self.selector.totals.n_terms


@dataclass(frozen=True)
class Choice:
    """The terms and the settings to fit with."""

    learner: Learner
    selection: Selection
    tuning: Tuning
    min_precision: float | None


def choose_model(work: Work, documents: Labelled, settings: TrainSettings, given: GivenTerms | None = None) -> Choice:
    counting = work.enter_context(beside(partial(count_for_learning, documents, settings)))
    fixed = None
    if given or settings.min_score is not None:  # the other settings are then chosen to suit these terms
        with work.stage("count"):
            selector = counting.result().selector
        with work.stage("select"):
            fixed = _look_up(work, selector, given) if given else select_terms(selector, settings)
    space = Space(settings, len(documents.census.class_sizes), len(fixed.vocabulary) if fixed else None)
    with work.stage("choose settings" if space.open_settings else "calibrate"):
        share = sample_share(documents.census)
        tuning = tune(documents.blocks, documents.census, space, share, given.terms if given else None)
    with work.stage("count"):
        learner = counting.result()
    with work.stage("select"):
        selection = fixed or _select_as_tuned(learner, settings, tuning)
    if space.chooses_size and len(selection.vocabulary) == space.every_term:
        work.note(
            f"To bound the memory that {len(learner.classes):,} classes take, no more than {selection.top_k:,} terms"
            " were tried. A larger --top-k may be more accurate."
        )
    return Choice(learner, reduce_selection(work, learner, selection, settings), tuning, settings.min_precision)


def choose_again(
    work: Work, choice: Choice, documents: Labelled, settings: TrainSettings, given: GivenTerms | None = None
) -> Choice:
    """The same settings on other documents, which are counted, selected from and reduced afresh."""
    with work.stage("count"):
        learner = count_for_learning(documents, settings, work)
    with work.stage("select"):
        if given:
            selection = Selection(learner.selector, learner.selector.look_up(given.terms, given.scores))
        else:
            selection = _select_as_tuned(learner, settings, choice.tuning)
    tuning = choice.tuning
    if learner.classes.multi_label and learner.classes.labels != choice.learner.classes.labels:
        tuning = replace(tuning, calibrated=None)  # it has an offset for each of the former labels
    return Choice(learner, reduce_selection(work, learner, selection, settings), tuning, settings.min_precision)


def _select_as_tuned(learner: Learner, settings: TrainSettings, tuning: Tuning) -> Selection:
    trial = tuning.trial
    learner = learner.with_min_df(trial.min_df) if trial.min_df else learner
    selection = select_terms(learner, settings, trial.method, trial.top_k)
    # A chosen size beyond the number of candidates would only puzzle.
    return replace(selection, top_k=len(selection.vocabulary)) if "top_k" in tuning.chosen else selection


def fit_model(choice: Choice, mllib_uri: str | None = None) -> Model:
    tuning, vocabulary = choice.tuning, choice.selection.vocabulary
    trial, calibrated = tuning.trial, tuning.calibrated
    if calibrated is None:
        fit = choice.learner, vocabulary, trial.classifier, trial.settings
        calibrated = calibrate_on_held_back(*fit, tuning.at_least_one, choice.min_precision)
    if trial.classifier is NaiveBayes and not choice.learner.classes.multi_label:
        model = fit_with_mllib(choice.learner, vocabulary, trial.settings, mllib_uri)
    else:
        model = choice.learner.fit(vocabulary, trial.classifier, trial.settings)
    return calibrated.apply(model)


def select_terms(
    source: Learner | Selector, settings: SelectionSettings, method: str = "chi", top_k: int = 5000
) -> Selection:
    """`method` and `top_k` serve where the settings have none. A bare table serves for scores only."""
    check_method(settings.method)
    selector = source.selector if isinstance(source, Learner) else source
    method, size = settings.method or method, settings.top_k or (top_k if settings.min_score is None else None)
    vocabulary = source.choose(method, size, settings.min_score)
    if not len(vocabulary):
        limits = f"--min-df {settings.min_df}, --max-df {settings.max_df:g}"
        limits += "" if settings.min_score is None else f", --min-score {settings.min_score:g}"
        raise UserError(
            f"None of the corpus's {selector.totals.n_terms:,} terms passes {limits}. Loosen these, or check the text."
        )
    return Selection(selector, vocabulary, method, size)


def reduce_selection(work: Work, learner: Learner, selection: Selection, settings: TrainSettings) -> Selection:
    if not settings.reduce:
        return selection
    with work.stage("reduce"):
        vocabulary, reduct = learner.reduce(selection.vocabulary, settings)
    if not len(vocabulary):
        raise UserError("No selected term tells two classes' documents apart. Raise --top-k, or drop --reduce.")
    return replace(selection, vocabulary=vocabulary, reduct=reduct, before_reduction=selection.vocabulary)


def _look_up(work: Work, selector: Selector, given: GivenTerms) -> Selection:
    vocabulary = selector.look_up(given.terms, given.scores)
    absent = vocabulary.terms.filter(vocabulary.frequencies == 0)
    if len(absent) == len(vocabulary):
        raise UserError(f"No term of {given.path} is in a training document. It should have one word on each line.")
    if len(absent):
        work.note(f"{len(absent):,} terms of --vocabulary are in no training document, such as {absent[0]}.")
    return Selection(selector, vocabulary)
