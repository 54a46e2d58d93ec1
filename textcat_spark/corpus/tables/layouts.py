"""Formats with a record on each line, and what the start of a file says about them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.corpus.checks import SEVERAL_LABELS, STRAY_QUOTES
from textcat_spark.corpus.columns import LABEL_NAMES, SAMPLE_ROWS, TEXT_NAMES, TITLE_NAMES, plain
from textcat_spark.corpus.documents import NO_STRING, is_blank, reason_where
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.tables.delimited import Dialect, RowBlock
from textcat_spark.corpus.tables.grid import MAX_TITLE_ROWS, Cells, Grid, Row, find_grid
from textcat_spark.corpus.tables.stray_quotes import RowShape

SEPARATORS = ["\t", "_!_", "\x01", "|||", ",", ";", "|"]  # the less likely in a text, the earlier
FASTTEXT_LABEL = "(?:^|\\s)__label__(?P<label>[^\\s\xa0\u3000]+)"


class Layout(Protocol):
    """How one file's bytes become named columns."""

    @property
    def names(self) -> Sequence[str]: ...

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[RowBlock]: ...

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells: ...


@dataclass(frozen=True)
class Delimited:
    dialect: Dialect
    grid: Grid
    shape: RowShape | None = None  # known once the columns are chosen

    @property
    def names(self) -> Sequence[str]:
        return self.grid.names

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[RowBlock]:
        return self.dialect.blocks(chunks)

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        cells = self.grid.cells(block, wanted)
        if not self.shape or not (doubtful := self.shape.doubtful_rows(block)):
            return cells
        return cells._replace(reason=pc.if_else(pc.is_in(cells.rows, pa.array(doubtful)), STRAY_QUOTES, cells.reason))


@dataclass(frozen=True)
class FastText:
    dialect: Dialect
    names = ("label", "text")

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[RowBlock]:
        return self.dialect.blocks(chunks)

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        numbers, lines = filled_lines(block)
        several = pc.greater(pc.count_substring(lines, "__label__"), 1)
        label = pc.utf8_rtrim(pc.struct_field(pc.extract_regex(lines, FASTTEXT_LABEL), "label"), ",")
        text = pc.utf8_trim_whitespace(pc.replace_substring_regex(lines, FASTTEXT_LABEL, ""))
        columns = {"label": pc.if_else(several, NO_STRING, label), "text": text}
        return Cells(numbers, columns, reason_where(several, SEVERAL_LABELS))


def filled_lines(block: RowBlock) -> tuple[pa.Array, pa.Array]:
    """The lines that are not blank, with their numbers."""
    lines = block.rows().cast(pa.string())
    filled = pc.invert(is_blank(lines))
    return pa.array(block.first_row + np.arange(len(lines))).filter(filled), lines.filter(filled)


def line_dialect(head: bytes) -> Dialect:
    """Old Macintosh files, which Excel still writes, end their lines with CR alone."""
    crlf = head.count(b"\r\n")
    return Dialect(line_end=b"\r" if head.count(b"\r") - crlf > 2 * head.count(b"\n") and not crlf else b"\n")


def plain_lines(head: bytes) -> Delimited:
    return Delimited(line_dialect(head), Grid(("text",)))


def is_fasttext(head: bytes) -> bool:
    lines = [line for line in head.splitlines()[:SAMPLE_ROWS] if line.strip()]
    return sum(bool(re.search(FASTTEXT_LABEL, line.decode())) for line in lines) > len(lines) / 2


def delimited(head: bytes, request: Request, expected: str | None) -> Delimited:
    """`expected` is the separator that the file's name or --format suggests."""
    settings, trained = request.settings, request.trained
    separator, first_row = settings.separator, 1
    # Every text has spaces, so they separate only where there must be a label.
    known = [each for each in trained.values("separator") if each != " " or request.needs_labels] + SEPARATORS
    if excel_hint := re.match(rb'"?sep=(.)"?[\r\n]', head):
        separator, first_row = separator or excel_hint[1].decode(), 2
    candidates = [separator] if separator else [each for each in known if each.encode() in head]
    dialects = [_quoting(head, candidate) for candidate in candidates]
    rows = {dialect: _rows(head, dialect) for dialect in dialects}
    fits = {dialect: _fit(rows[dialect]) + 0.05 * (dialect.separator == expected) for dialect in dialects}
    best = max(dialects, key=lambda dialect: fits[dialect], default=None)
    if best is None or (not separator and (fits[best] < 0.5 or _one_named_column(rows[best]))):
        best = replace(line_dialect(head), quotes=expected is not None, trusts_quotes=expected == ",")
    grid = find_grid(rows.get(best) or _rows(head, best), request, best.separator or " ", first_row)
    return Delimited(best, grid)


def _quoting(head: bytes, separator: str) -> Dialect:
    doubled = replace(line_dialect(head), separator=separator, quotes=True, trusts_quotes=True)
    if b'"' not in head:
        return replace(doubled, trusts_quotes=separator in ",;")
    best = doubled.escaping(head + b"\n")
    # Tab-separated files are mostly written with no quoting. One that has it shows more than a chance pair
    # of quotation marks, and leaves none over.
    if separator in ",;" or (head.count(b'"') > 2 and best.stray_quotes(head + b"\n") == 0):
        return best
    return replace(doubled, trusts_quotes=False)


def _rows(head: bytes, dialect: Dialect) -> list[Row]:
    rows = [row for block in dialect.blocks([head]) for row in block.cells()[:SAMPLE_ROWS].to_pylist()]
    return rows[:SAMPLE_ROWS]


def _fit(rows: list[Row]) -> float:
    """How well a separator explains the rows: best if it shows a header, good if all have one width."""
    rows = [row for row in rows if "".join(row).strip()]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    names = TEXT_NAMES | TITLE_NAMES | LABEL_NAMES
    named = any(len(row) > 1 and sum(plain(cell) in names for cell in row) > 1 for row in rows[:MAX_TITLE_ROWS])
    is_punctuation = sum(row[-1].startswith(" ") for row in rows) > len(rows) / 2
    return named - 0.1 * is_punctuation + (2 * widths.total() + max(widths.values())) / (3 * len(rows))


def _one_named_column(rows: list[Row]) -> bool:
    """Whether the header is a lone "text", so that the commas below it belong to the texts."""
    names = TEXT_NAMES | TITLE_NAMES | LABEL_NAMES
    headers = [row for row in rows[:MAX_TITLE_ROWS] if any(plain(cell) in names for cell in row)]
    return bool(headers) and headers[0] is rows[0] and all(len(row) == 1 for row in headers)
