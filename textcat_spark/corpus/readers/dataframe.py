"""DataFrames and catalog tables. Files that Spark reads for us come this way too."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa
import pyarrow.compute as pc
from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, DoubleType, FloatType, StructType

from textcat_spark.core.labels import SEPARATOR
from textcat_spark.corpus.guess.columns import SAMPLE_ROWS, ColumnChooser, Columns, Sample
from textcat_spark.corpus.labels import SEVERAL_LABELS
from textcat_spark.corpus.records import MAX_DOCUMENT_BYTES, TOO_LARGE, records, row_ids
from textcat_spark.corpus.request import Inventory, Request
from textcat_spark.corpus.tasks import SparkRead, task_count
from textcat_spark.engine import internals
from textcat_spark.engine.rdd import cores, from_frame
from textcat_spark.engine.session import session
from textcat_spark.errors import UserError
from textcat_spark.storage.hadoop import cause_of

COLUMNAR_COMPRESSION = 2
UNKNOWN_BYTES = 1 << 44  # Spark's estimate where it has none is larger


@contextmanager
def explained(source: str, format: str) -> Iterator[None]:
    """Turn Spark's refusal of an input into one line."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        advice = "the catalog's settings and jars" if format == "table" else "that it is whole, and --format"
        raise UserError(f"Spark cannot read {source} as {format}: {cause_of(error)}. Check {advice}.") from None


def catalog_table(name: str, is_named: bool) -> DataFrame | None:
    """What `is_named` as a table may also be a path such as delta.`/data/news`, which no catalog lists."""
    spark, exists = session(), is_named and ".`" in name
    with explained(name, "table"):
        with suppress(AnalysisException):  # not even a valid name
            exists = exists or spark.catalog.tableExists(name)
        return spark.table(name) if exists else None


def chosen_rows(frame: DataFrame, request: Request) -> DataFrame:
    if not (condition := request.settings.where):
        return frame
    try:
        return frame.where(condition)
    except PySparkException as error:
        cause = str(error).strip().splitlines()[0].split(" SQLSTATE")[0].rstrip(".; ")
        raise UserError(
            f"--where does not fit {request.source}: {cause}. Write it as SQL, such as dt = '2027-01-02'."
        ) from None


def open_frame(frame: DataFrame, format: str, request: Request, inventory: Inventory) -> SparkRead:
    if frame.isStreaming:
        raise UserError("A stream has no end to read to. Label it with a TextClassifierModel, or use foreachBatch.")
    frame = chosen_rows(frame, request)
    columns = frame_columns(frame, request)
    inventory.inputs.append({"path": request.source, "format": format, **columns.described(), "bytes": None})
    selected = select_fields(
        frame, columns, request, F.monotonically_increasing_id() + 1
    )  # these rows have no place of their own
    size = internals.planned_bytes(frame)
    tasks = task_count(size * COLUMNAR_COMPRESSION) if size < UNKNOWN_BYTES else cores()
    # An adaptive plan would have to run its shuffles to tell its partitions.
    if tasks > 1 and not internals.is_adaptive(selected) and 0 < selected.rdd.getNumPartitions() < min(tasks, cores()):
        selected = selected.repartition(tasks, "text")
    return read_fields(selected, columns, request)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _fields(schema: StructType, path: tuple[str, ...] = ()) -> dict[str, tuple[Column, DataType]]:
    """Every column by name, with the fields of a struct as outer.inner."""
    found = {}
    for field in schema:
        steps = (*path, field.name)
        found[".".join(steps)] = (F.col(".".join(map(quoted, steps))), field.dataType)
        if isinstance(field.dataType, StructType):
            found |= _fields(field.dataType, steps)
    return found


def _as_string(column: Column, kind: DataType, keeps_lists: bool = False) -> Column:
    if isinstance(kind, ArrayType) and keeps_lists:
        return F.concat(F.lit(SEPARATOR), F.array_join(column.cast("array<string>"), SEPARATOR))
    if isinstance(kind, ArrayType):
        return F.concat_ws(" ", column.cast("array<string>"))
    if isinstance(kind, DoubleType | FloatType):  # pandas writes a missing number as NaN
        return F.when(~F.isnan(column), column.cast("string"))
    return column.cast("string")


def frame_columns(frame: DataFrame, request: Request) -> Columns:
    if len(set(frame.columns)) < len(frame.columns):
        raise UserError(f"{request.source} has two columns of one name: {frame.columns}. Rename or drop one.")
    fields = _fields(frame.schema)

    @functools.cache
    def sample() -> Sample:
        cells = [_as_string(*field, request.settings.multi_label) for field in fields.values()]
        starts = [F.substring(cell, 1, 200).cast("binary") for cell in cells]
        rows = frame.select(starts).head(SAMPLE_ROWS)
        return {
            name: [row[index].decode(errors="replace") for row in rows if row[index] and row[index].strip()]
            for index, name in enumerate(fields)
        }

    return ColumnChooser(request.source, list(fields), sample, request).choose()


def select_fields(
    frame: DataFrame, columns: Columns, request: Request, row: Column, file: Column | None = None
) -> DataFrame:
    """Only what `read_fields` needs. A file's URI is more bytes than a short text, so it is sent only if it is used."""
    fields = _fields(frame.schema)
    nothing = F.lit(None).cast("string")
    texts = [_as_string(*fields[name]) for name in columns.text]
    text = texts[0] if len(texts) == 1 else F.concat_ws("\n", *(F.coalesce(text, F.lit("")) for text in texts))
    too_large = F.octet_length(text) > MAX_DOCUMENT_BYTES
    reason, multi_label = F.when(too_large, TOO_LARGE), request.settings.multi_label
    labels = [_as_string(*fields[name], multi_label) for name in columns.labels]
    if columns.label and not multi_label:
        column, kind = fields[columns.label]
        if isinstance(kind, ArrayType):
            labels = [F.when(F.size(column) == 1, labels[0])]
            reason = reason.when(F.size(column) > 1, SEVERAL_LABELS)
    identifier = _as_string(*fields[columns.id]) if columns.id else nothing
    return frame.select(
        identifier.alias("id"),
        (nothing if file is None else F.when(identifier.isNull() | F.lit(not request.needs_labels), file)).alias(
            "file"
        ),
        row.alias("row"),
        *(label.alias(f"label_{index}") for index, label in enumerate(labels)),
        F.when(~too_large, text).alias("text"),
        reason.alias("reason"),
        *(fields[name][0].alias(f"kept_{index}") for index, name in enumerate(columns.kept.values())),
    )


def read_fields(
    selected: DataFrame, columns: Columns, request: Request, name: Callable[[str], str] | None = None
) -> SparkRead:
    def read(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        place, files = batch["row"].cast(pa.string()), request.source
        if name:
            uris = batch["file"].dictionary_encode()
            files = pa.array(map(name, uris.dictionary.to_pylist()), pa.string()).take(uris.indices)
            place = row_ids(files, place)
        labels = {column: batch[f"label_{index}"].cast(pa.string()) for index, column in enumerate(columns.labels)}
        yield records(
            len(batch),
            request,
            {kept: batch[f"kept_{index}"] for index, kept in enumerate(columns.kept)},
            file=files,
            id=pc.coalesce(batch["id"].cast(pa.string()), place),
            label=columns.read_labels(labels, request),
            text=batch["text"],
            reason=batch["reason"],
        )

    kept = [selected.schema[f"kept_{index}"].dataType for index in range(len(columns.kept))]
    return SparkRead(from_frame(selected).flat_map(read), kept)
