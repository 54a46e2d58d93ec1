"""From the user's inputs to batches of documents: find out what each input is, and give it to its reader."""

import functools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType, StructField, StructType

from textcat_spark.core.batching import evenly_sized
from textcat_spark.core.parts import Parts
from textcat_spark.corpus.checks import FILE
from textcat_spark.corpus.columns import LABEL_NAMES, NoLabels, plain
from textcat_spark.corpus.documents import BATCH_BYTES, FIELDS, cleaned
from textcat_spark.corpus.folders import MAIL, SPLIT, folder_work
from textcat_spark.corpus.frames import catalog_table, columnar_feed, frame_feed
from textcat_spark.corpus.labels import some
from textcat_spark.corpus.request import Inventory, Request, TrainedOn
from textcat_spark.corpus.storage.files import COMPRESSED, File, reading
from textcat_spark.corpus.storage.listing import Listing, list_input, shared_depth
from textcat_spark.corpus.tables.table import FORMAT_OF_SUFFIX, Table, first_rows, is_data_file, open_table
from textcat_spark.corpus.work import Feed, Reading, feeds
from textcat_spark.errors import UserError
from textcat_spark.settings import InputSettings

SPLIT_FILE = re.compile(r"(?<![a-z])(?P<split>train|test|dev|val(id(ation)?)?)(ing)?(?![a-z])", re.IGNORECASE)
MIN_CLASS_ROWS, MAX_CLASS_FILES = 5, 1000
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
    keep, trained = tuple(dict.fromkeys(keep_columns)), trained or TrainedOn()
    request = Request("", settings, labels == "required", keep, len(inputs) == 1, trained)
    try:
        work, inventory = _open_all(inputs, request)
    except NoLabels as refusal:
        try:
            work, inventory = _open_all(inputs, replace(request, class_files=True))
            _check_class_files(work, request)
        except NoLabels:
            raise refusal from None
        classes = some(dict.fromkeys(str(table.label) for table in work if isinstance(table, Table)))
        inventory.notes.append(f"No column is a label, so the files' names are the classes: {classes}.")
    if len(inventory.splits) > 1 and request.needs_labels:
        inventory.notes.append(
            f"The splits {some(sorted(inventory.splits))} were pooled. To keep one for testing, give it as --test."
        )
    if not work:
        raise UserError(f"The input is empty: {', '.join(map(str, inputs))}.")
    extra = [name for name in keep if name not in FIELDS]
    fed = feeds(work, extra)
    records = functools.reduce(lambda first, second: first.union(second), [feed.records for feed in fed])
    return Corpus(
        documents=records.map_partitions(lambda batches: _tidied(batches, request)),
        kept=_kept_schema(extra, fed),
        keeps_text="text" in keep,
        encodings=inventory.encodings,
        skipped={reason: len(names) for reason, names in inventory.skipped.items()},
        skipped_examples={reason: names[:SKIPPED_EXAMPLES] for reason, names in inventory.skipped.items()},
        inputs=inventory.inputs,
        notes=inventory.notes,
    )


def _open_all(inputs: Sequence[str | DataFrame], request: Request) -> tuple[list[Reading], Inventory]:
    work: list[Reading] = []
    inventory = Inventory()
    for each in inputs:
        if isinstance(each, DataFrame):
            work.append(frame_feed(each, "dataframe", replace(request, source="dataframe"), inventory))
        else:
            work += _open_path(replace(request, source=str(each)), inventory)
    return work, inventory


def _tidied(batches: Iterable[pa.RecordBatch], request: Request) -> Iterator[pa.RecordBatch]:
    for table in evenly_sized((_with_file(batch, request.needs_labels) for batch in batches), BATCH_BYTES):
        yield cleaned(table.combine_chunks().to_batches()[0], request.needs_labels, request.trained)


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
    settings = request.settings
    format = settings.format or _columnar_format(listing.files)
    if format not in ("parquet", "orc") and not settings.encoding:
        request = replace(request, legacy=request.decoder.narrowed(listing.samples()).legacy)
    if not request.needs_labels and request.trained.values("class_files") and 1 < len(listing.files) <= MAX_CLASS_FILES:
        request = replace(request, class_files=request.trained.classes >= {*_class_names(listing)})
    is_folder = format == "folder" or not (format or _holds_tables(listing, request))
    if is_folder and len({file.name.rpartition("/")[0] for file in listing.files + listing.readmes}) == 1:
        listing = replace(listing, files=listing.files + listing.readmes, readmes=[])  # all are loose documents
    for file in listing.readmes:
        inventory.skipped["readme, licence or class list"].append(str(file))
    if is_folder:
        return folder_work(listing, request, inventory)
    for file in listing.files:
        if not file.size:
            inventory.skipped["broken link" if file.is_broken_link else "empty file"].append(str(file))
        elif split := SPLIT_FILE.search(file.name):
            inventory.splits.add(split["split"].lower())
    listing = replace(listing, files=[file for file in listing.files if file.size])
    if format in ("parquet", "orc") and listing.files:
        return [columnar_feed(listing, format, request, inventory)]
    return _open_tables(listing, request, inventory)


