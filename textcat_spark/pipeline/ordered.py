"""Write a table in order, however long it is."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.parts import Parts, pieces_of
from textcat_spark.runs.files import Writer

ROWS_AT_ONCE = 50_000  # in the driver, or in a task
_SAMPLED_PER_BUCKET, _MOST_SAMPLED = 20, 100_000
Order = list[tuple[str, str]]  # columns, each "ascending" or "descending"


def write_ordered(
    writer: Writer, name: str, tables: Parts[pa.Table], schema: pa.Schema, order: Order, size: int
) -> None:
    """`size` is the number of rows. `tables` are read twice, so they should be cached.

    Spark's own sort would turn the rows into the JVM's and start more Python workers, at a cost of gigabytes.
    """
    if size <= ROWS_AT_ONCE:
        return writer.small_table(name, pa.concat_tables([schema.empty_table(), *tables.collect()]).sort_by(order))
    keys, step = [column for column, _ in order], max(1, ROWS_AT_ONCE // _SAMPLED_PER_BUCKET, size // _MOST_SAMPLED)
    drawn = tables.map(lambda table: table.select(keys).take(np.arange(0, len(table), step))).collect()
    ranked = pa.concat_tables(drawn).sort_by(order)
    bounds = ranked.take(np.arange(0, len(ranked), max(1, ROWS_AT_ONCE // step))[1:])

    def deal(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        places = pc.sort_indices(pa.concat_tables([table.select(keys), bounds]), order).to_numpy()
        for bucket, rows in enumerate(np.split(places, np.flatnonzero(places >= len(table)))):
            yield from ((bucket, piece) for piece in pieces_of(table, rows[rows < len(table)], len(table)))

    ranges = tables.flat_map(deal).shuffle(len(bounds) + 1, lambda _, pieces: pa.concat_tables(pieces).sort_by(order))
    writer.large_table(name, ranges, schema)


def first_rows(tables: Parts[pa.Table], schema: pa.Schema, order: Order, size: int, one_per: list[str]) -> list[dict]:
    """The first rows, and of those that agree in the columns `one_per`, only one."""

    def first(*pieces: pa.Table) -> pa.Table:
        rows = pa.concat_tables(pieces).sort_by(order)
        places = rows.select(one_per).append_column("place", [np.arange(len(rows))])
        return rows.take(places.group_by(one_per).aggregate([("place", "min")])["place_min"].sort()[:size])

    return tables.fold(schema.empty_table(), first).to_pylist()
