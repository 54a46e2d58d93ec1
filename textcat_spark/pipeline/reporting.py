"""Write report.html, with what it needs beyond a command's results."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from textcat_spark.pipeline.manifest import Manifest, Results
from textcat_spark.report import Report
from textcat_spark.report.command import command_line
from textcat_spark.report.terms import FIGURES, figures_of
from textcat_spark.runs.files import StoredFile, Writer, read_large_table
from textcat_spark.runs.run import Run
from textcat_spark.settings import Settings


def write_report(writer: Writer, manifest: Manifest, settings: Settings, results: Results) -> None:
    measured, trained = results.evaluation, results.trained
    assert measured is not None
    recipe = trained.recipe if trained else results.text.recipe if results.text else None
    command = command_line(manifest, settings)
    report = Report(manifest, measured.metrics, measured.vocabulary, measured.mistakes, recipe, command)
    if terms := pa.array(report.shown_terms(), pa.string()):
        tables = _stored_figures(trained.run, terms) if trained and trained.run else results.term_figures
        figures = {row["term"]: row for table in tables for row in figures_of(table, terms).to_pylist()}
        report = replace(report, term_figures=figures)
    writer.write("report.html", report.render())


def _stored_figures(run: Run, terms: pa.StringArray) -> list[pa.Table]:
    def look_up(_: StoredFile, table: pq.ParquetFile) -> Iterator[pa.Table]:
        yield figures_of(table.read(FIGURES, use_threads=False), terms)

    if not any(path.startswith("scores/") for path in run.manifest["files"]):
        return []
    return read_large_table(run.reader.files("scores"), look_up).collect()
