"""Cutting delimited text into rows and cells, a block at a time.

The CSV readers of Spark, Arrow and Python all let one stray quote swallow the lines after it, and the last two
take only a separator of one character. Here a field is quoted only if its quote closes where a field can end.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.corpus.checks import MAX_ROW_BYTES
from textcat_spark.errors import UserError

# Bytes that UTF-8 never uses, so they can mark the true boundaries whatever the cells hold.
CELL_END, ROW_END, _GAP = b"\xff", b"\xfe", b"\xfd"


class RowBlock(NamedTuple):
    first_row: int  # counted from 1
    data: bytes  # rows with ROW_END between them

    def rows(self) -> pa.Array:
        return pc.split_pattern(pa.array([self.data], pa.binary()), ROW_END).flatten()

    def cells(self) -> pa.ListArray:
        return pc.split_pattern(self.rows(), CELL_END).cast(pa.list_(pa.string()))


@dataclass(frozen=True)
class Dialect:
    separator: str | None = None  # None leaves each line whole
    quotes: bool = False
    # Whether one quoted field may hold both line ends and separators. Where the writer quoted nothing, two
    # quotation marks in different rows look just like that.
    trusts_quotes: bool = False
    backslashes: bool = False  # a quote inside a field is \" and not "", as Spark writes by default
    line_end: bytes = b"\n"

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[RowBlock]:
        dialect, row, marked, unread = self, 1, b"", b""
        for chunk in chunks:
            lines, end, partial_line = (unread + chunk).rpartition(self.line_end)
            dialect = dialect.escaping(lines + end)
            more, unread = dialect._mark(lines + end, more_follows=len(unread) < MAX_ROW_BYTES // 2)
            unread += partial_line
            rows, end, marked = (marked + more).rpartition(ROW_END)
            if end:
                yield RowBlock(row, rows)
                row += rows.count(ROW_END) + 1
            if len(marked) + len(unread) > MAX_ROW_BYTES:
                raise UserError(f"row {row:,} is over {MAX_ROW_BYTES >> 20} MB. Check --format.")
        if unread := unread.rstrip(b"\x1a"):  # the end-of-file mark of DOS tools
            lines = unread.removesuffix(self.line_end) + self.line_end
            more, _ = dialect.escaping(lines)._mark(lines, more_follows=False)
            yield RowBlock(row, (marked + more).removesuffix(ROW_END))

    def escaping(self, lines: bytes) -> "Dialect":
        """With the way of escaping quotes that suits these lines. The first escaped quote may come anywhere."""
        if not self.quotes or (not self.backslashes and b'\\"' not in lines):
            return self
        strays = self.stray_quotes(lines)
        other = replace(self, backslashes=not self.backslashes)
        return other if strays and other.stray_quotes(lines) < strays else self

    def stray_quotes(self, text: bytes) -> int:
        """How many quotation marks belong to no quoted field."""
        return self._quoted_field(more_follows=True).sub(b"", text).count(b'"')

    def _mark(self, lines: bytes, more_follows: bool) -> tuple[bytes, bytes]:
        """Mark the ends of cells and rows. A quoted field that is still open is handed back unread."""
        # Even parts lie outside quotes and odd parts inside. Each kind is joined, so that no loop runs in Python.
        parts = self._quoted_field(more_follows).split(lines) if self.quotes else [lines]
        unread = b""
        if len(parts) > 1 and not parts[-1]:
            unread, parts = b'"' + parts[-2], parts[:-2]
        outside = _GAP.join(parts[0::2])
        if self.line_end == b"\n" and b"\r" in outside:
            outside = outside.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n")  # twice, for \r\r\n
        outside = outside.replace(self.line_end, ROW_END)
        if self.separator:
            outside = outside.replace(self.separator.encode(), CELL_END)
        if len(parts) == 1:
            return outside, unread
        parts[0::2] = outside.split(_GAP)
        parts[1::2] = _GAP.join(parts[1::2]).replace(b'\\"' if self.backslashes else b'""', b'"').split(_GAP)
        return b"".join(parts), unread

    def _quoted_field(self, more_follows: bool) -> re.Pattern[bytes]:
        end = re.escape(self.line_end)
        separator = re.escape(self.separator.encode()) if self.separator else end
        opening = rb'"(?:(?<![^%b]")|(?<=%b")|(?<=%b "))' % (end, separator, separator)
        special, escape = (rb'"\\', rb"\\.") if self.backslashes else (b'"', b'""')
        body = rb"(?:[^%b]++|%b)*+" % (special, escape)
        if not self.trusts_quotes:
            body = rb"(?:[^%b%b]++|%b)*+|(?:(?!%b)[^%b]|%b)*+" % (special, end, escape, separator, special, escape)
        closing = rb'" *(?=%b|\r*%b)' % (separator, end) + (rb"|\Z" if more_follows else b"")
        return re.compile(rb"%b(%b)(?:%b)" % (opening, body, closing), re.DOTALL)
