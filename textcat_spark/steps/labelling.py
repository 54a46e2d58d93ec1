"""The pass that `train`, `evaluate` and `predict` share: score documents, and write `predictions/`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.types import StructField

from textcat_spark.core.parts import Parts
from textcat_spark.engine.rdd import TaskTotals
from textcat_spark.evaluation.findings import Findings
from textcat_spark.learning.model import Model, Scored
from textcat_spark.learning.predictions import Verdicts
from textcat_spark.report import Report
from textcat_spark.runs.files import to_json
from textcat_spark.settings import GateSettings
from textcat_spark.steps.job import Job
from textcat_spark.text.block import Block


@dataclass(frozen=True)
class Layout:
    """The columns of `predictions/`."""

    run_id: str
    verdicts: Verdicts = Verdicts()  # noqa: RUF009
    kept: tuple[StructField, ...] = ()

    @property
    def schema(self) -> pa.Schema:
        names = [pa.field(name, pa.string()) for name in ("source", "id", "label")]
        return pa.schema([*names, *self.verdicts.schema, pa.field("run_id", pa.string())])

    def rows(self, scored: Scored) -> pa.Table:
        documents, verdicts = scored.documents, self.verdicts(scored)
        if documents["reason"].null_count < len(documents):  # a record that could not be read has no verdict
            readable = documents["reason"].is_null()
            verdicts = pa.table(
                [pc.if_else(readable, column, None) for column in verdicts.columns], schema=verdicts.schema
            )
        columns = {name: documents[name] for name in documents.column_names} | dict(
            zip(verdicts.column_names, verdicts.columns, strict=True),
            run_id=pa.repeat(self.run_id, len(documents)),
        )
        return pa.table({name: columns[name] for name in (*self.schema.names, *(field.name for field in self.kept))})


def write_predictions(job: Job, labelled: Parts[tuple[pa.Table, Any]], layout: Layout) -> list[Any]:
    """Write the tables, and return each task's sum of what came with them."""
    totals = TaskTotals[Any]()

    def tables(items: Iterator[tuple[pa.Table, Any]]) -> Iterator[pa.Table]:
        total = None
        for table, found in items:
            total = found if total is None else total + found
            yield table
        totals.report(total)

    job.writer.large_table("predictions", labelled.map_partitions(tables), layout.schema, layout.kept)
    return [total for total in totals.collect(labelled.partitions) if total is not None]


def measure(job: Job, model: Model, run_id: str, blocks: Parts[Block], explain: bool) -> Findings:
    """Label documents whose classes are known."""
    layout = Layout(run_id, Verdicts(explain=explain))
    labelled = model.score_all(blocks).map(lambda scored: (layout.rows(scored), Findings.labelled(scored)))
    findings = sum(write_predictions(job, labelled, layout), Findings())
    if unseen := sorted({label for label, _ in findings.confusion} - model.classes.as_dict().keys()):
        errors = sum(size for (label, _), size in findings.confusion.items() if label in unseen)
        job.note(f"The model has no class {', '.join(unseen[:10])}, so {errors:,} test documents count as errors.")
    job.manifest["predicted"] = findings.shares()
    return findings


def write_evaluation(job: Job, findings: Findings, vocabulary: pa.Table, settings: GateSettings) -> None:
    """Last, because the report shows what the manifest has gathered."""
    metrics = findings.metrics() | {"reduction_rate": job.manifest["terms"]["reduction_rate"]}
    _apply_gates(job, metrics, settings)
    job.writer.write("metrics.json", to_json(metrics))
    job.writer.write("report.html", Report(job.manifest, metrics, vocabulary, findings.mistakes).render())


def _apply_gates(job: Job, metrics: dict[str, Any], settings: GateSettings) -> None:
    gates = [
        ("accuracy", "--min-accuracy", settings.min_accuracy),
        ("macro_f1", "--min-macro-f1", settings.min_macro_f1),
    ]
    for name, option, minimum in gates:
        if minimum is not None and (metrics[name] is None or metrics[name] < minimum):
            figure = "could not be measured, for" if metrics[name] is None else f"is {metrics[name]:.4f}, below"
            job.manifest |= {
                "passed": False,
                "failed_gate": f"The gate failed: {name} {figure} {option} {minimum:g}.",
            }
