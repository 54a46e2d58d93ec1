"""Parquet on a mounted disk, read by the tasks themselves.

Spark's reader turns columns into rows and back before Python sees them, which for short texts costs as much as
segmenting. It is still needed for other file systems, and for types that only it can spell or carry.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from textcat_spark.corpus.columns import Columns
from textcat_spark.corpus.documents import BATCH_BYTES, joined_texts, records, row_ids
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.storage.files import File, reading
from textcat_spark.corpus.storage.listing import Listing
from textcat_spark.corpus.work import Feed, task_count
from textcat_spark.engine.rdd import Batches, spread
from textcat_spark.storage.locations import LocalPath

_MAX_ROWS_PER_BATCH = 2048  # a column of repeated texts is far larger than its footer says


@dataclass(frozen=True)
class _Rows:
    """Part of a row group."""

    file: File
    group: int
    rows_above: int  # in the file's earlier groups
    bytes_per_row: float
    span: range


def read_by_arrow(listing: Listing, columns: Columns, request: Request) -> Feed | None:
    """None unless the files are local and the chosen columns are strings or whole numbers in each."""
    if columns.kept or not isinstance(listing.root, LocalPath):
        return None
    groups: list[_Rows] = []
    for file in listing.files:
        with reading(file), pq.ParquetFile(file.location.path) as opened:
            schema, footer = opened.schema_arrow, opened.metadata
        if not all(name in schema.names and _is_plain(schema.field(name).type) for name in columns.used):
            return None
        groups += _row_groups(file, footer, columns.used)
    if not groups:
        return None
    return Feed(spread(_evenly_shared(groups)).flat_map(iter).flat_map(lambda rows: _read(rows, columns, request)))


def _is_plain(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string()) or pa.types.is_integer(kind)


def _row_groups(file: File, footer: pq.FileMetaData, names: list[str]) -> list[_Rows]:
    used = [number for number in range(footer.num_columns) if footer.schema.column(number).path in names]
    groups, rows_above = [], 0
    for number, group in enumerate(map(footer.row_group, range(footer.num_row_groups))):
        if group.num_rows:
            size = sum(group.column(column).total_uncompressed_size for column in used)
            groups.append(_Rows(file, number, rows_above, size / group.num_rows, range(group.num_rows)))
        rows_above += group.num_rows
    return groups


def _evenly_shared(groups: list[_Rows]) -> list[list[_Rows]]:
    """Equal bytes for each task. Groups are cut where need be, because pandas puts a million rows in one."""
    ends = np.cumsum([len(group.span) * group.bytes_per_row for group in groups])
    count = task_count(int(ends[-1]))
    task_ends = np.arange(1, count) * ends[-1] / count
    tasks: list[list[_Rows]] = [[] for _ in range(count)]
    for group, (start, end) in zip(groups, itertools.pairwise([0, *ends]), strict=True):
        first, last = np.searchsorted(task_ends, [start, end])
        cuts = np.rint((task_ends[first:last] - start) / group.bytes_per_row).astype(int).tolist()
        for task, (low, high) in enumerate(itertools.pairwise([0, *cuts, len(group.span)]), first):
            if low < high:
                tasks[task].append(replace(group, span=range(low, high)))
    return tasks


def _read(rows: _Rows, columns: Columns, request: Request) -> Batches:
    step = int(np.clip(BATCH_BYTES / rows.bytes_per_row / 2, 1, _MAX_ROWS_PER_BATCH))
    options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
    with reading(rows.file), pq.ParquetFile(rows.file.location.path, **options) as file:
        passed = 0
        for batch in file.iter_batches(step, [rows.group], columns.used, use_threads=False):
            first, end = max(passed, rows.span.start), min(passed + len(batch), rows.span.stop)
            if first < end:
                numbers = rows.rows_above + 1 + np.arange(first, end)
                yield _records(batch[first - passed : end - passed], columns, request, rows.file, numbers)
            if (passed := passed + len(batch)) >= rows.span.stop:
                return


def _records(
    batch: pa.RecordBatch, columns: Columns, request: Request, file: File, numbers: np.ndarray
) -> pa.RecordBatch:
    cells = {name: batch[name].cast(pa.string()) for name in columns.used}
    ids = cells[columns.id] if columns.id else pa.nulls(len(batch), pa.string())
    return records(
        len(batch),
        source=request.source,
        file=None if request.needs_labels else str(file),
        id=pc.coalesce(ids, row_ids(file.name, pa.array(numbers))) if ids.null_count else ids,
        label=cells[columns.label] if columns.label else None,
        text=joined_texts([cells[name] for name in columns.text]),
    )
