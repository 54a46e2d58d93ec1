"""From a job's inputs to a vocabulary and a model. `train` and the pyspark.ml stages share it."""

from dataclasses import dataclass, replace
from typing import Any

from textcat_spark.evaluation.tuning import Space, Tuning, ngrams_help, ngrams_may_help, sample_share, tune
from textcat_spark.learning.learner import Learner
from textcat_spark.learning.model import Model
from textcat_spark.selection.vocabulary import Vocabulary
from textcat_spark.settings import TrainSettings
from textcat_spark.steps.fitting import Reduction, fit, reduce
from textcat_spark.steps.given_terms import GivenTerms
from textcat_spark.steps.job import Work
from textcat_spark.steps.recipes import given_recipe, resolve_recipe
from textcat_spark.steps.selecting import choose, selection_defaults
from textcat_spark.steps.splitting import Splitter
from textcat_spark.storage.locations import Location


@dataclass(frozen=True)
class Fitted:
    model: Model
    learner: Learner
    vocabulary: Vocabulary
    reduction: Reduction | None


class Training:
    def __init__(
        self, job: Work, settings: TrainSettings, inputs: list[Any], test_inputs: list[Any], uses_mllib: bool = False
    ) -> None:
        self.job, self.settings = job, settings
        with job.stage("read and segment"):
            given = GivenTerms.open(settings.vocabulary) if settings.vocabulary else None
            asked = given_recipe(settings)
            self.splitter = Splitter(job, inputs, test_inputs, settings)
            self.earlier_runs = self.splitter.runs + ([given.run] if given and given.run else [])
            self.recipe = resolve_recipe(asked, settings, self.earlier_runs)
            self.given = given and given.spelt_for(self.recipe)
            self.split = self.splitter.split(self.recipe, settings.test_fraction, settings.report_text)

    def model(self, mllib_folder: Location | None = None) -> Fitted:
        """Choose what is unset, count, select, reduce and fit."""
        learner, vocabulary, tuning = self._choose()
        vocabulary, reduction = self._reduce(learner, vocabulary)
        with self.job.stage("fit"):
            model = fit(learner, vocabulary, tuning, mllib_folder)
        return Fitted(model, learner, vocabulary, reduction)

    def terms(self) -> tuple[Learner, Vocabulary]:
        """Count, select and reduce, where there is no classifier to choose the settings for."""
        learner = self._count()
        vocabulary = self._select(learner, *selection_defaults(self.settings))
        return learner, self._reduce(learner, vocabulary)[0]

    def _reduce(self, learner: Learner, vocabulary: Vocabulary) -> tuple[Vocabulary, Reduction | None]:
        if not self.settings.reduce:
            return vocabulary, None
        with self.job.stage("reduce"):
            reduction = reduce(learner, vocabulary, self.settings)
        return reduction.vocabulary, reduction

    def _choose(self) -> tuple[Learner, Vocabulary, Tuning]:
        settings = self.settings
        # A list or a minimum score fixes the terms, and then the other settings are chosen to suit them.
        if self.given or settings.min_score is not None:
            learner = self._count()
            vocabulary = self._select(learner, settings.method, settings.top_k)
            return learner, vocabulary, self._tune(vocabulary)
        tuning = self._tune(None)
        learner = self._count()
        vocabulary = self._select(learner, tuning.trial.method, tuning.trial.top_k)
        if "top_k" in self.job.manifest["chosen"]:  # a size beyond the number of candidates would only puzzle
            self.job.manifest["chosen"]["top_k"] = self.job.manifest["settings"]["top_k"] = len(vocabulary)
        return learner, vocabulary, tuning

    def _count(self) -> Learner:
        with self.job.stage("count"):
            return Learner(self.split.training.blocks, self.split.training.census, self.settings, self.job)

    def _select(self, learner: Learner, method: str | None, top_k: int | None) -> Vocabulary:
        with self.job.stage("select"):
            if self.given:
                return self.given.vocabulary(self.job, learner.selector)
            assert method
            return choose(learner.selector, method, top_k, self.settings)

    def _tune(self, fixed: Vocabulary | None) -> Tuning:
        settings, census = self.settings, self.split.training.census
        space = Space(settings, len(census.class_sizes), len(fixed) if fixed else None)
        chosen = [name for name, values in space.values.items() if len(values) > 1]
        with self.job.stage("choose settings" if chosen else "calibrate"):
            if chosen and settings.ngrams is None and not (fixed or self.earlier_runs) and ngrams_may_help(census):
                tuning = self._tune_with_and_without_ngrams(space)
                chosen.append("ngrams")
            else:
                terms = self.given.terms if self.given else None
                tuning = tune(self.split.training.blocks, census, space, sample_share(census), terms)
        trial = tuning.trial
        resolved = trial.settings.model_dump() | {"ngrams": self.recipe.ngrams}
        resolved |= {} if fixed else {"method": trial.method, "top_k": trial.top_k}
        self.job.manifest["settings"] |= resolved
        self.job.manifest["chosen"] = {name: resolved[name] for name in chosen}
        self.job.manifest["validation"] = {
            "documents": tuning.validated,
            "curves": tuning.curves if chosen else [],
        }
        return tuning

    def _tune_with_and_without_ngrams(self, space: Space) -> Tuning:
        recipe = replace(self.recipe, ngrams=True)
        split = self.splitter.split(recipe, self.settings.test_fraction, self.settings.report_text)
        share = sample_share(split.training.census)  # the same documents for both
        words, ngrams = (tune(each.training.blocks, each.training.census, space, share) for each in (self.split, split))
        if not ngrams_help(words, ngrams):
            return words
        self.recipe, self.split = recipe, split
        return ngrams
