"""predict: label new documents with a trained run."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType, StructField

from textcat_spark.config import Config, load_settings
from textcat_spark.core.parts import Parts
from textcat_spark.corpus import EMPTY_TEXT, Corpus, check_rejects
from textcat_spark.counts.census import RecordCounts
from textcat_spark.engine.session import using_spark
from textcat_spark.errors import UserError
from textcat_spark.evaluation.findings import Findings
from textcat_spark.learning.model import Scored
from textcat_spark.learning.predictions import Verdicts
from textcat_spark.runs.files import as_frame
from textcat_spark.runs.run import Run
from textcat_spark.settings import PredictSettings
from textcat_spark.steps.accounting import record_intake, rejected_rows, write_rejected
from textcat_spark.steps.job import Job, Path
from textcat_spark.steps.labelling import Layout, write_predictions
from textcat_spark.steps.sources import Inputs, listed, open_text, segment
from textcat_spark.steps.trained import open_trained
from textcat_spark.text.block import Block


@dataclass(frozen=True)
class _Tally:
    intake: RecordCounts = field(default_factory=RecordCounts)
    findings: Findings = field(default_factory=Findings)

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(self.intake + other.intake, self.findings + other.findings)


def predict(run: Path, data: Inputs, output: Path | None = None, *, config: Config = None, **options: Any) -> DataFrame:
    """A row for every input record. With no `output` nothing is written, and the DataFrame is lazy."""
    settings = load_settings(PredictSettings, config, options)
    if output is not None:
        return write_prediction_run(run, listed(data), output, settings).table("predictions")
    with using_spark(settings):
        _, layout, labelled = _label(None, run, listed(data), settings)
        return as_frame(labelled.map(lambda item: item[0]), layout.schema, layout.kept)


def write_prediction_run(run: Path, inputs: list[Any], output: Path, settings: PredictSettings) -> Run:
    with Job("predict", output, settings, [run, *inputs]) as job:
        with job.stage("predict"):
            corpus, layout, labelled = _label(job, run, inputs, settings)
            # Kept so that the rejected records can be written without reading the input again.
            labelled = job.enter_context(labelled.cached())
            tally = sum(write_predictions(job, labelled.map(lambda item: item[:2]), layout), _Tally())
            check_rejects(tally.intake.read, tally.intake.rejected, settings.max_rejected)
        with job.stage("write"):
            job.manifest |= {"inputs": corpus.inputs, "predicted": tally.findings.shares()}
            record_intake(job, tally.intake, [corpus])
            write_rejected(job, labelled.map(lambda item: item[2]), tally.intake)
        return job.publish()


def _label(
    job: Job | None, run: Path, inputs: list[Any], settings: PredictSettings
) -> tuple[Corpus, Layout, Parts[tuple[pa.Table, _Tally, pa.Table]]]:
    """Predictions, their tally, and the rejected records."""
    trained, recipe, model = open_trained(run, job)
    corpus = open_text(job, inputs, settings, "optional", settings.keep_columns)
    layout = Layout(trained.run_id, Verdicts(settings.top_n, settings.explain))
    kept = [*([StructField("text", StringType())] if corpus.keeps_text else []), *corpus.kept]
    for column in kept:
        if column.name.lower() in layout.schema.names:
            raise UserError(f"--keep-columns cannot carry {column.name}, which predictions already have. Rename it.")
    layout = replace(layout, kept=tuple(kept))

    def finish(scored: Scored) -> tuple[pa.Table, _Tally, pa.Table]:
        readable = np.flatnonzero(scored.documents["reason"].is_null())
        findings = Findings.unlabelled(scored if len(readable) == len(scored.documents) else scored.take(readable))
        return (
            layout.rows(scored),
            _Tally(RecordCounts.of(scored.documents), findings),
            rejected_rows(scored.documents),
        )

    return corpus, layout, model.score_all(segment(corpus, recipe).map(_with_empty_texts)).map(finish)


def _with_empty_texts(block: Block) -> Block:
    """An empty text is of no use for training, but it can be labelled: it gets the prior's answer."""
    reasons = block.documents["reason"].cast(pa.string())
    others = pc.if_else(pc.equal(reasons, EMPTY_TEXT), None, reasons)
    return replace(block, documents=block.documents.drop_columns("reason").append_column("reason", others))
