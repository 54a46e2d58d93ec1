"""Inputs that Spark's own readers serve: DataFrames, catalog tables, parquet and ORC."""

import functools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import orc
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, DoubleType, FloatType, StructType

from textcat_spark.corpus import checks
from textcat_spark.corpus.columns import SAMPLE_ROWS, Chooser, Columns, Sample, plain
from textcat_spark.corpus.documents import FIELDS, records, row_ids
from textcat_spark.corpus.labels import clean_label, renamed
from textcat_spark.corpus.parquet import read_by_arrow
from textcat_spark.corpus.request import Inventory, Request
from textcat_spark.corpus.storage.files import File, reading
from textcat_spark.corpus.storage.listing import Listing, spaced
from textcat_spark.corpus.work import Feed, task_count
from textcat_spark.engine.rdd import cores, from_frame
from textcat_spark.engine.session import session
from textcat_spark.errors import UserError
from textcat_spark.storage import hadoop
from textcat_spark.storage.locations import LocalPath

COLUMNAR_COMPRESSION = 2
REMOTE_SCHEMAS = 16  # how many files on another file system the driver looks into


def catalog_table(name: str) -> DataFrame | None:
    spark = session()
    try:
        return spark.table(name) if spark.catalog.tableExists(name) else None
    except AnalysisException:  # not even a valid name
        return None


def frame_feed(frame: DataFrame, format: str, request: Request, inventory: Inventory) -> Feed:
    if frame.isStreaming:
        raise UserError("A stream has no end to read to. Label it with a TextClassifierModel, or use foreachBatch.")
    columns = _choose(frame, request)
    inventory.inputs.append({"path": request.source, "format": format, **columns.described(), "bytes": None})
    selected = _selected(frame, columns, F.monotonically_increasing_id() + 1)  # these rows have no place of their own
    size = hadoop.estimated_bytes(frame)
    tasks = cores() if size is None else task_count(size * COLUMNAR_COMPRESSION)
    if tasks > 1 and (hadoop.partitions_without_a_job(selected) or tasks) < min(tasks, cores()):
        selected = selected.repartition(tasks, "text")
    return _feed(selected, columns, request)