def _open_tables(listing: Listing, request: Request, inventory: Inventory) -> list[Reading]:
    if request.class_files and len(listing.files) > MAX_CLASS_FILES:
        raise NoLabels
    tables = []
    for file, name in zip(listing.files, _class_names(listing), strict=True):
        if request.class_files:
            table = open_table(file, replace(request, needs_labels=False))
            table = table and replace(table, label=name, request=request)
        else:
            table = open_table(file, request)
        if table:
            tables.append(table)
        else:
            inventory.skipped["empty file"].append(str(file))
    if not tables:
        return []
    _check_alike(tables)
    inventory.encodings |= {str(table.file): table.encoding for table in tables if table.encoding}
    described = {"path": request.source, "format": tables[0].format, **tables[0].columns.described()}
    remembered = {"separator": request.settings.separator, "class_files": request.class_files}
    described |= {key: value for key, value in remembered.items() if value}
    inventory.inputs.append(described | {"files": len(tables), "bytes": sum(t.file.size for t in tables)})
    return list(tables)


def _class_names(listing: Listing) -> list[str]:
    """The class of each file, if it holds one: its top folder, or else its own name."""
    depth = shared_depth(listing.files)
    paths = [COMPRESSED.sub("", file.name).split("/")[depth:] for file in listing.files]
    names = [
        path[0] if path[1:] else re.sub(rf"(?i)\.({'|'.join(FORMAT_OF_SUFFIX)}|txt|dat)$", "", path[0])
        for path in paths
    ]
    return [re.sub(rf"(?i)^({'|'.join(LABEL_NAMES)})=", "", name) for name in names]


def _check_class_files(work: list[Reading], request: Request) -> None:
    """Names are classes only if no file has labels, and they are not the names of documents, days, parts or splits."""
    tables = [each for each in work if isinstance(each, Table) and not each.columns.label]
    names = {str(table.label) for table in tables}
    if not tables or len(tables) < len(work) or any(SPLIT.fullmatch(name) or "=" in name for name in names):
        raise NoLabels
    if names <= request.trained.classes or (len(names) > 1 and request.settings.format == "lines"):
        return
    serial = len({re.sub(r"\d+", "", name) for name in names}) < len(names) or any(map(PART_FILE.search, names))
    rows = [max(map(len, first_rows(table).values())) for table in tables]
    if len(names) < 2 or serial or statistics.median(rows) < max(MIN_CLASS_ROWS, min(len(names), 100)):
        raise NoLabels


def _check_alike(tables: list[Table]) -> None:
    """A file that is unlike the others in its folder is probably not data."""

    def chosen(table: Table) -> list[str | None]:
        return [*table.columns.text, *([table.columns.label] if table.request.needs_labels else [])]

    first = tables[0]
    for table in tables[1:]:
        if list(map(plain, chosen(table))) != list(map(plain, chosen(first))) and not table.label:
            raise UserError(
                f"The columns to read are {chosen(first)} in {first.file} but {chosen(table)} in {table.file}. "
                "If both are data, give each as an input of its own; if not, name only the data files."
            )


def _columnar_format(files: list[File]) -> str | None:
    largest = max(files, key=lambda file: file.size)
    if largest.suffix in COLUMNAR_MAGIC.values():
        return largest.suffix
    if largest.member or not largest.size:
        return None
    with reading(largest):
        start = largest.location.read(64)
    # A text may start with these letters too, but it has no control characters after them.
    is_binary = any(byte < 9 for byte in start)
    return next((name for magic, name in COLUMNAR_MAGIC.items() if start.startswith(magic) and is_binary), None)


def _holds_tables(listing: Listing, request: Request) -> bool:
    """Whether a folder's files are data files of many records, and not one document each."""
    files = listing.files
    if all(MAIL.search(file.name) for file in files):
        return False
    if listing.single or all(file.suffix in FORMAT_OF_SUFFIX or PART_FILE.search(file.name) for file in files):
        return True
    depth = shared_depth(files)
    largest = max(files, key=lambda file: file.size)
    if any(file.name.count("/") > depth for file in files):
        return False
    if (
        largest.suffix in FORMAT_OF_SUFFIX
        or request.class_files
        or request.settings.separator
        or request.settings.text_column
    ):
        return True
    # Were they documents they would have no labels, so the table reader's refusal is the more useful one.
    unlabelled = request.needs_labels and request.alone and depth == 0
    return is_data_file(largest, request, if_unclear=unlabelled)
