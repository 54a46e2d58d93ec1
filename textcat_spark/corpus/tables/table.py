"""Files of many records that Spark's own readers would misread: delimited text, JSON, fastText and Excel."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.corpus.columns import LABEL_NAMES, SAMPLE_ROWS, Chooser, Columns, Sample, could_be_labels, plain
from textcat_spark.corpus.documents import is_blank, joined_texts, records, row_ids, undecodable
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.storage.decoding import CHUNK_BYTES, stream_encoding, utf8_chunks
from textcat_spark.corpus.storage.files import File, reading
from textcat_spark.corpus.tables import layouts
from textcat_spark.corpus.tables.delimited import RowBlock
from textcat_spark.corpus.tables.json_records import Json, is_json, json_layout
from textcat_spark.corpus.tables.layouts import Delimited, FastText, Layout
from textcat_spark.corpus.tables.spreadsheets import Sheet, sheets
from textcat_spark.errors import UserError
from textcat_spark.storage.locations import Location

FORMAT_OF_SUFFIX = {"csv": "csv", "tsv": "tsv", "tab": "tsv"}
FORMAT_OF_SUFFIX |= dict.fromkeys(["json", "jsonl", "ndjson"], "json")
FORMAT_OF_SUFFIX |= dict.fromkeys(["xlsx", "xlsm", "xls", "ods"], "xlsx")
SEPARATOR_OF_FORMAT: dict[str | None, str] = {"csv": ",", "tsv": "\t"}
# The start of a file is this much, and more while its lines are too long to compare.
HEAD_LINES, MAX_HEAD_BYTES = 50, 4 << 20
MIN_DATA_ROWS = 20


@dataclass(frozen=True)
class Table:
    source: str
    file: File
    format: str
    layout: Layout
    columns: Columns
    needs_labels: bool

    @property
    def location(self) -> Location:
        return self.file.location

    @property
    def text_bytes(self) -> int:
        return self.file.text_bytes

    @property
    def encoding(self) -> str | None:
        return getattr(self.layout, "encoding", None)

    def blocks(self, stored: IO[bytes]) -> Iterator[RowBlock]:
        with self.file.content(stored) as stream:
            yield from self.layout.blocks(stream)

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
            file=None if self.needs_labels else str(self.file),
            id=ids,
            label=cells[chosen.label] if chosen.label else None,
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
            encoding = stream_encoding(stream, request.settings.encoding)
        with file.open() as stream:
            head = _head(utf8_chunks(stream, encoding))
        if not head.strip():
            return None
        _check_is_text(head, encoding)
        format, layout = _layout(file, head, encoding, format, request)
        with file.open() as stream:
            blocks = list(itertools.islice(layout.blocks(stream), 1 + len(head) // CHUNK_BYTES))
    if format != "text":
        return _table(file, format, layout, blocks, request)
    return _table_or_lines(file, layout, blocks, request, layouts.plain_lines(head, encoding))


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
    with reading(file), file.open() as stream:
        labels = _sample(table.layout, list(itertools.islice(table.layout.blocks(stream), 1)))[table.columns.label]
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


def _layout(file: File, head: bytes, encoding: str, format: str | None, request: Request) -> tuple[str, Layout]:
    """The format "text" is a file whose name says nothing."""
    if format == "lines":
        return format, layouts.plain_lines(head, encoding)
    if format is None and request.settings.separator is None:
        format = "json" if is_json(head) else "fasttext" if layouts.is_fasttext(head) else None
    if format == "json":
        with file.open() as stream:
            return format, json_layout(head, encoding, stream)
    if format == "fasttext":
        return format, FastText(encoding, layouts.line_dialect(head))
    return format or "text", layouts.delimited(head, encoding, request.settings, SEPARATOR_OF_FORMAT.get(format))


def _table_or_lines(file: File, layout: Layout, blocks: list[RowBlock], request: Request, lines: Layout) -> Table:
    """Sentences hold commas too, so a .txt file of texts to label is a table only on good evidence."""
    assert isinstance(layout, Delimited)
    settings = request.settings
    format = "csv" if layout.dialect.separator in (",", ";") else "tsv"
    asked = settings.separator or settings.text_column or settings.id_column or settings.header
    if request.needs_labels or asked or layout.grid.header or layout.dialect.separator not in (None, ",", ";"):
        return _table(file, format, layout, blocks, request)
    try:
        table = _table(file, format, layout, blocks, request)
        labels = _sample(layout, blocks)[table.columns.label] if table.columns.label else []
        if len(labels) >= 2 * len(set(labels)) > 2 and not any(" " in label.strip() for label in labels):
            return table
    except UserError:
        pass
    return _table(file, "lines", lines, blocks=[], request=request)


def _open_workbook(file: File, request: Request) -> Table | None:
    with reading(file), file.open() as stream:
        found = sheets(stream, request.settings)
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
        layout = replace(layout, label=columns.label)
    elif isinstance(layout, Delimited | Sheet) and (overflow := _overflow(layout.names, columns)):
        layout = replace(layout, grid=replace(layout.grid, overflow=overflow))
    return Table(request.source, file, format, layout, columns, request.needs_labels)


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
