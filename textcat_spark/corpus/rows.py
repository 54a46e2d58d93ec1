"""Cutting text into rows, and rows into named cells, a block at a time.

The CSV readers of Spark, Arrow and Python all let one stray quote swallow the lines after it, and the last two
take only a separator of one character. Here a field is quoted only if its quote closes where a field can end.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.corpus.records import MALFORMED, MAX_ROW_BYTES, NO_STRING, is_blank, reason_where
from textcat_spark.errors import UserError

Row = list[str]
# Bytes that UTF-8 never uses, so they can mark the true boundaries whatever the cells hold.
CELL_END, ROW_END, _GAP = b"\xff", b"\xfe", b"\xfd"


def occurrences(data: bytes, byte: bytes) -> int:
    """Faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


class RowBlock(NamedTuple):
    first_row: int  # counted from 1
    data: bytes  # rows with ROW_END between them

    def rows(self) -> pa.Array:
        return pc.split_pattern(pa.array([self.data], pa.binary()), ROW_END).flatten()

    def cells(self) -> pa.ListArray:
        return pc.split_pattern(self.rows(), CELL_END).cast(pa.list_(pa.string()))

    def filled_lines(self) -> tuple[pa.Array, pa.Array]:
        """The numbers of the rows that are not blank, and those rows whole."""
        lines = self.rows().cast(pa.string())
        filled = pc.invert(is_blank(lines))
        return pa.array(self.first_row + np.arange(len(lines))).filter(filled), lines.filter(filled)


class Cells(NamedTuple):
    """Some columns of a block's records."""

    rows: pa.Array  # their numbers in the file
    columns: dict[str, pa.Array]
    reason: pa.Array

    def rejecting(self, rows: list[int], reason: str) -> "Cells":
        return (
            self._replace(reason=pc.if_else(pc.is_in(self.rows, pa.array(rows)), reason, self.reason)) if rows else self
        )


@dataclass(frozen=True)
class Dialect:
    separator: str | None = None  # None leaves each line whole
    quotes: bool = False
    # Whether one quoted field may hold both line ends and separators. Where the writer quoted nothing, two
    # quotation marks in different rows look just like that.
    trusts_quotes: bool = False
    backslashes: bool = False  # a quote inside a field is \" and not "", as Spark writes by default
    line_end: bytes = b"\n"

    def blocks(self, chunks: Iterable[bytes], more_follows: bool = False, row: int = 1) -> Iterator[RowBlock]:
        """`row` is the first one's number. With `more_follows`, a last row that may go on is left out."""
        dialect, marked, unread = self, b"", b""
        for chunk in chunks:
            lines, end, partial_line = (unread + chunk).rpartition(self.line_end)
            dialect = dialect.escaping(lines + end)
            more, unread = dialect._mark(lines + end, more_follows=len(unread) < MAX_ROW_BYTES // 2)
            unread += partial_line
            rows, end, marked = (marked + more).rpartition(ROW_END)
            if end:
                yield RowBlock(row, rows)
                row += occurrences(rows, ROW_END) + 1
            if len(marked) + len(unread) > MAX_ROW_BYTES:
                raise UserError(f"row {row:,} is over {MAX_ROW_BYTES >> 20} MB. Check --format.")
        if not more_follows and (unread := unread.rstrip(b"\x1a")):  # the end-of-file mark of DOS tools
            lines = unread.removesuffix(self.line_end) + self.line_end
            more, _ = dialect.escaping(lines)._mark(lines, more_follows=False)
            yield RowBlock(row, (marked + more).removesuffix(ROW_END))

    def escaping(self, lines: bytes) -> "Dialect":
        """With the way of escaping quotes that suits these lines. The first escaped quote may come anywhere."""
        if not self.quotes or not (self.backslashes or (b"\\" in lines and b'\\"' in lines)):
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


@dataclass(frozen=True)
class Grid:
    """Where a table lies in its rows."""

    names: tuple[str, ...]  # "1", "2", … for columns with no name
    header: tuple[str, ...] = ()  # the header's cells, as written
    first_row: int = 1
    # The column whose text may hold unquoted separators, and so takes a row's surplus cells.
    overflow: str | None = None
    separator: str = " "

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        rows, width = block.cells(), len(self.names)
        values, offsets = rows.values, rows.offsets.to_numpy()
        starts, ends = offsets[:-1], offsets[1:]
        # A row ends at its last filled cell, but not before the table does.
        filled = np.flatnonzero(~is_blank(values).to_numpy(zero_copy_only=False))
        filled_ends = np.append(0, filled + 1)[np.searchsorted(filled, ends)]
        ends = np.minimum(ends, np.maximum(filled_ends, starts + width))
        numbers = block.first_row + np.arange(len(starts))
        is_record = (numbers >= self.first_row) & ((filled_ends > starts) | (width == 1))
        if self.header:  # it comes again in files that were concatenated
            is_record &= np.asarray(pc.not_equal(block.rows(), CELL_END.join(map(str.encode, self.header))))
        starts, ends, numbers = starts[is_record], ends[is_record], numbers[is_record]

        surplus = np.maximum(ends - starts - width, 0)
        overflow = self.names.index(self.overflow) if self.overflow else width
        malformed = (surplus > 0) & (self.overflow is None)
        columns = {}
        for name in wanted:
            index = self.names.index(name)
            places = starts + index + (surplus if index > overflow else 0)
            malformed |= places >= ends
            if index == overflow and surplus.any():
                columns[name] = self._joined(values, places, np.minimum(places + surplus + 1, ends))
            else:
                columns[name] = values.take(pa.array(places, mask=places >= ends))
        reason = reason_where(malformed, MALFORMED) if malformed.any() else pa.repeat(NO_STRING, len(numbers))
        return Cells(pa.array(numbers), columns, reason)

    def spilling_into_text(self, text: Sequence[str], others: Sequence[str | None]) -> "Grid":
        """Surplus cells are surely part of the text only if no column but `others` could have held the separator."""
        free = [name for name in self.names if name not in others]
        return replace(self, overflow=free[0]) if text and free == [text[0]] else self

    def _joined(self, values: pa.Array, starts: np.ndarray, ends: np.ndarray) -> pa.Array:
        bounds = np.column_stack([np.minimum(starts, ends), ends]).ravel()
        spans = pa.ListArray.from_arrays(pa.array(bounds, pa.int32()), values)  # every other one is a gap
        return pc.binary_join(spans.take(np.arange(0, len(spans), 2)), self.separator)
