"""Parquet and ORC.

Tasks read parquet on a mounted disk themselves, because Spark's reader turns columns into rows and back before Python
sees them, which for short texts costs as much as segmenting. Spark is still needed for other file systems, and for
types that only it can spell or carry.
"""

import itertools
import json
import re
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import orc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from textcat_spark.corpus.guess.columns import Columns, plain
from textcat_spark.corpus.labels import clean_label, renamed
from textcat_spark.corpus.readers.dataframe import (
    COLUMNAR_COMPRESSION,
    frame_columns,
    quoted,
    read_fields,
    select_fields,
)
from textcat_spark.corpus.records import BATCH_BYTES, FIELDS, joined_texts, records, row_ids
from textcat_spark.corpus.request import Inventory, Request
from textcat_spark.corpus.tasks import SparkRead, task_count
from textcat_spark.engine.rdd import Batches, cores, spread
from textcat_spark.errors import UserError
from textcat_spark.storage import hadoop
from textcat_spark.storage.files import File, reading
from textcat_spark.storage.listing import Listing, spaced
from textcat_spark.storage.locations import LocalPath

REMOTE_SCHEMAS = 16  # how many files on another file system the driver looks into
_MAX_ROWS_PER_BATCH = 2048  # a column of repeated texts is far larger than its footer says


@dataclass(frozen=True)
class _RowSpan:
    """Part of a row group."""

    file: File
    group: int
    rows_above: int  # in the file's earlier groups
    bytes_per_row: float
    span: range


def columnar_format(files: list[File]) -> str | None:
    largest = max(files, key=lambda file: file.size)
    if largest.suffix in ("parquet", "orc"):
        return largest.suffix
    with reading(largest):
        start = largest.location.read(64) if largest.size and not largest.member else b""
    # A text may start with these letters too, but it has no control characters after them.
    magic = re.match(rb"(?s)(PAR1|ORC).*[\0-\x08]", start)
    return {b"PAR1": "parquet", b"ORC": "orc"}[magic[1]] if magic else None


