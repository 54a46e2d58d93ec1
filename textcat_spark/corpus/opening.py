"""From the user's inputs to batches of documents: find out what each input is, and give it to its reader."""

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Literal

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType, StructField, StructType

from textcat_spark.core.batching import evenly_sized
from textcat_spark.core.parts import Parts
from textcat_spark.core.wording import some
from textcat_spark.corpus.guess.columns import LABEL_NAMES, NoLabels, could_be_labels, plain
from textcat_spark.corpus.readers import FORMAT_OF_SUFFIX, open_data_file
from textcat_spark.corpus.readers.data_file import DataFile
from textcat_spark.corpus.readers.dataframe import catalog_table, open_frame
from textcat_spark.corpus.readers.folder import MAIL, SPLIT, open_folder
from textcat_spark.corpus.readers.parquet import columnar_format, open_columnar
from textcat_spark.corpus.records import BATCH_BYTES, FIELDS, cleaned
from textcat_spark.corpus.request import Inventory, Request, TrainedOn
from textcat_spark.corpus.tasks import Read, SparkRead, distributed
from textcat_spark.errors import UserError
from textcat_spark.settings import InputSettings
from textcat_spark.storage.decoding import Decoder
from textcat_spark.storage.files import COMPRESSED, File
from textcat_spark.storage.listing import Listing, list_input, shared_depth
from textcat_spark.storage.tasks import for_each

SPLIT_FILE = re.compile(r"(?<![a-z])(?P<split>train|test|dev|val(id(ation)?)?)(ing)?(?![a-z])", re.IGNORECASE)
MIN_DATA_ROWS, MIN_CLASS_ROWS, MAX_CLASS_FILES = 20, 5, 1000
SKIPPED_EXAMPLES = 10
HEAD_BYTES = 2 << 20  # read from a data file to find its format, encoding and columns
# Only at the top of a corpus: in a class folder these may be documents.
README = re.compile(
    r"(read_?me([._-](en|zh|cn|zh[_-]\w+))?|licen[sc]e|copying|notice|changelog|citation|说明)(\.(txt|md|rst|cff|html|pdf))?"
    r"|(class(es)?|labels?|categories)(\.(txt|names)|[_-]?(names?|list|map|index|2id)(2[a-z]+)*\.\w+)"
    r"|dataset_infos?\.json",
    re.IGNORECASE,
)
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
    request = Request(
        "", settings, labels == "required", keep, len(inputs) == 1, trained, decoder=Decoder(settings.encoding)
    )
    try:
        reads, inventory = _open_all(inputs, request)
    except NoLabels as refusal:
        try:
            reads, inventory = _open_all(inputs, replace(request, class_files=True))
            _check_class_files(reads, request)
        except NoLabels:
            raise refusal from None
        classes = some(dict.fromkeys(str(table.label) for table in reads if isinstance(table, DataFile)))
        inventory.notes.append(f"No column is a label, so the files' names are the classes: {classes}.")
    if len(inventory.splits) > 1 and request.needs_labels:
        inventory.notes.append(
            f"The splits {some(sorted(inventory.splits))} were pooled. To keep one for testing, give it as --test."
        )
    for names in dict.fromkeys(some(each["label_columns"]) for each in inventory.inputs if "label_columns" in each):
        inventory.notes.append(f"The labels are the 0/1 columns {names}.")
    if not reads:
        raise UserError(f"The input is empty: {', '.join(map(str, inputs))}.")
    extra = [name for name in keep if name not in FIELDS]
    spread = distributed(reads)
    records = reduce(lambda first, second: first.union(second), [read.records for read in spread])
    return Corpus(
        documents=records.map_partitions(lambda batches: _tidied(batches, request)),
        kept=_kept_schema(extra, spread),
        keeps_text="text" in keep,
        encodings=inventory.encodings,
        skipped={reason: len(names) for reason, names in inventory.skipped.items()},
        skipped_examples={reason: names[:SKIPPED_EXAMPLES] for reason, names in inventory.skipped.items()},
        inputs=inventory.inputs,
        notes=inventory.notes,
    )


