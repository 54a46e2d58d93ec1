"""Measure a model on documents whose classes are known, and that it was not trained on."""

from typing import Any

from textcat_spark.core.wording import some
from textcat_spark.counts.copies import Texts, independent_texts, mark_seen
from textcat_spark.engine.rdd import beside
from textcat_spark.errors import UserError
from textcat_spark.model.findings import Findings
from textcat_spark.model.predictions import PredictionColumns, Verdicts
from textcat_spark.pipeline.dataset import Documents
from textcat_spark.pipeline.job import Job
from textcat_spark.pipeline.outputs import write_predictions
from textcat_spark.runs.blocks import read_hashes
from textcat_spark.runs.model_files import Trained
from textcat_spark.settings import VerdictSettings


def training_texts(job: Job, trained: Trained) -> Texts | None:
    """What a stored model was trained on."""
    if not (run := trained.run) or not run.manifest.get("hash_table"):
        job.note(f"{trained.path} does not list its training documents. Any among the test documents flatter it.")
        return None
    return Texts(read_hashes([run]).map(lambda lot: lot[1]), trained.model.classes.documents)


def refuse_other_labelling(trained: Trained, multi_label: bool) -> None:
    if multi_label and not trained.model.classes.multi_label:
        raise UserError(f"{trained.path} gives each document one label. For several, train with --multi-label.")


def measure(
    job: Job, trained: Trained, documents: Documents, settings: VerdictSettings, seen: Texts | None
) -> tuple[Findings, dict[str, Any]]:
    """Write `predictions/`, and return the findings and their figures. `seen` is what may also have trained it."""
    model, blocks, unseen = trained.model, documents.blocks, documents.texts
    if seen:
        blocks, unseen = job.enter_context(mark_seen(blocks, documents.census, unseen, seen))
    size = job.enter_context(beside(lambda _: independent_texts(unseen)))
    columns = PredictionColumns(trained.run_id, Verdicts.of(model, settings), marks_seen=bool(seen))
    top_n = settings.top_n
    labelled = model.score_all(blocks).map(lambda scored: (columns.rows(scored), Findings.labelled(scored, top_n)))
    findings = sum(write_predictions(job.writer, labelled, columns.schema), Findings())

    known, tested = model.classes.as_dict().keys(), findings.outcomes.support
    if unknown := sorted(tested.keys() - known):
        errors = sum(tested[label] for label in unknown)
        counted = "labels" if model.classes.multi_label else "documents"
        job.note(f"The model has no class {some(unknown)}, so {errors:,} test {counted} count as errors.")
    if tested and (unmeasured := sorted(known - tested.keys())):
        job.note(f"These classes have no test document, so no score or gate measures them: {some(unmeasured)}.")
    if model.thresholds and (never := sorted(known - model.thresholds.lowest.keys())):
        job.note(f"Validation did not show --min-precision for these classes, so none is accepted: {some(never)}.")
    if findings.seen.documents:
        job.note(
            f"{findings.seen.documents:,} test documents are also training documents: no score or gate counts them."
        )
    return findings, findings.figures(model, size.result(), top_n)
