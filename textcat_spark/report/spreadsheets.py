"""Tables as files that Excel opens. Users' text stays text."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

SHEET_ROWS = 1_048_575  # under the headings
CELL_UNITS = 32_767  # of UTF-16
_EXACT_INTEGERS = 10**15  # Excel keeps 15 digits
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)([\t\r]|\s*[-=+@＝＋－＠])")


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: list[str]
    size: int
    batches: Iterable[pa.RecordBatch]

    def rows(self) -> Iterator[list[Any]]:
        """The headings, then the values, each a string, a number, a boolean or None."""
        yield self.columns
        for batch in self.batches:
            yield from ([_flat(value) for value in row] for row in zip(*map(_values, batch.columns), strict=True))


def _values(column: pa.Array) -> list[Any]:
    return (column.cast(pa.string()) if pa.types.is_timestamp(column.type) else column).to_pylist()


def _flat(value: Any) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, list):
        if any(isinstance(item, list) for item in value):
            return "; ".join(map(_flat, value))
        return ", ".join(f"{item:.6g}" if isinstance(item, float) else str(item) for item in value)
    is_exact = abs(value) < _EXACT_INTEGERS if isinstance(value, int) else isinstance(value, float)
    return value if is_exact and math.isfinite(value) else str(value)


def write_csv(path: Path, sheet: Sheet) -> None:
    """Excel takes a file for UTF-8 only if it has a byte-order mark, and runs a cell that looks like a formula."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = ([f"'{v}" if isinstance(v, str) and _FORMULA.match(v) else v for v in row] for row in sheet.rows())
        # With all text quoted, an Excel that divides fields at semicolons finds no formula within one.
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)


def write_workbook(path: Path, sheets: list[Sheet]) -> int:
    """Returns the number of texts that were cut to fit a cell."""
    import xlsxwriter

    cut = 0
    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as book:
        bold = book.add_format({"bold": True})
        for sheet in sheets:
            page = book.add_worksheet(sheet.name)
            page.freeze_panes(1, 0)
            page.autofilter(0, 0, sheet.size, len(sheet.columns) - 1)
            for column, name in enumerate(sheet.columns):
                page.set_column(column, column, 60 if name in ("text", "excerpt") else 16)
            for row, values in enumerate(sheet.rows()):
                for column, value in enumerate(values):
                    if isinstance(value, str):  # `write` would make formulas and links of some
                        fitted = value if len(value) <= CELL_UNITS // 2 else _fitted(value)
                        cut += len(fitted) < len(value)
                        page.write_string(row, column, fitted, None if row else bold)
                    elif value is not None:
                        page.write(row, column, value)
    return cut


def _fitted(text: str) -> str:
    return text.encode("utf-16-le")[: 2 * CELL_UNITS].decode("utf-16-le", "ignore")