def _open_all(inputs: Sequence[str | DataFrame], request: Request) -> tuple[list[Read], Inventory]:
    reads: list[Read] = []
    inventory = Inventory()
    for each in inputs:
        if isinstance(each, DataFrame):
            reads.append(open_frame(each, "dataframe", replace(request, source="dataframe"), inventory))
        else:
            reads += _open_path(replace(request, source=str(each)), inventory)
    return reads, inventory


def _tidied(batches: Iterable[pa.RecordBatch], request: Request) -> Iterator[pa.RecordBatch]:
    for table in evenly_sized(batches, BATCH_BYTES):
        yield cleaned(table.combine_chunks().to_batches()[0], request)


def _kept_schema(names: list[str], spread: list[SparkRead]) -> StructType:
    fields = []
    for index, name in enumerate(names):
        kinds = [read.kept[index] if read.kept else StringType() for read in spread]
        if len(spelt := sorted({kind.simpleString() for kind in kinds})) > 1:
            raise UserError(f"Column {name!r} is {' and '.join(spelt)} in different inputs. Run them one by one.")
        fields.append(StructField(name, kinds[0]))
    return StructType(fields)


def _open_path(request: Request, inventory: Inventory) -> list[Read]:
    source, format = request.source, request.settings.format
    listings = [] if format == "table" else list_input(source, inventory.skipped)
    if listings:
        return [read for listing in listings for read in _open_listing(listing, request, inventory)]
    suffix = source.rpartition(".")[2].lower()
    names_a_file = "/" in source or suffix in (*FORMAT_OF_SUFFIX, "txt", "gz", "zip", "parquet")
    if (format == "table" or not (format or names_a_file)) and (
        table := catalog_table(source, is_named=format == "table")
    ) is not None:
        return [open_frame(table, "table", request, inventory)]
    if format == "table":
        raise UserError(f"Spark's catalog has no table {source}. Check the name and the catalog's settings.")
    raise UserError(f"The input {source} does not exist: no file, folder or table matches it. Check the path.")


def _open_listing(listing: Listing, request: Request, inventory: Inventory) -> list[Read]:
    if not listing.files:
        raise UserError(f"{listing.root} holds no documents or data files. Check the path.")
    everything, readmes = listing, _readmes(listing.files)
    listing = replace(
        listing, files=[f for f in listing.files if f not in readmes], whole=listing.whole and not readmes
    )
    format = request.settings.format or columnar_format(listing.files)
    if format not in ("parquet", "orc") and request.settings.where:
        raise UserError(
            f"--where chooses rows of a table, parquet or ORC, and {request.source} is none. Name its files instead."
        )
    if format not in ("parquet", "orc") and not request.settings.encoding:
        request = replace(request, decoder=request.decoder.narrowed(listing.samples()))
    if not request.needs_labels and request.trained.values("class_files") and 1 < len(listing.files) <= MAX_CLASS_FILES:
        request = replace(request, class_files=request.trained.classes >= {*_class_names(listing)})
    is_folder = format == "folder" or not (format or _holds_data_files(listing, request))
    if is_folder and len({file.name.rpartition("/")[0] for file in everything.files}) == 1:
        return open_folder(everything, request, inventory)  # among loose documents, any name may be one
    for file in readmes:
        inventory.skipped["readme, licence or class list"].append(str(file))
    if is_folder:
        return open_folder(listing, request, inventory)
    for file in listing.files:
        if not file.size:
            inventory.skipped["broken link" if file.is_broken_link else "empty file"].append(str(file))
        elif split := SPLIT_FILE.search(file.name):
            inventory.splits.add(split["split"].lower())
    listing = replace(listing, files=[file for file in listing.files if file.size])
    if format in ("parquet", "orc") and listing.files:
        return [open_columnar(listing, format, request, inventory)]
    return _open_data_files(listing, request, inventory)


def _readmes(files: list[File]) -> list[File]:
    others = [file for file in files if not README.fullmatch(file.name.rpartition("/")[2])]
    top = shared_depth(others)
    return sorted((file for file in set(files) - set(others) if others and file.name.count("/") <= top), key=str)