def open_columnar(listing: Listing, format: str, request: Request, inventory: Inventory) -> SparkRead:
    files, root = listing.files, listing.root
    if listing.is_archive:
        raise UserError(f"Spark cannot read {format} inside an archive. Unpack {root} first.")
    hadoop.check_visible(root, [file.location for file in files])
    size = sum(file.size for file in files)
    tasks = task_count(size * COLUMNAR_COMPRESSION)
    partitioned = all("=" in file.name.rpartition("/")[0] for file in files)
    with hadoop.explained(request.source, format):
        reader = hadoop.reader(size // tasks + 1).format(format)
        # Spark lists a folder faster than many named files, and finds the partition columns itself.
        whole = listing.whole and (partitioned or all("/" not in file.name for file in files))
        reader = reader.option("basePath", root.uri) if partitioned else reader
        frame = reader.load([root.pattern] if whole else [file.location.pattern for file in files])
        schemas = {
            f: _schema(f, format) for f in (files if isinstance(root, LocalPath) else spaced(files, REMOTE_SCHEMAS))
        }
        frame = _with_timestamps(frame, schemas[files[0]]) if request.keep else frame
        columns = frame_columns(frame, request)
    names = _checked_label_names(schemas, columns, request)
    described = {"path": request.source, "format": format, **columns.described(), "files": len(files), "bytes": size}
    inventory.inputs.append(described | ({"label_names": names} if names else {}))
    local = format == "parquet" and isinstance(root, LocalPath)
    plain_types = all(
        name in each.names and _is_plain(each.field(name).type) for each in schemas.values() for name in columns.used
    )
    groups = [group for file in files for group in _row_groups(file, columns.used)] if local else []
    if groups and plain_types and not columns.kept and not partitioned:
        read = SparkRead(
            spread(_evenly_shared(groups)).flat_map(iter).flat_map(lambda rows: _read(rows, columns, request))
        )
    else:
        row = F.col("_metadata.row_index") if format == "parquet" else F.monotonically_increasing_id()
        uri = F.col("_metadata.file_path") if len(files) > 1 else F.lit("")
        selected = hadoop.adopted(select_fields(frame, columns, request, row + 1, uri))
        # Spark cannot share a row group between tasks, and pandas puts a million rows in each.
        if tasks > 1 and len(groups or files) < min(tasks, cores()):
            selected = selected.repartition(tasks, "text")
        read = read_fields(selected, columns, request, partial(_file_name, root.path, files[0].name))
    return replace(read, records=read.records.map(lambda batch: _with_names(batch, names))) if names else read


def _schema(file: File, format: str) -> pa.Schema:
    with reading(file), file.open() as stream:
        return pq.read_schema(stream) if format == "parquet" else orc.ORCFile(stream).schema


def _with_timestamps(frame: DataFrame, schema: pa.Schema) -> DataFrame:
    """Spark reads nanosecond timestamps as plain numbers. Make them timestamps again, to the microsecond."""
    numbers = [
        each.name for each in schema if pa.types.is_timestamp(each.type) and (each.name, "bigint") in frame.dtypes
    ]
    return frame.withColumns({name: F.expr(f"timestamp_micros({quoted(name)} div 1000)") for name in numbers})


def _with_names(batch: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
    return batch.set_column(FIELDS.index("label"), "label", renamed(batch["label"], names))


def _checked_label_names(schemas: dict[File, pa.Schema], columns: Columns, request: Request) -> list[str]:
    """Refuse a file that lacks a chosen column, which Spark would fill with nulls. Return what the labels stand for."""
    wanted = [*columns.text, *([columns.label] if columns.label and request.needs_labels else [])]
    found: dict[tuple[str, ...], File] = {}
    for file, schema in schemas.items():
        present = [*map(plain, schema.names), *re.findall(r"([^/]+)=[^/]*/", plain(file.name))]
        for name in wanted:
            if schema.names and not any(f"{plain(name)}.".startswith(f"{each}.") for each in present):
                raise UserError(
                    f"{file} has no column {name!r}, which other files of {request.source} have. Its columns are "
                    f"{schema.names}. Give every file the same columns, or give each as an input of its own."
                )
        if columns.label and columns.label in schema.names:
            found.setdefault(_class_names(schema, columns.label), file)
    if len(found) > 1:
        raise UserError(
            f"{' and '.join(map(str, found.values()))} number their classes differently. "
            "Give each as an input of its own."
        )
    names, trained = next(iter(found), ()), request.trained
    # A model that was trained on the bare numbers knows its classes by them.
    by_number = len(trained.classes & {*map(str, range(len(names)))}) > len(trained.classes & {*names})
    return [] if by_number and not trained.values("label_names") else list(names)


def _class_names(schema: pa.Schema, label: str) -> tuple[str, ...]:
    """The names of a Hugging Face ClassLabel."""
    try:
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][label]
        names = feature.get("feature", feature)["names"]
        return tuple(clean_label(name) or name for name in map(str, names))
    except (TypeError, LookupError, ValueError, AttributeError):
        return ()


def _file_name(root: str, only_file: str, uri: str) -> str:
    """Spark's name for a file is an escaped URI; only the part below the input's folder is wanted."""
    return unquote(uri).split(root.split(":/", 1)[-1].strip("/") + "/", 1)[-1] or only_file


def _is_plain(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string()) or pa.types.is_integer(kind)


def _row_groups(file: File, names: list[str]) -> list[_RowSpan]:
    with reading(file):
        footer = pq.read_metadata(file.location.path)
    used = [number for number in range(footer.num_columns) if footer.schema.column(number).path in names]
    groups, rows_above = [], 0
    for number, group in enumerate(map(footer.row_group, range(footer.num_row_groups))):
        if group.num_rows:
            size = sum(group.column(column).total_uncompressed_size for column in used)
            groups.append(_RowSpan(file, number, rows_above, max(size, 1) / group.num_rows, range(group.num_rows)))
        rows_above += group.num_rows
    return groups


def _evenly_shared(groups: list[_RowSpan]) -> list[list[_RowSpan]]:
    """Equal bytes for each task. Groups are cut where need be, because pandas puts a million rows in one."""
    ends = np.cumsum([len(group.span) * group.bytes_per_row for group in groups])
    count = task_count(int(ends[-1]))
    task_ends = np.arange(1, count) * ends[-1] / count
    tasks: list[list[_RowSpan]] = [[] for _ in range(count)]
    for group, (start, end) in zip(groups, itertools.pairwise([0, *ends]), strict=True):
        first, last = np.searchsorted(task_ends, [start, end])
        cuts = np.rint((task_ends[first:last] - start) / group.bytes_per_row).astype(int).tolist()
        for task, (low, high) in enumerate(itertools.pairwise([0, *cuts, len(group.span)]), first):
            if low < high:
                tasks[task].append(replace(group, span=range(low, high)))
    return tasks


def _read(rows: _RowSpan, columns: Columns, request: Request) -> Batches:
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
        request,
        file=str(file),
        id=pc.coalesce(ids, row_ids(file.name, pa.array(numbers))) if ids.null_count else ids,
        label=cells[columns.label] if columns.label else None,
        text=joined_texts([cells[name] for name in columns.text]),
    )
