"""CSV, TSV and the like, and plain lines, which are a table of one column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc

from textcat_spark.corpus.guess.columns import NoLabels, could_be_labels, is_number
from textcat_spark.corpus.guess.dialect import find_dialect, line_dialect
from textcat_spark.corpus.readers.data_file import DataFile
from textcat_spark.corpus.records import STRAY_QUOTES
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.rows import CELL_END, Cells, Grid, RowBlock
from textcat_spark.errors import UserError
from textcat_spark.storage.files import File

MANY_ROWS = 10  # no text has this many lines that look like rows by chance


@dataclass(frozen=True)
class DelimitedFile(DataFile):
    grid: Grid
    # The cells that tell a row from a line of prose, by place (from the right if they follow the text):
    # the values seen in a column that repeats them, or None for a column of numbers.
    marks: dict[int, frozenset[str] | None] = field(default_factory=dict)

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        return self.grid.cells(block, wanted).rejecting(self._doubtful_rows(block), STRAY_QUOTES)

    def _doubtful_rows(self, block: RowBlock) -> list[int]:
        """Two stray quotation marks in different rows are valid CSV for one long text. Only its lines give it away.

        Return the rows that may have swallowed a few others. One that surely has stops the run.
        """
        if not self.columns.text or self.dialect.line_end not in block.data:
            return []
        rows = block.rows()
        places = np.flatnonzero(pc.match_substring(rows, self.dialect.line_end))
        counts = {int(place): self._rows_within(rows[place].as_py()) for place in places}
        counts = {place: count for place, count in counts.items() if count}
        # A writer that quotes other fields as it should would not have left a quotation mark bare.
        quoted = pc.match_substring(rows, (self.dialect.separator or "\n").encode()) if counts and self.marks else []
        careful = len({*places, *np.flatnonzero(quoted)}) > len(counts)
        for place, count in counts.items():
            if not careful or (self.marks and count >= MANY_ROWS):
                raise UserError(
                    f"a quotation mark in row {block.first_row + place:,} opens a text that swallows "
                    f"{count - 1:,} more lines that are whole rows. Remove it, or "
                    "quote that row's text as CSV requires. If the lines "
                    "do belong to one text, save the file as JSON Lines or parquet."
                )
        return [block.first_row + place for place in counts if self.marks]

    def _rows_within(self, row: bytes) -> int:
        """How many of the row's lines are whole rows themselves, or 0 unless most are."""
        separator = self.dialect.separator or "\n"
        text = row.replace(CELL_END, separator.encode()).decode()
        lines = [line.split(separator) for line in text.split(self.dialect.line_end.decode()) if line.strip()]
        if not self.marks:  # only the number of cells can tell, which takes more lines
            count = sum(len(cells) == len(self.names) for cells in lines)
            return count if count >= max(0.9 * len(lines), 2 * MANY_ROWS / min(len(self.names), 5)) else 0
        whole = [cells for cells in lines if len(cells) >= len(self.names)]
        for place, known in self.marks.items():
            if len(whole) < 2:
                return 0
            cells = [line[place].strip().strip('"') for line in whole]
            # A sorted file has classes that its first rows do not show.
            repeated = {
                cell for cell, count in Counter(cells).items() if count >= MANY_ROWS / 2 and 0 < len(cell) <= 60
            }
            fits = [
                (not cell or is_number(cell)) if known is None else cell in known or cell in repeated for cell in cells
            ]
            whole = [line for line, fit in zip(whole, fits, strict=True) if fit]
        return len(whole) if len(whole) > max(1, len(lines) / 2) else 0


def open_lines(file: File, request: Request, head: bytes) -> DataFile:
    return DelimitedFile(file, request, "lines", ("text",), line_dialect(head), Grid(("text",))).with_columns()


def open_delimited(file: File, request: Request, head: bytes, format: str) -> DataFile:
    dialect, grid = find_dialect(head, request, "," if format == "csv" else "\t")
    return _prepared(DelimitedFile(file, request, format, grid.names, dialect, grid))


def open_table_or_lines(file: File, request: Request, head: bytes) -> DataFile:
    """Sentences hold commas too, so a .txt file of texts to label is a table only on good evidence."""
    settings, (dialect, grid) = request.settings, find_dialect(head, request, None)
    table = DelimitedFile(file, request, "csv" if dialect.separator in (",", ";") else "tsv", grid.names, dialect, grid)
    asked = settings.separator or settings.text_column or settings.id_column or settings.header
    if asked or grid.header or dialect.separator not in (None, ",", ";"):
        return _prepared(table)
    try:
        prepared = _prepared(table)
    except UserError as error:
        if request.needs_labels:
            raise NoLabels(str(error)) from None
        return open_lines(file, request, head)
    labels = table.sample()[prepared.columns.label] if prepared.columns.label else []
    repeats = len(labels) >= 2 * len(set(labels)) > 2 and not any(" " in label for label in labels)
    return prepared if request.needs_labels or repeats else open_lines(file, request, head)


def _prepared(table: DelimitedFile) -> DelimitedFile:
    """With its columns chosen, and what follows from them."""
    sample = table.sample()
    columns = table.with_columns(sample).columns
    marks: dict[int, frozenset[str] | None] = {}
    for index, (name, values) in enumerate(sample.items()):
        place = index if index < table.names.index(columns.text[0]) else index - len(sample)
        if name == columns.label or (not columns.label and name not in columns.text and could_be_labels(values)):
            marks[place] = frozenset(values)
        elif name not in columns.text and values and all(map(is_number, values)):
            marks[place] = None
    grid = table.grid.spilling_into_text(columns.text, [*columns.labels, columns.id])
    return replace(table, columns=columns, grid=grid, marks=marks)
