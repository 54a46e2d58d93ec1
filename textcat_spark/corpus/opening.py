"""From the user's inputs to batches of documents: find out what each input is, and give it to its reader."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType, StructField, StructType

from textcat_spark.core.parts import Parts
from textcat_spark.corpus.checks import FILE
from textcat_spark.corpus.columns import plain
from textcat_spark.corpus.documents import FIELDS, cleaned, evenly_sized
from textcat_spark.corpus.folders import folder_work
from textcat_spark.corpus.frames import catalog_table, columnar_feed, frame_feed
from textcat_spark.corpus.request import Inventory, Request, TrainedOn
from textcat_spark.corpus.storage.files import File, reading
from textcat_spark.corpus.storage.listing import Listing, list_input, shared_depth
from textcat_spark.corpus.tables.table import FORMAT_OF_SUFFIX, Table, is_data_file, open_table
from textcat_spark.corpus.work import Feed, Reading, feeds
from textcat_spark.errors import UserError
from textcat_spark.settings import InputSettings

SKIPPED_EXAMPLES = 10
COLUMNAR_MAGIC = {b"PAR1": "parquet", b"ORC": "orc"}
PART_FILE = re.compile(r"(^|/)(part-(\w-)?\d{4}|\d{6}_\d)[^/]*$")  # as Spark, MapReduce and Hive name theirs


@dataclass(frozen=True)
class Corpus:
    # The string columns source, id, label, text, reason and encoding, then `kept`.
    documents: Parts[pa.RecordBatch]
    kept: StructType
    keeps_text: bool
    encodings: dict[str, str]  # of table files; a document file's is in its row
    skipped: dict[str, int]  # files that are not records, by reason
    skipped_examples: dict[str, list[str]]  # the first few of them
    inputs: list[dict[str, Any]]
    notes: list[str]


def open_corpus(
    inputs: Sequence[str | DataFrame],
    settings: InputSettings,
    *,
    labels: Literal["required", "optional"],
    keep_columns: Sequence[str] = (),
    trained: TrainedOn | None = None,
) -> Corpus:
    """Find each input's format and columns, and refuse what can be seen to be wrong before reading it all."""
    inventory = Inventory()
    keep = tuple(dict.fromkeys(keep_columns))
    work: list[Reading] = []
    for each in inputs:
        source = "dataframe" if isinstance(each, DataFrame) else str(each)
        request = Request(source, settings, labels == "required", keep, len(inputs) == 1, trained or TrainedOn())
        if isinstance(each, DataFrame):
            work.append(frame_feed(each, "dataframe", request, inventory))
        else:
            work += _open_path(request, inventory)
    if not work:
        raise UserError(f"The input is empty: {', '.join(map(str, inputs))}.")
    extra = [name for name in keep if name not in FIELDS]
    fed = feeds(work, extra)
    records = functools.reduce(lambda first, second: first.union(second), [feed.records for feed in fed])
    return Corpus(
        documents=records.map(lambda batch: _with_file(batch, labels == "required"))
        .map_partitions(evenly_sized)
        .map(lambda batch: cleaned(batch, labels == "required")),
        kept=_kept_schema(extra, fed),
        keeps_text="text" in keep,
        encodings=inventory.encodings,
        skipped={reason: len(names) for reason, names in inventory.skipped.items()},
        skipped_examples={reason: names[:SKIPPED_EXAMPLES] for reason, names in inventory.skipped.items()},
        inputs=inventory.inputs,
        notes=inventory.notes,
    )


def _with_file(batch: pa.RecordBatch, needs_labels: bool) -> pa.RecordBatch:
    if needs_labels or FILE in batch.schema.names:
        return batch
    return batch.add_column(len(FIELDS), FILE, batch["source"])


def _kept_schema(names: list[str], fed: list[Feed]) -> StructType:
    fields = []
    for index, name in enumerate(names):
        kinds = [feed.kept[index] if feed.kept else StringType() for feed in fed]
        if len(spelt := sorted({kind.simpleString() for kind in kinds})) > 1:
            raise UserError(f"Column {name!r} is {' and '.join(spelt)} in different inputs. Run them one by one.")
        fields.append(StructField(name, kinds[0]))
    return StructType(fields)


def _open_path(request: Request, inventory: Inventory) -> list[Reading]:
    source, format = request.source, request.settings.format
    listings = [] if format == "table" else list_input(source, inventory.skipped)
    if listings:
        return [work for listing in listings for work in _open_listing(listing, request, inventory)]
    names_a_file = "/" in source or source.rpartition(".")[2].lower() in (
        *FORMAT_OF_SUFFIX,
        "txt",
        "gz",
        "zip",
        "parquet",
    )
    if (format == "table" or not (format or names_a_file)) and (table := catalog_table(source)) is not None:
        return [frame_feed(table, "table", request, inventory)]
    if format == "table":
        raise UserError(f"Spark's catalog has no table {source}. Check the name and the catalog's settings.")
    raise UserError(f"The input {source} does not exist: no file, folder or table matches it. Check the path.")


def _open_listing(listing: Listing, request: Request, inventory: Inventory) -> list[Reading]:
    format = request.settings.format or _columnar_format(listing.files)
    if format in ("parquet", "orc"):
        return [columnar_feed(listing, format, request, inventory)]
    if format == "folder" or not (format or listing.single or _holds_tables(listing, request)):
        return folder_work(listing, request, inventory)
    tables = []
    for file in listing.files:
        if table := open_table(file, request):
            tables.append(table)
        else:
            inventory.skipped["empty file"].append(str(file))
    if not tables:
        return []
    _check_alike(tables)
    inventory.encodings |= {str(table.file): table.encoding for table in tables if table.encoding}
    described = {"path": request.source, "format": tables[0].format, **tables[0].columns.described()}
    inventory.inputs.append(described | {"files": len(tables), "bytes": sum(t.file.size for t in tables)})
    return list(tables)


def _check_alike(tables: list[Table]) -> None:
    """A file that is unlike the others in its folder is probably not data."""
    first = tables[0]
    for table in tables[1:]:
        if list(map(plain, table.columns.text)) != list(map(plain, first.columns.text)):
            raise UserError(
                f"The text is in column {first.columns.text[0]!r} of {first.file} but in column "
                f"{table.columns.text[0]!r} of {table.file}. If both are data, give each as an input of its own; "
                "if not, name only the data files."
            )


def _columnar_format(files: list[File]) -> str | None:
    largest = max(files, key=lambda file: file.size)
    if largest.suffix in COLUMNAR_MAGIC.values():
        return largest.suffix
    if largest.member:
        return None
    with reading(largest):
        start = largest.location.read(64)
    # A text may start with these letters too, but it has no control characters after them.
    is_binary = any(byte < 9 for byte in start)
    return next((name for magic, name in COLUMNAR_MAGIC.items() if start.startswith(magic) and is_binary), None)


def _holds_tables(listing: Listing, request: Request) -> bool:
    """Whether a folder's files are data files of many records, and not one document each."""
    files = listing.files
    if all(file.suffix in FORMAT_OF_SUFFIX or PART_FILE.search(file.name) for file in files):
        return True
    depth = shared_depth(files)
    largest = max(files, key=lambda file: file.size)
    if any(file.name.count("/") > depth for file in files):
        return False
    if largest.suffix in FORMAT_OF_SUFFIX or request.settings.separator or request.settings.text_column:
        return True
    # Were they documents they would have no labels, so the table reader's refusal is the more useful one.
    unlabelled = request.needs_labels and request.alone and depth == 0
    return is_data_file(largest, request, if_unclear=unlabelled)
