"""Open a trained model wherever it lies: in a run, under a parent, in a saved stage, or as `model/` alone."""

import os
from dataclasses import replace

from textcat_spark.core.work import Work
from textcat_spark.runs.history import read_run
from textcat_spark.runs.model_files import DESCRIPTION, Trained, read_model, reader_of_model
from textcat_spark.runs.run import Run
from textcat_spark.storage.locations import locate
from textcat_spark.text.block import prepare

STAGE_FOLDER = "data"  # beside `metadata`, as in Spark's own stages


def open_trained(
    work: Work, path: str | os.PathLike[str], in_memory: bool = False, other_than: str | None = None
) -> Trained:
    """`in_memory` needs no Spark. A parent does not stand for the run whose id is `other_than`."""
    place = locate(path)
    for folder in (place, place / STAGE_FOLDER) if place.is_folder() else ():
        if folder.is_folder() and (folder / DESCRIPTION).exists():
            return _prepared(replace(read_model(reader_of_model(folder), "", in_memory), path=str(folder)))

    def read(run: Run) -> Trained:
        stored = read_model(run.reader, "model", in_memory)
        return replace(stored, run_id=run.run_id, inputs=run.manifest["inputs"], path=run.path, run=run)

    trained = read_run(path, "train", read, work.note, other_than)
    assert trained.run
    if not trained.run.manifest["passed"]:
        work.note(f"{trained.path} did not pass its gates, and is used only because it was named.")
    work.explain_failures_by(trained.run.fault)
    return _prepared(trained)


def _prepared(trained: Trained) -> Trained:
    prepare(trained.recipe)  # while Spark starts
    return trained
