"""Which text settings a job uses: those given, or those of the runs that it builds on."""

from textcat_spark.corpus import read_text
from textcat_spark.errors import UserError
from textcat_spark.runs.model_files import read_recipe
from textcat_spark.runs.run import Run
from textcat_spark.settings import TextSettings, flag
from textcat_spark.steps.job import Job
from textcat_spark.text.recipe import Recipe


def given_recipe(settings: TextSettings) -> Recipe:
    return Recipe.from_settings(settings, read_text)


def common_recipe(runs: list[Run]) -> Recipe:
    recipe = read_recipe(runs[0])
    for run in runs[1:]:
        for name in recipe.differences(read_recipe(run)):
            raise UserError(
                f"{runs[0].folder} and {run.folder} were made with different {flag(name)}"
                f" ({_value(runs[0], name)} and {_value(run, name)}). Count again with the same."
            )
    return recipe


def resolve_recipe(given: Recipe, settings: TextSettings, runs: list[Run]) -> Recipe:
    """The runs' text settings if there are any runs, provided that nothing given contradicts them."""
    recipe = common_recipe(runs) if runs else given
    for name in recipe.differences(given):
        if name in settings.model_fields_set:
            raise UserError(
                f"{runs[0].folder} was made with a different {flag(name)} ({_value(runs[0], name)})."
                f" Leave {flag(name)} out to use that, or count again."
            )
    return recipe


def _value(run: Run, name: str) -> str:
    value = run.manifest["settings"][name]
    return {True: "on", False: "off", None: "none"}.get(value, value)


def record_recipe(job: Job, name: str, recipe: Recipe, runs: list[Run]) -> None:
    job.writer.write(name, recipe.to_json())
    inherited = {name: run.manifest["settings"][name] for run in runs[:1] for name in TextSettings.model_fields}
    job.manifest["settings"] |= inherited | {"ngrams": recipe.ngrams}