def _open_data_files(listing: Listing, request: Request, inventory: Inventory) -> list[Read]:
    if request.class_files and len(listing.files) > MAX_CLASS_FILES:
        raise NoLabels
    tables, files = [], listing.files
    opener = partial(
        open_data_file, request=replace(request, needs_labels=request.needs_labels and not request.class_files)
    )
    opened = for_each(files, opener, _bytes_to_open(files), [listing.root])
    for file, name, table in zip(files, _class_names(listing), opened, strict=True):
        if table:
            table_request = replace(table.request, needs_labels=request.needs_labels)
            tables.append(replace(table, label=name, request=table_request) if request.class_files else table)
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


def _bytes_to_open(files: list[File]) -> int:
    """Roughly. A file in an archive is reached through those before it, and a workbook is read whole."""
    return sum(file.size if file.member or file.suffix == "xlsx" else min(4 * file.size, HEAD_BYTES) for file in files)


def _class_names(listing: Listing) -> list[str]:
    """The class of each file, if it holds one: its top folder, or else its own name."""
    depth = shared_depth(listing.files)
    paths = [COMPRESSED.sub("", file.name).split("/")[depth:] for file in listing.files]
    names = [
        path[0] if path[1:] else re.sub(rf"(?i)\.({'|'.join(FORMAT_OF_SUFFIX)}|txt|dat)$", "", path[0])
        for path in paths
    ]
    return [re.sub(rf"(?i)^({'|'.join(LABEL_NAMES)})=", "", name) for name in names]


def _check_class_files(reads: list[Read], request: Request) -> None:
    """Names are classes only if no file has labels, and they are not the names of documents, days, parts or splits."""
    tables = [each for each in reads if isinstance(each, DataFile) and not each.columns.labels]
    names = {str(table.label) for table in tables}
    if not tables or len(tables) < len(reads) or any(SPLIT.fullmatch(name) or "=" in name for name in names):
        raise NoLabels
    if names <= request.trained.classes or (len(names) > 1 and request.settings.format == "lines"):
        return
    serial = len({re.sub(r"\d+", "", name) for name in names}) < len(names) or any(map(PART_FILE.search, names))
    files = [table.file for table in tables]
    rows = for_each(
        tables, lambda t: max(map(len, t.sample().values())), _bytes_to_open(files), [f.location for f in files]
    )
    if len(names) < 2 or serial or statistics.median(rows) < max(MIN_CLASS_ROWS, min(len(names), 100)):
        raise NoLabels


def _check_alike(tables: list[DataFile]) -> None:
    """A file that is unlike the others in its folder is probably not data."""

    def chosen(table: DataFile) -> list[str]:
        return [*table.columns.text, *(sorted(table.columns.labels) if table.request.needs_labels else [])]

    first = tables[0]
    for table in tables[1:]:
        if list(map(plain, chosen(table))) != list(map(plain, chosen(first))) and not table.label:
            raise UserError(
                f"The columns to read are {chosen(first)} in {first.file} but {chosen(table)} in {table.file}. "
                "If both are data, give each as an input of its own; if not, name only the data files."
            )


def _holds_data_files(listing: Listing, request: Request) -> bool:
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
    settings = request.settings
    if largest.suffix in FORMAT_OF_SUFFIX or request.class_files or settings.separator or settings.text_column:
        return True
    # Were they documents they would have no labels, so the data file's refusal is the more useful one.
    if_unclear = request.needs_labels and request.alone and depth == 0
    try:
        table = open_data_file(largest, replace(request, needs_labels=False, keep=()))
        if table is None or table.columns.label is None:
            return False
        if if_unclear or table.format not in ("csv", "tsv") or plain(table.columns.label) in LABEL_NAMES:
            return True
        labels = table.sample()[table.columns.label]  # a document may have a few lines that look like labelled rows
    except UserError:
        return if_unclear
    return len(labels) >= MIN_DATA_ROWS and could_be_labels(labels)
