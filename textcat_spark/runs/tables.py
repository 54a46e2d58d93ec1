"""The parquet tables of a run: their schemas, and the two ways to write one."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructField, StructType

from textcat_spark.core.parts import Parts
from textcat_spark.engine.frames import Tables, to_frame
from textcat_spark.engine.rdd import cores, from_frame, spread
from textcat_spark.engine.session import configured_copy, is_local
from textcat_spark.storage.locations import LocalPath, Location

T = TypeVar("T")

_TEXT, _NUMBER, _INT, _LONG = pa.string(), pa.float64(), pa.int32(), pa.int64()
_TEXTS = pa.list_(_TEXT)

CLASSES = pa.schema({"label": _TEXT, "documents": _LONG})
COUNTS = pa.schema({"term": _TEXT, "label": _TEXT, "df": _LONG, "tf": _LONG, "tf_squares": _LONG})
VOCABULARY = pa.schema({"rank": _INT, "term": _TEXT, "score": _NUMBER, "label": _TEXT})
REDUCT = pa.schema({"step": _INT, "term": _TEXT, "pairs": _LONG, "core": pa.bool_()})
REJECTED = pa.schema({"source": _TEXT, "id": _TEXT, "reason": _TEXT})
RESULTS = pa.schema(
    {"method": _TEXT, "top_k": _INT, "reduced": pa.bool_(), "terms": _INT, "classifier": _TEXT, "fold": _INT}
    | dict.fromkeys(["accuracy", "macro_precision", "macro_recall", "macro_f1"], _NUMBER)
    | dict.fromkeys(["fit_seconds", "predict_seconds"], _NUMBER)
)
DOCUMENTS = pa.schema(
    {"source": _TEXTS, "id": _TEXTS, "label": _TEXTS, "text_hash": pa.list_(_LONG), "terms": _TEXTS}
    | dict.fromkeys(["starts", "rows", "counts"], pa.binary())
)


def scores_schema(methods: list[str]) -> pa.Schema:
    return pa.schema({"term": _TEXT} | dict.fromkeys(methods, _NUMBER))


def write_small(folder: Location, table: pa.Table) -> None:
    """From the driver, which saves a Spark job."""
    data = pa.BufferOutputStream()
    pq.write_table(table, data)
    (folder / "part-00000.parquet").write(data.getvalue().to_pybytes())


def read_small(folder: Location) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader((folder / "part-00000.parquet").read())).read(use_threads=False)


def typed_frame(
    parts: Parts[T], tables: Callable[[Iterator[T]], Tables], schema: pa.Schema, carried: Sequence[StructField] = ()
) -> DataFrame:
    return to_frame(parts, _typed(tables, schema, carried), StructType([*from_arrow_schema(schema), *carried]))


def _typed(
    tables: Callable[[Iterator[T]], Tables], schema: pa.Schema, carried: Sequence[StructField]
) -> Callable[[Iterator[T]], Tables]:
    """`carried` columns came from Spark, and go back untouched."""
    names = [field.name for field in carried]

    def typed(items: Iterator[T]) -> Tables:
        for table in tables(items):
            own = table.select(schema.names).cast(schema)
            yield pa.table([*own.columns, *table.select(names).columns], [*schema.names, *names])

    return typed


def write_large(
    folder: Location,
    parts: Parts[T],
    tables: Callable[[Iterator[T]], Tables],
    schema: pa.Schema,
    carried: Sequence[StructField] = (),
) -> None:
    """From the executors, a file for each partition."""
    if isinstance(folder, LocalPath) and parts.partitions and not carried:
        write_parquet_locally(parts, _typed(tables, schema, carried), schema, folder)
    else:
        typed_frame(parts, tables, schema, carried).write.parquet(folder.uri)


def executors_see(folder: Location) -> bool:
    """False for a driver's private disk, where Spark would commit a table without its rows."""
    if not isinstance(folder, LocalPath) or is_local():
        return True
    return all(spread([folder.path] * cores()).map(os.path.isdir).collect())


def write_parquet_locally(
    parts: Parts[T], tables: Callable[[Iterator[T]], Tables], schema: pa.Schema, folder: LocalPath
) -> None:
    """Arrow writes several times faster than Spark, but reaches only a mounted disk.

    Each attempt at a task writes a hidden file, and the driver keeps those of the attempts that Spark accepted.
    """

    def task(items: Iterator[T]) -> list[Location]:
        context = TaskContext.get()
        assert context is not None
        draft = folder / f".attempt-{context.taskAttemptId()}"
        repetitive = [name for name in schema.names if name in ("source", "label", "prediction", "run_id", "reason")]
        with open(draft.path, "wb") as file, pq.ParquetWriter(file, schema, use_dictionary=repetitive) as writer:
            for table in tables(items):
                writer.write_table(table)
        return [draft]

    folder.make_folder()
    for number, draft in enumerate(parts.map_partitions(task).collect()):
        draft.move(folder / f"part-{number:05}.parquet")
    for entry in folder.entries():
        if entry.location.name.startswith(".attempt-"):
            entry.location.delete()


def read_parquet(paths: list[str], schema: pa.Schema, rows_at_once: int = 1 << 18) -> Parts[pa.RecordBatch]:
    """The columns of `schema` from our own tables, whose rows may be megabytes each."""
    batching = {
        "spark.sql.parquet.columnarReaderBatchSize": min(rows_at_once, 4096),
        "spark.sql.execution.arrow.maxRecordsPerBatch": rows_at_once,
    }
    return from_frame(configured_copy(batching).read.schema(from_arrow_schema(schema)).parquet(*paths))
