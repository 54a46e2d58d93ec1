"""Which text settings a job uses: those given, those of the runs that it builds on, or those that validate best."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from textcat_spark.errors import DamagedRun, UserError
from textcat_spark.pipeline.sources import Sources
from textcat_spark.runs.history import Note, in_order, siblings
from textcat_spark.runs.model_files import recipe_of
from textcat_spark.runs.run import Run
from textcat_spark.settings import TextSettings, TrainSettings, flag
from textcat_spark.storage.decoding import read_text
from textcat_spark.storage.locations import Location
from textcat_spark.text.block import prepare
from textcat_spark.text.recipe import Recipe
from textcat_spark.training.ngrams import LARGE_BYTES, ngrams_help
from textcat_spark.training.space import Space


@dataclass(frozen=True)
class TextChoice:
    recipe: Recipe
    settings: dict[str, Any]  # as the user would give them
    tried_ngrams: bool = False


def given_text(settings: TextSettings) -> TextChoice:
    recipe = Recipe.from_settings(settings, read_text)
    prepare(recipe)  # while Spark starts
    return TextChoice(recipe, {"ngrams": recipe.ngrams})


def common_text(runs: list[Run]) -> TextChoice:
    recipe = recipe_of(runs[0])
    for run in runs[1:]:
        differences = recipe.differences(recipe_of(run))
        both = f"{runs[0].folder} and {run.folder} were made with different"
        if "rules" in differences:
            raise UserError(
                f"{both} rules for terms, by different releases. Give the text in place of a count run; or count it"
                " again beside an older count run, to take its rules; or count all again under a new parent."
            )
        for name in differences:
            values = f"({_value(runs[0], name)} and {_value(run, name)})"
            raise UserError(f"{both} {flag(name)} {values}. Count again with the same.")
    return TextChoice(recipe, _text_settings(runs[0]))


def inherit_text(given: TextChoice, settings: TextSettings, runs: list[Run]) -> TextChoice:
    """The runs' text settings if there are any runs, provided that nothing given contradicts them."""
    if not runs:
        return given
    text = common_text(runs)
    for name in text.recipe.differences(Recipe.from_settings(settings, read_text, text.recipe)):
        raise UserError(
            f"{runs[0].folder} was made with a different {flag(name)} ({_value(runs[0], name)})."
            f" Leave {flag(name)} out to use that, or count again."
        )
    return text


def text_of_siblings(given: TextChoice, settings: TextSettings, output: Location, note: Note) -> TextChoice:
    """What was left unset is as in the newest count run beside `output`, so that a schedule's days can be summed."""
    try:
        beside = [each.run for each, _ in in_order(siblings(output.parent), "count") if each.folder != output]
    except (UserError, OSError):  # a parent that cannot be listed is no parent of days
        return given
    for run in filter(None, beside):
        with suppress(DamagedRun):
            recipe = Recipe.from_settings(settings, read_text, recipe_of(run))
            if taken := recipe.differences(given.recipe):
                names = ", ".join("the rules for terms" if name == "rules" else flag(name) for name in taken)
                note(f"So that the two can be summed, this run takes from {run.folder} what was not given: {names}.")
            own = settings.model_dump(include=settings.model_fields_set & TextSettings.model_fields.keys())
            return TextChoice(recipe, _text_settings(run) | own)
    return given


def try_ngrams(
    text: TextChoice, sources: Sources, settings: TrainSettings, long_bytes: float = LARGE_BYTES
) -> TextChoice:
    """Only on raw text, and where the user left both them and some other setting open."""
    is_fixed = settings.ngrams is not None or settings.vocabulary or settings.min_score is not None
    if is_fixed or sources.all_runs or not sources.corpus or not Space(settings, 2).open_settings:
        return text
    hold_out = 0 if sources.test else settings.test_fraction
    helps = ngrams_help(sources.corpus.documents, text.recipe, settings, hold_out, long_bytes)
    return text if helps is None else TextChoice(replace(text.recipe, ngrams=helps), {"ngrams": helps}, True)


def _text_settings(run: Run) -> dict[str, Any]:
    return {name: run.manifest["settings"][name] for name in TextSettings.model_fields}


def _value(run: Run, name: str) -> str:
    match run.manifest["settings"][name]:
        case bool(switch):
            return "on" if switch else "off"
        case list(items):
            return ",".join(items) or "none"
        case value:
            return value or "none"
