"""predict: label new documents with a trained run."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType, StructField

from textcat_spark.config import Config, load_settings
from textcat_spark.core.parts import Parts
from textcat_spark.core.work import Work
from textcat_spark.corpus import EMPTY_TEXT, Corpus, TrainedOn, check_rejects, count_blanks, respelled
from textcat_spark.counts.census import RecordCounts
from textcat_spark.engine.session import using_spark
from textcat_spark.errors import UserError
from textcat_spark.model.findings import Findings
from textcat_spark.model.model import Scored
from textcat_spark.model.predictions import PredictionColumns, Verdicts
from textcat_spark.pipeline.job import Job, Path
from textcat_spark.pipeline.labelling import refuse_other_labelling
from textcat_spark.pipeline.manifest import Results
from textcat_spark.pipeline.outputs import rejected_rows, write_predictions, write_rejected
from textcat_spark.pipeline.sources import Inputs, Sources, listed, open_text, segment
from textcat_spark.runs.files import as_frame
from textcat_spark.runs.model_files import Trained
from textcat_spark.runs.run import Run
from textcat_spark.runs.trained import open_trained
from textcat_spark.settings import PredictSettings


@dataclass(frozen=True)
class _Tally:
    records: RecordCounts = field(default_factory=RecordCounts)
    findings: Findings = field(default_factory=Findings)
    blanks: Counter = field(default_factory=Counter)
    accepted: int = 0

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(
            self.records + other.records,
            self.findings + other.findings,
            self.blanks + other.blanks,
            self.accepted + other.accepted,
        )


@dataclass(frozen=True)
class _Labelling:
    trained: Trained
    corpus: Corpus
    schema: pa.Schema
    kept: list[StructField]
    batches: Parts[tuple[pa.Table, _Tally, pa.Table]]  # predictions, their tally, and the rejected records


def predict(run: Path, data: Inputs, output: Path | None = None, *, config: Config = None, **options: Any) -> DataFrame:
    """A row for every input record. With no `output` nothing is written, and the DataFrame is lazy."""
    if output is not None:
        return write_predictions_run(run, data, output, config=config, **options).table("predictions")
    settings = load_settings(PredictSettings, config, options)
    with using_spark(settings), Work() as work:
        lazy = _label(work, run, listed(data), settings)
        return as_frame(lazy.batches.map(lambda batch: batch[0]), lazy.schema, lazy.kept)


def write_predictions_run(run: Path, data: Inputs, output: Path, *, config: Config = None, **options: Any) -> Run:
    settings, inputs = load_settings(PredictSettings, config, options), listed(data)
    with Job("predict", output, settings, [run, *inputs]) as job:
        with job.stage("predict"):
            lazy = _label(job, run, inputs, settings)
            job.adopt(settings, lazy.trained.model.classes.multi_label)
            # Kept so that the rejected records can be written without reading the input again.
            batches = job.enter_context(lazy.batches.cached())
            tally = sum(write_predictions(job.writer, batches.map(lambda b: b[:2]), lazy.schema, lazy.kept), _Tally())
            check_rejects(tally.records.read, tally.records.rejected, settings.max_rejected, tally.blanks)
        with job.stage("write"):
            write_rejected(job.writer, batches.map(lambda batch: batch[2]), tally.records)
        sources, predicted = Sources(lazy.corpus, []), tally.findings.shares()
        if lazy.trained.model.thresholds:
            predicted["accepted"] = tally.accepted
        return job.publish(Results(sources, tally.records, trained=lazy.trained, predicted=predicted))


def _label(work: Work, run: Path, inputs: list[Any], settings: PredictSettings) -> _Labelling:
    trained = open_trained(work, run)
    recipe, model = trained.recipe, trained.model
    refuse_other_labelling(trained, settings.multi_label)
    multi_label = model.classes.multi_label
    settings = settings.for_several_labels() if multi_label else settings
    known = list(model.classes.as_dict())
    remembered = TrainedOn.of(trained.inputs, known)
    corpus = open_text(work, inputs, settings, "optional", settings.keep_columns, remembered)
    kept = [*([StructField("text", StringType())] if corpus.keeps_text else []), *corpus.kept]
    columns = PredictionColumns(trained.run_id, Verdicts.of(model, settings))
    names = [column.name for column in kept]
    for name in filter(lambda name: name.lower() in columns.schema.names, names):
        raise UserError(f"--keep-columns cannot carry {name}, which predictions already have. Rename it.")

    def finish(scored: Scored) -> tuple[pa.Table, _Tally, pa.Table]:
        blanks, documents = count_blanks(scored.documents), _to_label(scored.documents, known, multi_label)
        scored, readable = replace(scored, documents=documents), np.flatnonzero(documents["reason"].is_null())
        findings = Findings.unlabelled(scored if len(readable) == len(documents) else scored.take(readable))
        rows = columns.rows(scored, names)
        accepted = pc.sum(rows["accepted"], min_count=0).as_py() if columns.verdicts.thresholds else 0
        return rows, _Tally(RecordCounts.of(documents), findings, blanks, accepted), rejected_rows(documents)

    return _Labelling(trained, corpus, columns.schema, kept, model.score_all(segment(corpus, recipe)).map(finish))


def _to_label(documents: pa.Table, classes: list[str], multi_label: bool) -> pa.Table:
    """An empty text is of no use for training, but it can be labelled: it gets the prior's answer."""
    reasons, labels = documents["reason"].cast(pa.string()), respelled(documents["label"], classes, multi_label)
    others = pc.if_else(pc.equal(reasons, EMPTY_TEXT), None, reasons)
    return documents.drop_columns(["reason", "label"]).append_column("reason", others).append_column("label", labels)
