"""Open a trained run."""

from textcat_spark.learning.model import Model
from textcat_spark.runs.history import read_run, warn
from textcat_spark.runs.model_files import read_trained
from textcat_spark.runs.run import Run
from textcat_spark.steps.job import Job, Path
from textcat_spark.text.recipe import Recipe


def open_trained(path: Path, job: Job | None = None) -> tuple[Run, Recipe, Model]:
    note = job.note if job else warn
    run, recipe, model = read_run(path, "train", read_trained, note)
    if not run.manifest["passed"]:
        note(f"{run.folder} did not pass its gates, and is used only because it was named.")
    if job:
        job.manifest["model"] = {
            "path": run.path,
            "run_id": run.run_id,
            "predicted": run.manifest["predicted"],
        }
    return run, recipe, model
