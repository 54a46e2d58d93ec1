"""Write report.html, with what it needs beyond a command's results."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from textcat_spark.pipeline.manifest import Manifest, Results
from textcat_spark.report import Report
from textcat_spark.report.command import command_line
from textcat_spark.report.terms import MAIN_SCORES
from textcat_spark.runs.files import Reader, StoredFile, Writer, file_sizes, read_large_table
from textcat_spark.runs.model_files import recipe_of
from textcat_spark.settings import Settings


def write_report(writer: Writer, manifest: Manifest, settings: Settings, results: Results) -> None:
    measured, trained = results.evaluation, results.model_run
    assert measured is not None
    recipe = recipe_of(trained) if trained else results.text.recipe if results.text else None
    command = command_line(manifest, settings)
    report = Report(manifest, measured.metrics, measured.vocabulary, measured.mistakes, recipe, command)
    if terms := list(report.shown_terms()):
        reader = trained.reader if trained else Reader(writer.folder, file_sizes(writer.folder), writer.checksums)
        report = replace(report, term_figures=_term_figures(reader, pa.array(terms, pa.string())))
    writer.write("report.html", report.render())


def _term_figures(reader: Reader, terms: pa.StringArray) -> dict[str, dict[str, Any]]:
    """Each term's documents and main scores, from a training run's `scores/`."""

    def look_up(_: StoredFile, table: pq.ParquetFile) -> Iterator[dict[str, Any]]:
        for rows in table.iter_batches(1 << 18, columns=["term", "df", *MAIN_SCORES], use_threads=False):
            yield from rows.filter(pc.is_in(rows["term"], terms)).to_pylist()

    if not any(path.startswith("scores/") for path in reader.sizes):
        return {}
    return {row["term"]: row for row in read_large_table(reader.files("scores"), look_up).collect()}