def columnar_feed(listing: Listing, format: str, request: Request, inventory: Inventory) -> Feed:
    files = listing.files
    if listing.is_archive:
        raise UserError(f"Spark cannot read {format} inside an archive. Unpack {listing.root} first.")
    hadoop.check_visible(listing.root, [file.location for file in files])
    size = sum(file.size for file in files)
    tasks = task_count(size * COLUMNAR_COMPRESSION)
    with hadoop.explained(request.source, format):
        reader = hadoop.reader(size // tasks + 1).format(format)
        # Spark lists a folder faster than many named files, and finds the partition columns itself.
        whole = listing.whole and (partitioned(listing) or all("/" not in file.name for file in files))
        if partitioned(listing):
            reader = reader.option("basePath", listing.root.uri)
        frame = reader.load([listing.root.pattern] if whole else [file.location.pattern for file in files])
        if format == "parquet" and request.keep:
            frame = _with_timestamps(frame, listing)
        columns = _choose(frame, request)
    names = _checked_label_names(listing, format, columns, request)
    description = {"path": request.source, "format": format, **columns.described()}
    inventory.inputs.append(
        description | ({"label_names": names} if names else {}) | {"files": len(files), "bytes": size}
    )
    by_arrow = format == "parquet" and not partitioned(listing) and read_by_arrow(listing, columns, request)
    feed = by_arrow or _read_by_spark(frame, listing, format, columns, request, tasks)
    if not names:
        return feed
    place = FIELDS.index("label")
    return replace(
        feed, records=feed.records.map(lambda batch: batch.set_column(place, "label", renamed(batch["label"], names)))
    )


def _checked_label_names(listing: Listing, format: str, columns: Columns, request: Request) -> list[str]:
    """Refuse a file that lacks a chosen column, which Spark would fill with nulls. Return what the labels stand for."""
    wanted = [*columns.text, *([columns.label] if columns.label and request.needs_labels else [])]
    found: dict[tuple[str, ...], File] = {}
    for file in listing.files if isinstance(listing.root, LocalPath) else spaced(listing.files, REMOTE_SCHEMAS):
        with reading(file), file.open() as stream:
            schema = pq.read_schema(stream) if format == "parquet" else orc.ORCFile(stream).schema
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


def _read_by_spark(
    frame: DataFrame, listing: Listing, format: str, columns: Columns, request: Request, tasks: int
) -> Feed:
    files = listing.files
    row = F.col("_metadata.row_index") if format == "parquet" else F.monotonically_increasing_id()
    # A file's URI in every row is more bytes than a short text, so it is sent only if there is a use for it.
    uri = F.col("_metadata.file_path") if len(files) > 1 else F.lit("")
    if columns.id and request.needs_labels:
        uri = F.when(_fields(frame.schema)[columns.id][0].isNull(), uri)
    selected = hadoop.adopted(_selected(frame, columns, row + 1, uri))
    if tasks > 1 and _splittable_pieces(listing, format, tasks) < min(tasks, cores()):
        selected = selected.repartition(tasks, "text")
    return _feed(selected, columns, request, functools.partial(_file_name, listing.root.path, files[0].name))


def _with_timestamps(frame: DataFrame, listing: Listing) -> DataFrame:
    """Spark reads nanosecond timestamps as plain numbers. Make them timestamps again, to the microsecond."""
    file = max(listing.files, key=lambda file: file.size)
    with reading(file), file.open() as stream:
        stamps = [field.name for field in pq.read_schema(stream) if pa.types.is_timestamp(field.type)]
    numbers = [name for name in stamps if (name, "bigint") in frame.dtypes]
    return frame.withColumns({name: F.expr(f"timestamp_micros({_quoted(name)} div 1000)") for name in numbers})


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def partitioned(listing: Listing) -> bool:
    return all("=" in file.name.rpartition("/")[0] for file in listing.files)


def _splittable_pieces(listing: Listing, format: str, enough: int) -> int:
    """Spark cannot share a row group between tasks, and pandas puts a million rows in each."""
    if format != "parquet" or not isinstance(listing.root, LocalPath) or len(listing.files) >= enough:
        return len(listing.files)
    return sum(pq.read_metadata(file.location.path).num_row_groups for file in listing.files if file.size)


def _fields(schema: StructType, path: tuple[str, ...] = ()) -> dict[str, tuple[Column, DataType]]:
    """Every column by name, with the fields of a struct as outer.inner."""
    found = {}
    for field in schema:
        steps = (*path, field.name)
        found[".".join(steps)] = (F.col(".".join(map(_quoted, steps))), field.dataType)
        if isinstance(field.dataType, StructType):
            found |= _fields(field.dataType, steps)
    return found


def _as_string(column: Column, kind: DataType) -> Column:
    if isinstance(kind, ArrayType):
        return F.concat_ws(" ", column.cast("array<string>"))
    if isinstance(kind, DoubleType | FloatType):  # pandas writes a missing number as NaN
        return F.when(~F.isnan(column), column.cast("string"))
    return column.cast("string")


def _choose(frame: DataFrame, request: Request) -> Columns:
    if len(set(frame.columns)) < len(frame.columns):
        raise UserError(f"{request.source} has two columns of one name: {frame.columns}. Rename or drop one.")
    fields = _fields(frame.schema)

    @functools.cache
    def sample() -> Sample:
        starts = [F.substring(_as_string(*field), 1, 200).cast("binary") for field in fields.values()]
        rows = frame.select(starts).head(SAMPLE_ROWS)
        return {
            name: [row[index].decode(errors="replace") for row in rows if row[index] and row[index].strip()]
            for index, name in enumerate(fields)
        }

    return Chooser(request.source, list(fields), sample, request).choose()


def _selected(frame: DataFrame, columns: Columns, row: Column, file: Column | None = None) -> DataFrame:
    fields = _fields(frame.schema)
    nothing = F.lit(None).cast("string")
    texts = [_as_string(*fields[name]) for name in columns.text]
    text = texts[0] if len(texts) == 1 else F.concat_ws("\n", *(F.coalesce(text, F.lit("")) for text in texts))
    too_large = F.octet_length(text) > checks.MAX_DOCUMENT_BYTES
    label, reason = nothing, F.when(too_large, checks.TOO_LARGE)
    if columns.label:
        column, kind = fields[columns.label]
        label = _as_string(column, kind)
        if isinstance(kind, ArrayType):
            label = F.when(F.size(column) == 1, label)
            reason = reason.when(F.size(column) > 1, checks.SEVERAL_LABELS)
    identifier = _as_string(*fields[columns.id]) if columns.id else nothing
    return frame.select(
        identifier.alias("id"),
        (nothing if file is None else file).alias("file"),
        row.alias("row"),
        label.alias("label"),
        F.when(~too_large, text).alias("text"),
        reason.alias("reason"),
        *(fields[name][0].alias(f"kept_{index}") for index, name in enumerate(columns.kept.values())),
    )


def _file_name(root: str, only_file: str, uri: str) -> str:
    """Spark's name for a file is an escaped URI; only the part below the input's folder is wanted."""
    return unquote(uri).split(root.split(":/", 1)[-1].strip("/") + "/", 1)[-1] or only_file


def _feed(selected: DataFrame, columns: Columns, request: Request, name: Callable[[str], str] | None = None) -> Feed:
    def read(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        place, files = batch["row"].cast(pa.string()), None
        if name:
            uris = batch["file"].dictionary_encode()
            files = pa.array(map(name, uris.dictionary.to_pylist()), pa.string()).take(uris.indices)
            place = row_ids(files, place)
        yield records(
            len(batch),
            {kept: batch[f"kept_{index}"] for index, kept in enumerate(columns.kept)},
            source=request.source,
            file=None if request.needs_labels else files,
            id=pc.coalesce(batch["id"].cast(pa.string()), place),
            label=batch["label"],
            text=batch["text"],
            reason=batch["reason"],
        )

    kept = [selected.schema[f"kept_{index}"].dataType for index in range(len(columns.kept))]
    return Feed(from_frame(selected).flat_map(read), kept)
