"""Which text settings a job uses: those given, those of the runs that it builds on, or those that validate best."""

from dataclasses import dataclass, replace
from typing import Any

from textcat_spark.corpus import read_text
from textcat_spark.errors import UserError
from textcat_spark.pipeline.sources import Sources
from textcat_spark.runs.model_files import read_recipe
from textcat_spark.runs.run import Run
from textcat_spark.settings import TextSettings, TrainSettings, flag
from textcat_spark.text.recipe import Recipe
from textcat_spark.training.ngrams import ngrams_help
from textcat_spark.training.tuning import Space


@dataclass(frozen=True)
class TextChoice:
    recipe: Recipe
    settings: dict[str, Any]  # as the user would give them
    tried_ngrams: bool = False


def given_text(settings: TextSettings) -> TextChoice:
    recipe = Recipe.from_settings(settings, read_text)
    return TextChoice(recipe, {"ngrams": recipe.ngrams})


def common_text(runs: list[Run]) -> TextChoice:
    recipe = read_recipe(runs[0])
    for run in runs[1:]:
        for name in recipe.differences(read_recipe(run)):
            raise UserError(
                f"{runs[0].folder} and {run.folder} were made with different {flag(name)}"
                f" ({_value(runs[0], name)} and {_value(run, name)}). Count again with the same."
            )
    return TextChoice(recipe, {name: runs[0].manifest["settings"][name] for name in TextSettings.model_fields})


def inherit_text(given: TextChoice, settings: TextSettings, runs: list[Run]) -> TextChoice:
    """The runs' text settings if there are any runs, provided that nothing given contradicts them."""
    text = common_text(runs) if runs else given
    for name in text.recipe.differences(given.recipe):
        if name in settings.model_fields_set:
            raise UserError(
                f"{runs[0].folder} was made with a different {flag(name)} ({_value(runs[0], name)})."
                f" Leave {flag(name)} out to use that, or count again."
            )
    return text


def try_ngrams(text: TextChoice, sources: Sources, settings: TrainSettings) -> TextChoice:
    """Only on raw text, and where the user left both them and some other setting open."""
    is_fixed = settings.ngrams is not None or settings.vocabulary or settings.min_score is not None
    if is_fixed or sources.all_runs or not sources.corpus or not Space(settings, 2).open_settings:
        return text
    helps = ngrams_help(sources.corpus.documents, text.recipe, settings, 0 if sources.test else settings.test_fraction)
    return text if helps is None else TextChoice(replace(text.recipe, ngrams=helps), {"ngrams": helps}, True)


def _value(run: Run, name: str) -> str:
    value = run.manifest["settings"][name]
    return {True: "on", False: "off", None: "none"}.get(value, value)
