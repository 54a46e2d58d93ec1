"""Excel workbooks. A sheet is read whole, which the format's own limit of a million rows keeps in bounds."""

import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from textcat_spark.corpus.checks import check_expansion
from textcat_spark.corpus.columns import SAMPLE_ROWS, plain
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.tables.delimited import CELL_END, ROW_END, RowBlock
from textcat_spark.corpus.tables.grid import Cells, Grid, Row, find_grid
from textcat_spark.errors import UserError

ROWS_PER_BLOCK = 500


@dataclass(frozen=True)
class Sheet:
    name: str
    grid: Grid

    @property
    def names(self) -> Sequence[str]:
        return self.grid.names

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[RowBlock]:
        rows = _rows(_workbook(chunks), self.name)
        for start in range(0, len(rows), ROWS_PER_BLOCK):
            yield _block(rows[start : start + ROWS_PER_BLOCK], start + 1)

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        return self.grid.cells(block, wanted)


def sheets(chunks: Iterable[bytes], request: Request) -> list[tuple[Sheet, RowBlock]]:
    """The sheet that was asked for, or else each visible one that is not empty; each with its first rows."""
    workbook, settings = _workbook(chunks), request.settings
    names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if settings.sheet is not None:
        names = [name for name in workbook.sheet_names if plain(name) == plain(settings.sheet)]
        if not names:
            raise UserError(f"it has no sheet {settings.sheet!r}. Give --sheet one of {workbook.sheet_names}.")
    heads = {name: _rows(workbook, name, SAMPLE_ROWS) for name in names}
    return [(Sheet(name, find_grid(rows, request, ",")), _block(rows, 1)) for name, rows in heads.items() if rows]


def _workbook(chunks: Iterable[bytes]) -> CalamineWorkbook:
    data = b"".join(chunks)
    if zipfile.is_zipfile(io.BytesIO(data)):
        check_expansion(len(data), sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(data))
    except CalamineError as error:
        raise UserError(f"it is not a workbook that opens ({error}). Save it again, or give --format.") from None


def _rows(workbook: CalamineWorkbook, name: str, limit: int | None = None) -> list[Row]:
    try:
        try:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except MergedCellsNotSupported:  # OpenDocument
            sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
        rows = [[_text(cell) for cell in row] for row in sheet.to_python(False, limit)]
    except CalamineError as error:
        raise UserError(f"its sheet {name!r} is damaged ({error}). Save it again.") from None
    for (top, left), (bottom, _) in merged:  # a merged cell covers its rows, but makes no record of an empty one
        for row in rows[top + 1 : bottom + 1]:
            if any(row) and left < len(row):
                row[left] = rows[top][left]
    return rows


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _block(rows: list[Row], first_row: int) -> RowBlock:
    return RowBlock(first_row, ROW_END.join(CELL_END.join(map(str.encode, row)) for row in rows))
