"""Splitting a file of lines into byte ranges of whole rows.

A line may begin inside a quoted field, and a record's id is its row number. So tasks first guess where rows begin,
and count the rows up to the next guess. The first range surely begins with a row; one that ends with a whole row
proves the next guess, and one that does not is joined to the next.
"""

import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

from textcat_spark.corpus.records import MAX_ROW_BYTES
from textcat_spark.corpus.rows import ROW_END, Dialect, RowBlock, occurrences
from textcat_spark.errors import UserError
from textcat_spark.storage.decoding import Decoder
from textcat_spark.storage.files import reading
from textcat_spark.storage.locations import Location
from textcat_spark.storage.tasks import dealt

LOOK_BACK_BYTES = 1 << 20  # a parse that starts inside a quoted field finds its feet once that field ends


@dataclass(frozen=True)
class Lines:
    """An uncompressed file in which the byte LF ends a line."""

    location: Location
    size: int
    dialect: Dialect
    decoder: Decoder

    def blocks(self, stream: Any, more_follows: bool = False, row: int = 1) -> Iterator[RowBlock]:
        return self.dialect.blocks(self.decoder.utf8_chunks(stream), more_follows, row)


@dataclass(frozen=True)
class ByteRange:
    lines: Lines
    start: int
    end: int | None  # None for the rest of the file
    rows: int | None = None  # None until it is known to end with a whole row
    rows_above: int = 0

    @property
    def is_known(self) -> bool:
        return self.rows is not None or self.end is None

    @property
    def size(self) -> int:
        return (self.lines.size if self.end is None else self.end) - self.start

    def blocks(self, stored: IO[bytes]) -> Iterator[RowBlock]:
        stored.seek(self.start)
        return self.lines.blocks(stored if self.end is None else _Slice(stored, self.size), row=self.rows_above + 1)


class _Slice:
    """The next bytes of a stream."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._left, self.line_ends = stream, size, 0

    def read(self, size: int) -> bytes:
        return self._counted(self._stream.read(min(size, self._left)))

    def readline(self, size: int) -> bytes:
        return self._counted(self._stream.readline(min(size, self._left)))

    def _counted(self, data: bytes) -> bytes:
        self._left -= len(data)
        self.line_ends += occurrences(data, b"\n")
        return data


def byte_ranges(files: Sequence[tuple[Lines, int]]) -> list[list[ByteRange]]:
    """Each file in up to so many ranges of about one size. This takes a Spark job, and rarely more."""
    ranges = []
    for lines, count in files:
        starts = [lines.size * number // count for number in range(count)]
        ranges.append([ByteRange(lines, start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)])
    count_rows = _counted_between_guesses
    while unknown := [each for file in ranges for each in file if not each.is_known]:
        tasks = dealt([[each] for each in unknown], [each.lines.location for each in unknown])
        counted = iter(tasks.map(count_rows).collect())
        ranges = [_joined([each if each.is_known else next(counted) for each in file]) for file in ranges]
        count_rows = _counted
    return ranges


def _joined(ranges: list[ByteRange]) -> list[ByteRange]:
    """Each range with its place, and joined to the next if it ends within a row."""
    joined = ranges[:1]
    for previous, each in itertools.pairwise(ranges):
        last = joined[-1]
        if last.end is None:
            break
        if previous.is_known:
            rows = each.rows if each.start == last.end else None
            joined.append(replace(each, start=last.end, rows=rows, rows_above=last.rows_above + (last.rows or 0)))
        else:
            joined[-1] = replace(last, end=each.end)
    return joined


def _counted_between_guesses(span: ByteRange) -> ByteRange:
    """Neighbours make the same guess, because it depends only on the place."""
    with reading(span.lines.location), span.lines.location.open() as stored:
        start, end = (_row_start(span.lines, stored, place) if place else 0 for place in (span.start, span.end))
    return _counted(replace(span, start=start, end=max(start, end)))


def _counted(span: ByteRange) -> ByteRange:
    with reading(span.lines.location), span.lines.location.open() as stored:
        stored.seek(span.start)
        piece = _Slice(stored, span.size)
        try:
            rows, lines = _whole_rows(span.lines, piece)
        except UserError:  # the task that reads on from here will name the row
            return replace(span, end=None)
    return replace(span, rows=rows if lines == piece.line_ends else None)


def _row_start(lines: Lines, stored: IO[bytes], place: int) -> int:
    """Where the last row that ends near `place` seems to end."""
    stored.seek(max(0, place - LOOK_BACK_BYTES))
    stored.readline(MAX_ROW_BYTES)
    start = stored.tell()
    window = stored.read(max(0, place - start))
    _, whole_lines = _whole_rows(lines, io.BytesIO(window))
    return start + len(window) - len(window.split(b"\n", whole_lines)[-1])


def _whole_rows(lines: Lines, stream: Any) -> tuple[int, int]:
    """How many rows end in the stream, and how many lines they take."""
    rows = inner_line_ends = 0
    for block in lines.blocks(stream, more_follows=True):
        rows += occurrences(block.data, ROW_END) + 1
        inner_line_ends += occurrences(block.data, b"\n")
    return rows, rows + inner_line_ends
