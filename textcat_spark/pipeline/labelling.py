"""Use a model: open a trained run, and measure it on documents whose classes are known."""

import os

from textcat_spark.core.work import Work
from textcat_spark.corpus.labels import some
from textcat_spark.model.metrics import Findings
from textcat_spark.model.model import Model
from textcat_spark.model.predictions import PredictionColumns, Verdicts
from textcat_spark.pipeline.job import Job
from textcat_spark.pipeline.outputs import write_predictions
from textcat_spark.runs.history import read_run
from textcat_spark.runs.model_files import read_model, recipe_of
from textcat_spark.runs.run import Run
from textcat_spark.text.block import prepare
from textcat_spark.text.recipe import Recipe
from textcat_spark.training.learner import Labelled


def open_trained(work: Work, path: str | os.PathLike[str]) -> tuple[Run, Recipe, Model]:
    trained = read_run(path, "train", lambda run: (run, recipe_of(run), read_model(run.reader, "model")), work.note)
    if not trained[0].manifest["passed"]:
        work.note(f"{trained[0].folder} did not pass its gates, and is used only because it was named.")
    work.explain_failures_by(trained[0].fault)
    prepare(trained[1])  # while Spark starts
    return trained


def measure(job: Job, model: Model, run_id: str, documents: Labelled, explain: bool) -> Findings:
    """Write `predictions/`, and name the classes that only the model or only the documents have."""
    columns = PredictionColumns(run_id, Verdicts(explain=explain))
    labelled = model.score_all(documents.blocks).map(lambda scored: (columns.rows(scored), Findings.labelled(scored)))
    findings = sum(write_predictions(job.writer, labelled, columns.schema), Findings())
    known, tested = model.classes.as_dict().keys(), documents.census.class_sizes
    if unseen := sorted(tested.keys() - known):
        errors = sum(tested[label] for label in unseen)
        job.note(f"The model has no class {some(unseen)}, so {errors:,} test documents count as errors.")
    if tested and (unmeasured := sorted(known - tested.keys())):
        job.note(f"These classes have no test document, so no score or gate measures them: {some(unmeasured)}.")
    return findings
