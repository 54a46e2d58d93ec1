"""Write a table in order, however long it is."""

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from textcat_spark.core.parts import Parts
from textcat_spark.engine.rdd import from_frame
from textcat_spark.runs.files import Writer, as_frame

ROWS_FOR_THE_DRIVER = 100_000
Order = list[tuple[str, str]]  # columns, each "ascending" or "descending"


def write_ordered(
    writer: Writer, name: str, tables: Parts[pa.Table], schema: pa.Schema, order: Order, size: int
) -> None:
    """`size` is the number of rows. Spark's sort reads `tables` twice, so they should be cached."""
    if size <= ROWS_FOR_THE_DRIVER:
        return writer.small_table(name, pa.concat_tables([schema.empty_table(), *tables.collect()]).sort_by(order))
    keys = [F.desc(column) if way == "descending" else F.asc(column) for column, way in order]
    writer.large_table(name, from_frame(as_frame(tables, schema, ()).orderBy(*keys)).map(pa.table), schema)


def first_rows(tables: Parts[pa.Table], schema: pa.Schema, order: Order, size: int, one_per: list[str]) -> list[dict]:
    """The first rows, and of those that agree in the columns `one_per`, only one."""

    def first(*pieces: pa.Table) -> pa.Table:
        rows = pa.concat_tables(pieces).sort_by(order)
        places = rows.select(one_per).append_column("place", [np.arange(len(rows))])
        return rows.take(places.group_by(one_per).aggregate([("place", "min")])["place_min"].sort()[:size])

    return tables.fold(schema.empty_table(), first).to_pylist()
