"""Files of many records that Spark's own readers would misread: delimited text, JSON, fastText and Excel."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.corpus.columns import (
    LABEL_NAMES,
    SAMPLE_ROWS,
    Chooser,
    Columns,
    NoLabels,
    Sample,
    could_be_labels,
    plain,
)
from textcat_spark.corpus.documents import is_blank, joined_texts, records, row_ids, undecodable
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.storage.decoding import CHUNK_BYTES, Decoder
from textcat_spark.corpus.storage.files import File, reading
from textcat_spark.corpus.tables import layouts
from textcat_spark.corpus.tables.arff import arff_layout, is_arff
from textcat_spark.corpus.tables.delimited import RowBlock
from textcat_spark.corpus.tables.json_records import Json, is_json, json_layout
from textcat_spark.corpus.tables.layouts import Delimited, FastText, Layout
from textcat_spark.corpus.tables.spreadsheets import Sheet, sheets
from textcat_spark.corpus.tables.stray_quotes import RowShape
from textcat_spark.errors import UserError
from textcat_spark.storage.hadoop import open_stream
from textcat_spark.storage.locations import Location

FORMAT_OF_SUFFIX = {"csv": "csv", "tsv": "tsv", "tab": "tsv", "arff": "arff"}
FORMAT_OF_SUFFIX |= dict.fromkeys(["json", "jsonl", "ndjson"], "json")
FORMAT_OF_SUFFIX |= dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], "xlsx")
# Formats that are refused by name: their suffixes, how they start, and a way to convert them.
UNREAD = {
    "XML": ("xml sgml sgm rss", rb"\s*<\?xml|\s*(<[A-Za-z!][^\n]*>\s*\n\s*){2}<[^\n]*>\s*(\n|$)", "pandas.read_xml"),
    "HTML": ("html htm", rb"(?i)\s*<(!doctype )?html", "pandas.read_html"),
    "YAML": ("yaml yml", None, "PyYAML"),
    "SQL": ("sql", None, "its database"),
    "SQLite": ("sqlite sqlite3", rb"SQLite format 3", "pandas.read_sql"),
    "Avro": ("avro", rb"Obj\x01", "Spark's Avro reader"),
    "Arrow": ("arrow feather", rb"ARROW1", "pyarrow"),
    "pickle": ("pkl pickle", None, "pandas.read_pickle"),
    "SPSS, Stata or R": ("sav dta rds rda rdata", None, "its own program"),
    "a mailbox": ("mbox pst msg", None, "Python's mailbox or the mail program"),
    "PDF, which is not text": ("pdf", rb"%PDF-", "pdftotext"),
    "a word processor's format": ("doc docx odt rtf wps", rb"\{\\rtf", "pandoc"),
    "an archive or compression": ("rar 7z lz4 snappy br", None, "the tool that packed it"),
}
SEPARATOR_OF_FORMAT: dict[str | None, str] = {"csv": ",", "tsv": "\t"}
# The start of a file is this much, and more while its lines are too long to compare.
HEAD_LINES, MAX_HEAD_BYTES = 50, 4 << 20
MIN_DATA_ROWS = 20


@dataclass(frozen=True)
class Table:
    file: File
    format: str
    layout: Layout
    columns: Columns
    request: Request
    decoder: Decoder | None  # None if the file is not text
    label: str | None = None  # of every record

    @property
    def location(self) -> Location:
        return self.file.location

    @property
    def text_bytes(self) -> int:
        return self.file.text_bytes

    @property
    def source(self) -> str:
        return self.request.source

    @property
    def encoding(self) -> str | None:
        """A file whose start is ASCII is presumed to be like the sample of its input."""
        if self.decoder is None:
            return None
        return self.decoder.encoding or (self.decoder.legacy[0] if len(self.decoder.legacy) == 1 else "utf-8")

    def blocks(self, stored: IO[bytes]) -> Iterator[RowBlock]:
        with self.file.content(stored) as stream:
            yield from self.layout.blocks(self.decoder.utf8_chunks(stream) if self.decoder else [stream.read()])

    def records(self, block: RowBlock) -> pa.RecordBatch:
        chosen = self.columns
        rows, cells, reason = self.layout.cells(block, chosen.used)
        text = joined_texts([cells[name] for name in chosen.text])
        ids = row_ids(self.file.name, rows)
        if chosen.id:
            ids = pc.if_else(is_blank(cells[chosen.id]), ids, pc.utf8_trim_whitespace(cells[chosen.id]))
        return records(
            len(rows),
            {name: cells[column] for name, column in chosen.kept.items()},
            source=self.source,
            file=None if self.request.needs_labels else str(self.file),
            id=ids,
            label=cells[chosen.label] if chosen.label else self.label,
            text=text,
            reason=pc.coalesce(reason, undecodable(text)),
        )


def open_table(file: File, request: Request) -> Table | None:
    """Look at the start of the file. None if it is empty."""
    format = request.settings.format or FORMAT_OF_SUFFIX.get(file.suffix)
    if format == "xlsx":
        return _open_workbook(file, request)
    with reading(file):
        with file.open() as stream:
            start = stream.read(CHUNK_BYTES) + stream.readline(CHUNK_BYTES)
        if not request.settings.format:
            _check_format(file, start)
        decoder = request.decoder
        if not start.isascii() or b"\0" in start[:2]:
            decoder = replace(decoder, encoding=decoder.detect(start))
        with file.open() as stream:
            head = _head(decoder.utf8_chunks(stream))
        if not head.strip():
            return None
        _check_is_text(head, decoder.encoding or "utf-8")
        with file.open() as stream:
            format, layout = _layout(head, decoder.utf8_chunks(stream), format, request)
        with file.open() as stream:
            blocks = list(itertools.islice(layout.blocks(decoder.utf8_chunks(stream)), 1 + len(head) // CHUNK_BYTES))
    if format != "text":
        return replace(_table(file, format, layout, blocks, request), decoder=decoder)
    return replace(_table_or_lines(file, layout, blocks, request, layouts.plain_lines(head)), decoder=decoder)


def first_rows(table: Table) -> Sample:
    with reading(table.file), open_stream(table.location) as stored:
        return _sample(table.layout, list(itertools.islice(table.blocks(stored), 1)))


def _check_format(file: File, start: bytes) -> None:
    named = [name for name, (suffixes, _, _) in UNREAD.items() if file.suffix in suffixes.split()]
    start = start.removeprefix(b"\xef\xbb\xbf")
    for name in named + [name for name, (_, magic, _) in UNREAD.items() if magic and re.match(magic, start)]:
        raise UserError(
            f"it is {name}, which cannot be read here. Convert it to CSV, JSON Lines, parquet or plain text, as with "
            f"{UNREAD[name][2]}; or give --format if it is one of those, or --format folder if it is one document."
        )


def is_data_file(file: File, request: Request, if_unclear: bool) -> bool:
    """Whether a file holds labelled rows. A document may have a few lines that look like them."""
    try:
        table = open_table(file, replace(request, needs_labels=False, keep=()))
    except UserError:
        return if_unclear
    if table is None or table.columns.label is None:
        return False
    if not isinstance(table.layout, Delimited) or plain(table.columns.label) in LABEL_NAMES:
        return True
    labels = first_rows(table)[table.columns.label]
    return if_unclear or (len(labels) >= MIN_DATA_ROWS and could_be_labels(labels))


def _head(chunks: Iterator[bytes]) -> bytes:
    """The first whole lines."""
    head = b""
    for chunk in chunks:
        if head.count(b"\n") >= HEAD_LINES or len(head) >= MAX_HEAD_BYTES:
            return head[: head.rfind(b"\n") + 1] or head
        head += chunk
    return head


def _check_is_text(head: bytes, encoding: str) -> None:
    start = head[:4096]
    if sum(byte < 9 and byte != 1 for byte in start) > len(start) / 10 or start.startswith((b"%PDF", b"PK\3\4")):
        raise UserError(f"it is not text in {encoding}. Give its --format or --encoding, or convert it.")


def _layout(head: bytes, chunks: Iterator[bytes], format: str | None, request: Request) -> tuple[str, Layout]:
    """The format "text" is a file whose name says nothing."""
    if format == "lines":
        return format, layouts.plain_lines(head)
    if format is None and request.settings.separator is None:
        format = (
            "json" if is_json(head) else "arff" if is_arff(head) else "fasttext" if layouts.is_fasttext(head) else None
        )
    if format == "json":
        return format, json_layout(head, chunks)
    if format == "arff":
        return format, arff_layout(head)
    if format == "fasttext":
        return format, FastText(layouts.line_dialect(head))
    return format or "text", layouts.delimited(head, request, SEPARATOR_OF_FORMAT.get(format))


def _table_or_lines(file: File, layout: Layout, blocks: list[RowBlock], request: Request, lines: Layout) -> Table:
    """Sentences hold commas too, so a .txt file of texts to label is a table only on good evidence."""
    assert isinstance(layout, Delimited)
    settings = request.settings
    format = "csv" if layout.dialect.separator in (",", ";") else "tsv"
    asked = settings.separator or settings.text_column or settings.id_column or settings.header
    if asked or layout.grid.header or layout.dialect.separator not in (None, ",", ";"):
        return _table(file, format, layout, blocks, request)
    try:
        table = _table(file, format, layout, blocks, request)
        if request.needs_labels:
            return table
        labels = _sample(layout, blocks)[table.columns.label] if table.columns.label else []
        if len(labels) >= 2 * len(set(labels)) > 2 and not any(" " in label.strip() for label in labels):
            return table
    except UserError as error:
        if request.needs_labels:
            raise NoLabels(str(error)) from None
    return _table(file, "lines", lines, blocks=[], request=request)


def _open_workbook(file: File, request: Request) -> Table | None:
    with reading(file), file.open() as stream:
        found = sheets([stream.read()], request)
    tables, refusals = {}, []
    for sheet, block in found:
        try:
            tables[sheet.name] = _table(file, "xlsx", sheet, [block], request)
        except UserError as error:  # a sheet of notes, perhaps
            refusals.append(error)
    if len(tables) > 1:
        raise UserError(f"{file} has data in the sheets {list(tables)}. Choose one with --sheet.")
    if refusals and not tables:
        raise refusals[0]
    return next(iter(tables.values()), None)


def _table(file: File, format: str, layout: Layout, blocks: list[RowBlock], request: Request) -> Table:
    sample = functools.cache(lambda: _sample(layout, blocks))
    columns = Chooser(str(file), layout.names, sample, request).choose()
    if isinstance(layout, Json):
        layout = replace(layout, columns=columns)
    elif isinstance(layout, Delimited | Sheet) and (overflow := _overflow(layout.names, columns)):
        layout = replace(layout, grid=replace(layout.grid, overflow=overflow))
    if isinstance(layout, Delimited) and layout.dialect.quotes:
        layout = replace(layout, shape=RowShape.of(layout.dialect, sample(), columns))
    return Table(file, format, layout, columns, request, None)


def _overflow(names: Sequence[str], columns: Columns) -> str | None:
    """Surplus cells are surely part of the text only if no other column could have held the separator."""
    free = [name for name in names if name not in (columns.label, columns.id)]
    return free[0] if free == list(columns.text[:1]) else None


def _sample(layout: Layout, blocks: list[RowBlock]) -> Sample:
    sample: Sample = {name: [] for name in layout.names}
    for block in blocks:
        cells = layout.cells(block, layout.names).columns
        for name, values in sample.items():
            wanted = max(0, SAMPLE_ROWS - len(values))
            values += [cell.strip() for cell in cells[name][:wanted].to_pylist() if cell and cell.strip()]
    return sample
