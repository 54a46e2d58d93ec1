"""The parquet tables of a run: their schemas, and the two ways to write one."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructField, StructType

from textcat_spark.engine.files import LocalPath, Location
from textcat_spark.engine.tables import Tables, to_frame, write_parquet_locally
from textcat_spark.parts import Parts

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
