"""train: count, score, select, fit, and evaluate on documents that played no part in any of it."""

from typing import Any

from textcat_spark.classifiers import find_classifier
from textcat_spark.config import Config
from textcat_spark.errors import UserError
from textcat_spark.evaluation.findings import Findings
from textcat_spark.learning.model import Model
from textcat_spark.runs.model_files import write_model
from textcat_spark.runs.run import Run
from textcat_spark.selection.scores import find_score
from textcat_spark.settings import TrainSettings
from textcat_spark.steps.accounting import write_classes, write_counts
from textcat_spark.steps.job import Job, Path
from textcat_spark.steps.labelling import measure, write_evaluation
from textcat_spark.steps.recipes import record_recipe
from textcat_spark.steps.selecting import write_selection
from textcat_spark.steps.sources import Inputs, listed
from textcat_spark.steps.splitting import with_test
from textcat_spark.steps.training import Training


def train(data: Inputs, output: Path, *, test: Inputs | None = None, config: Config = None, **options: Any) -> Run:
    """Train a classifier. Raises `GateError` if it falls below a gate; the run is kept all the same."""
    inputs = listed(data)
    settings, test_inputs = with_test(TrainSettings, test, config, options)
    find_classifier(settings.classifier)
    find_score(settings.method or "chi")
    if settings.gated and not (test_inputs or settings.test_fraction):
        raise UserError("A gate needs test documents. Pass --test, or a --test-fraction above 0.")
    with Job("train", output, settings, [*inputs, *test_inputs, settings.vocabulary, settings.user_dict]) as job:
        training = Training(job, settings, inputs, test_inputs, uses_mllib=settings.classifier == "nb")
        fitted = training.model(job.writer.folder / "model" / "mllib")
        learner, vocabulary = fitted.learner, fitted.vocabulary
        with job.stage("evaluate"):
            findings = _evaluate(job, training, fitted.model)
        with job.stage("write"):
            write_model(job.writer, "model", fitted.model)
            record_recipe(job, "model/text.json", training.recipe, training.earlier_runs)
            if fitted.reduction:
                job.manifest["reduction"] = fitted.reduction.summary
                job.writer.small_table("reduct", fitted.reduction.rows)
            write_counts(job, learner.selector.table, learner.classes)
            write_selection(job, learner.selector, vocabulary)
            write_classes(job, learner.classes)
            training.splitter.record(job, training.split)
            write_evaluation(job, findings, vocabulary.rows(learner.classes), settings)
        return job.publish()


def _evaluate(job: Job, training: Training, model: Model) -> Findings:
    testing = training.split.testing
    findings = measure(job, model, job.run_id, testing.blocks, training.settings.explain)
    if training.given:
        training.given.note_leak(job, testing)
    if not testing.census.documents:
        # Drift is then judged against the training documents' own classes.
        shares = model.classes.sizes / model.classes.sizes.sum()
        job.manifest["predicted"]["class_shares"] = dict(zip(model.classes.as_dict(), shares.tolist(), strict=True))
        if training.settings.test_fraction:
            job.note("No document fell into the hold-out, so nothing was measured. Add documents, or pass --test.")
    return findings
