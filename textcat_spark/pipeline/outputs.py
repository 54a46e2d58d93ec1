"""Write the stages' results as a run's tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql.types import StructField

from textcat_spark.core.parts import Parts
from textcat_spark.counts.census import RecordCounts
from textcat_spark.counts.terms import Classes, TermCounts
from textcat_spark.engine.rdd import TaskTotals
from textcat_spark.report.terms import figures_of
from textcat_spark.runs import schemas
from textcat_spark.runs.files import Writer
from textcat_spark.selection.scores import SCORES
from textcat_spark.training.fit import Selection

_REJECTS_FOR_THE_DRIVER = 10_000


def write_classes(writer: Writer, classes: Classes) -> None:
    writer.small_table("classes", pa.table([classes.labels, classes.sizes], schema=schemas.CLASSES))


def write_counts(writer: Writer, table: Parts[TermCounts], classes: Classes) -> None:
    writer.large_table("counts", table.map(lambda shard: shard.rows(classes)), schemas.COUNTS)
    if classes.multi_label:
        writer.large_table("totals", table.map(TermCounts.total_rows), schemas.TOTALS)


def write_selection(writer: Writer, selection: Selection) -> list[pa.Table]:
    """Returns the vocabulary's main scores, which the tasks set aside as they write."""
    scores, terms, figures = selection.selector.all_scores(), selection.vocabulary.terms, TaskTotals[list[pa.Table]]()

    def passed_on(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        found = []
        for table in tables:
            found.append(figures_of(table, terms))
            yield table
        figures.report(found)

    write_classes(writer, selection.selector.totals.classes)
    writer.large_table("scores", scores.map_partitions(passed_on), schemas.scores_schema(list(SCORES)))
    writer.small_table("vocabulary", selection.rows.cast(schemas.VOCABULARY))
    if (reduct := selection.reduct) and (before := selection.before_reduction):
        steps, is_core = np.arange(1, len(reduct.terms) + 1), np.isin(reduct.terms, reduct.core)
        columns = [steps, before.terms.take(reduct.terms), reduct.pairs, is_core]
        writer.small_table("reduct", pa.table(columns, schema=schemas.REDUCT))
    return [table for task in figures.collect(scores.partitions) for table in task]


def rejected_rows(documents: pa.Table) -> pa.Table:
    return documents.select(schemas.REJECTED.names).filter(documents["reason"].is_valid()).cast(schemas.REJECTED)


def write_rejected(writer: Writer, documents: Parts[pa.Table], records: RecordCounts) -> None:
    rows = documents.map(rejected_rows)
    if records.rejected.total() > _REJECTS_FOR_THE_DRIVER:
        return writer.large_table("rejected", rows, schemas.REJECTED)
    tables = rows.map_partitions(lambda items: filter(len, items)).collect() if records.rejected else []
    writer.small_table("rejected", pa.concat_tables([schemas.REJECTED.empty_table(), *tables]))


def write_predictions(
    writer: Writer, labelled: Parts[tuple[pa.Table, Any]], schema: pa.Schema, kept: Sequence[StructField] = ()
) -> list[Any]:
    """Write the tables, and return each task's sum of what came with them."""
    totals = TaskTotals[Any]()

    def tables(items: Iterator[tuple[pa.Table, Any]]) -> Iterator[pa.Table]:
        total = None
        for table, found in items:
            total = found if total is None else total + found
            yield table
        totals.report(total)

    writer.large_table("predictions", labelled.map_partitions(tables), schema, kept)
    return [total for total in totals.collect(labelled.partitions) if total is not None]
