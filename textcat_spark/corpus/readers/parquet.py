"""Parquet and ORC.

Tasks read parquet themselves, because Spark's reader turns columns into rows and back before Python sees them, which
for short texts costs as much as segmenting. Spark is needed for --where, and for types that only it can spell or carry.
"""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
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
from textcat_spark.corpus.label_cells import as_cells
from textcat_spark.corpus.labels import clean_label, renamed
from textcat_spark.corpus.readers.dataframe import (
    COLUMNAR_COMPRESSION,
    chosen_rows,
    explained,
    frame_columns,
    quoted,
    read_fields,
    select_fields,
)
from textcat_spark.corpus.records import BATCH_BYTES, FIELDS, joined_texts, records, row_ids
from textcat_spark.corpus.request import Inventory, Request
from textcat_spark.corpus.tasks import SparkRead, task_count
from textcat_spark.engine import internals
from textcat_spark.engine.rdd import Batches, cores
from textcat_spark.engine.session import configured_copy, session
from textcat_spark.errors import UserError
from textcat_spark.storage.files import File, reading
from textcat_spark.storage.hadoop import check_locale
from textcat_spark.storage.listing import Listing
from textcat_spark.storage.tasks import dealt, for_each

_FOOTER_BYTES = 128 << 10  # read to get at one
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
    size = sum(file.size for file in files)
    tasks = task_count(size * COLUMNAR_COMPRESSION)
    partitioned = all("=" in file.name.rpartition("/")[0] for file in files)
    with explained(request.source, format):
        frame = chosen_rows(_frame(listing, format, partitioned, size // tasks + 1), request)
        columns = frame_columns(frame, request)
    footers = for_each(files, partial(_footer, format, columns.used), _FOOTER_BYTES * len(files), [root])
    schemas = {file: schema for file, (schema, _) in zip(files, footers, strict=True)}
    groups = [group for _, groups in footers for group in groups]
    names = _checked_label_names(schemas, columns, request)
    described = {"path": request.source, "format": format, **columns.described(), "files": len(files), "bytes": size}
    inventory.inputs.append(described | ({"label_names": names} if names else {}))
    lists = columns.label if request.settings.multi_label else None
    plain_types = all(
        (partitioned and name in _partition(file))
        or (name in schema.names and _is_plain(schema.field(name).type, name == lists))
        for file, schema in schemas.items()
        for name in columns.used
    )
    if groups and plain_types and not columns.kept and not request.settings.where:
        spans = dealt(_evenly_shared(groups), [root])
        read = SparkRead(spans.map_partitions(lambda each: _read(each, columns, request, partitioned)))
    else:
        row = F.col("_metadata.row_index") if format == "parquet" else F.monotonically_increasing_id()
        uri = F.col("_metadata.file_path") if len(files) > 1 else F.lit("")
        frame = _with_timestamps(frame, schemas[files[0]]) if request.keep else frame
        selected = internals.moved_to(session(), select_fields(frame, columns, request, row + 1, uri))
        # Spark cannot share a row group between tasks, and pandas puts a million rows in each.
        if tasks > 1 and min(len(groups or files), selected.rdd.getNumPartitions()) < min(tasks, cores()):
            selected = selected.repartition(tasks, "text")
        read = read_fields(selected, columns, request, partial(_file_name, root.path, files[0].name))
    return replace(read, records=read.records.map(lambda batch: _with_names(batch, names, request))) if names else read


def _frame(listing: Listing, format: str, partitioned: bool, bytes_per_task: int) -> DataFrame:
    """As Spark reads the files, in a session with settings of its own."""
    for file in listing.files:
        check_locale(file.location.path)
        if re.search(r"(^|/)(\.|_[^/=]*(/|$))", file.name):  # Spark would pass over it in silence
            raise UserError(f"Spark does not read {file}, because a name starts with _ or a dot. Rename it.")
    settings = {
        "spark.sql.files.maxPartitionBytes": bytes_per_task,
        "spark.sql.files.openCostInBytes": 1,
        "spark.sql.files.minPartitionNum": 1,
        # Or the class folders label=01 and label=1 would both be the number 1.
        "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
        # Or one column of pandas' timestamps would make Spark refuse the whole file.
        "spark.sql.legacy.parquet.nanosAsLong": "true",
    }
    reader = configured_copy(settings).read.format(format)
    reader = reader.option("basePath", listing.root.uri) if partitioned else reader
    # Spark lists a folder faster than many named files, and finds the partition columns itself.
    whole = listing.whole and (partitioned or all("/" not in file.name for file in listing.files))
    return reader.load([listing.root.pattern] if whole else [file.location.pattern for file in listing.files])


def _footer(format: str, used: list[str], file: File) -> tuple[pa.Schema, list[_RowSpan]]:
    with reading(file), file.location.open() as stream:
        if format == "orc":
            return orc.ORCFile(stream).schema, []
        parquet = pq.ParquetFile(stream)
        return parquet.schema_arrow, _row_groups(file, parquet.metadata, used)


def _partition(file: File) -> dict[str, str | None]:
    """The columns that its folders' names hold."""
    pairs = re.findall(r"([^/=]+)=([^/]*)/", file.name)
    return {unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, value in pairs}


def _with_timestamps(frame: DataFrame, schema: pa.Schema) -> DataFrame:
    """Spark reads nanosecond timestamps as plain numbers. Make them timestamps again, to the microsecond."""
    numbers = [
        each.name for each in schema if pa.types.is_timestamp(each.type) and (each.name, "bigint") in frame.dtypes
    ]
    return frame.withColumns({name: F.expr(f"timestamp_micros({quoted(name)} div 1000)") for name in numbers})


def _with_names(batch: pa.RecordBatch, names: list[str], request: Request) -> pa.RecordBatch:
    return batch.set_column(
        FIELDS.index("label"), "label", renamed(batch["label"], names, request.settings.multi_label)
    )


def _checked_label_names(schemas: dict[File, pa.Schema], columns: Columns, request: Request) -> list[str]:
    """Refuse a file that lacks a chosen column, which Spark would fill with nulls. Return what the labels stand for."""
    wanted = [*columns.text, *(columns.labels if request.needs_labels else [])]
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
        feature = feature[0] if isinstance(feature, list) else feature
        names = feature.get("feature", feature)["names"]
        return tuple(clean_label(name) or name for name in map(str, names))
    except (TypeError, LookupError, ValueError, AttributeError):
        return ()


def _file_name(root: str, only_file: str, uri: str) -> str:
    """Spark's name for a file is an escaped URI; only the part below the input's folder is wanted."""
    return unquote(uri).split(root.split(":/", 1)[-1].strip("/") + "/", 1)[-1] or only_file


def _is_plain(kind: pa.DataType, may_be_list: bool) -> bool:
    kind = kind.value_type if may_be_list and isinstance(kind, pa.ListType | pa.LargeListType) else kind
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string()) or pa.types.is_integer(kind)


def _row_groups(file: File, footer: pq.FileMetaData, names: list[str]) -> list[_RowSpan]:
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


def _read(spans: Iterable[_RowSpan], columns: Columns, request: Request, partitioned: bool) -> Batches:
    options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
    for file, its_spans in itertools.groupby(spans, lambda rows: rows.file):
        constants = {name: value for name, value in _partition(file).items() if partitioned and name in columns.used}
        stored = [name for name in columns.used if name not in constants]
        with reading(file), file.location.open() as stream:
            parquet = pq.ParquetFile(stream, **options)
            for batch, numbers in (each for rows in its_spans for each in _batches(parquet, rows, stored)):
                cells = {name: as_cells(batch[name]) for name in stored}
                cells |= {
                    name: pa.repeat(pa.scalar(value, pa.string()), len(batch)) for name, value in constants.items()
                }
                yield _records(cells, columns, request, file, numbers)


def _batches(parquet: pq.ParquetFile, rows: _RowSpan, names: list[str]) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
    """The span's rows, with their numbers in the file."""
    step, passed = int(np.clip(BATCH_BYTES / rows.bytes_per_row / 2, 1, _MAX_ROWS_PER_BATCH)), 0
    for batch in parquet.iter_batches(step, [rows.group], names, use_threads=False):
        first, end = max(passed, rows.span.start), min(passed + len(batch), rows.span.stop)
        if first < end:
            yield batch[first - passed : end - passed], rows.rows_above + 1 + np.arange(first, end)
        if (passed := passed + len(batch)) >= rows.span.stop:
            return


def _records(
    cells: dict[str, pa.Array], columns: Columns, request: Request, file: File, numbers: np.ndarray
) -> pa.RecordBatch:
    ids = cells[columns.id] if columns.id else pa.nulls(len(numbers), pa.string())
    return records(
        len(numbers),
        request,
        file=str(file),
        id=pc.coalesce(ids, row_ids(file.name, pa.array(numbers))) if ids.null_count else ids,
        label=columns.read_labels(cells, request),
        text=joined_texts([cells[name] for name in columns.text]),
    )
