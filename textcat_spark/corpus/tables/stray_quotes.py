"""Two stray quotation marks in different rows are valid CSV for one long text. Only its lines give it away."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from textcat_spark.corpus.columns import Columns, Sample, could_be_labels, is_number
from textcat_spark.corpus.tables.delimited import CELL_END, Dialect, RowBlock
from textcat_spark.errors import UserError

MANY_ROWS = 10  # no text has this many lines that look like rows by chance


@dataclass(frozen=True)
class RowShape:
    """What a whole row of one file looks like."""

    dialect: Dialect
    width: int
    # The cells that tell a row from a line of prose, by place (from the right if they follow the text):
    # the values seen in a column that repeats them, or None for a column of numbers.
    marks: dict[int, frozenset[str] | None]

    @staticmethod
    def of(dialect: Dialect, sample: Sample, columns: Columns) -> "RowShape":
        marks: dict[int, frozenset[str] | None] = {}
        width, text = len(sample), list(sample).index(columns.text[0])
        for index, (name, values) in enumerate(sample.items()):
            place = index if index < text else index - width
            if name == columns.label or (not columns.label and name not in columns.text and could_be_labels(values)):
                marks[place] = frozenset(values)
            elif name not in columns.text and values and all(map(is_number, values)):
                marks[place] = None
        return RowShape(dialect, width, marks)

    def doubtful_rows(self, block: RowBlock) -> list[int]:
        """Rows that may have swallowed a few others. One that surely has stops the run."""
        if self.dialect.line_end not in block.data:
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
            count = sum(len(cells) == self.width for cells in lines)
            return count if count >= max(0.9 * len(lines), 2 * MANY_ROWS / min(self.width, 5)) else 0
        whole = [cells for cells in lines if len(cells) >= self.width]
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
