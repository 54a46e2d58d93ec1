"""Count runs as inputs: finding them, and refusing to sum the same documents twice."""

from textcat_spark.errors import UserError
from textcat_spark.runs.run import Run, is_attempt, refuse_attempt, run_at, runs_under
from textcat_spark.steps.job import Work
from textcat_spark.storage.locations import locate


def count_runs(job: Work, path: str) -> list[Run]:
    """The count run at `path`, or those directly under it. Nothing if it is not a run."""
    folder = locate(path)
    if run := run_at(folder):
        if run.command != "count":
            raise UserError(
                f"{folder} is a {run.command} run, without a whole corpus's counts. Give a run that count wrote."
            )
        return [run]
    refuse_attempt(folder)
    if not any(entry.is_folder and run_at(entry.location) for entry in folder.entries(limit=8)):
        return []
    runs = dict(runs_under(folder, "count"))
    for entry in folder.entries():
        if entry.is_folder and entry.location not in runs and is_attempt(entry.location):
            job.note(f"{entry.location} is incomplete, and was left out.")
    if not runs:
        raise UserError(f"{folder} holds runs, but none that count wrote. Give documents or count runs.")
    return sorted(runs.values(), key=lambda run: run.path)


def check_summable(runs: list[Run]) -> None:
    seen: dict[str, Run] = {}
    for run in runs:
        earlier = seen.setdefault(run.manifest["fingerprint"], run)
        if earlier is not run:
            fault = (
                "is given twice" if earlier.run_id == run.run_id else f"counts the same documents as {earlier.folder}"
            )
            raise UserError(f"The run {run.folder} {fault}, which would double its counts. Give it once.")
