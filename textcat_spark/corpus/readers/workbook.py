"""Excel workbooks. A sheet is read whole, which the format's own limit of a million rows keeps in bounds."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from textcat_spark.corpus.guess.columns import SAMPLE_ROWS, plain
from textcat_spark.corpus.guess.header import find_grid
from textcat_spark.corpus.readers.data_file import DataFile
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.rows import CELL_END, ROW_END, Cells, Dialect, Grid, Row, RowBlock
from textcat_spark.errors import UserError
from textcat_spark.storage.files import File, check_expansion, reading

ROWS_PER_BLOCK = 500


@dataclass(frozen=True)
class Sheet(DataFile):
    name: str
    grid: Grid

    @property
    def encoding(self) -> None:
        return None

    def split(self, stream: IO[bytes]) -> Iterator[RowBlock]:
        rows = _rows(_workbook(stream.read()), self.name)
        for start in range(0, len(rows), ROWS_PER_BLOCK):
            yield _block(rows[start : start + ROWS_PER_BLOCK], start + 1)

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        return self.grid.spilling_into_text(self.columns.text, [*self.columns.labels, self.columns.id]).cells(
            block, wanted
        )


def open_workbook(file: File, request: Request, head: bytes) -> DataFile | None:
    """The sheet that was asked for, or else the only visible one that holds data."""
    with reading(file), file.open() as stream:
        workbook, wanted = _workbook(stream.read()), request.settings.sheet
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if wanted is not None and not (
            names := [name for name in workbook.sheet_names if plain(name) == plain(wanted)]
        ):
            raise UserError(f"it has no sheet {wanted!r}. Give --sheet one of {workbook.sheet_names}.")
        heads = {name: rows for name in names if (rows := _rows(workbook, name, SAMPLE_ROWS))}
    sheets, refusals = [], []
    for name, rows in heads.items():
        grid = find_grid(rows, request, ",")
        sheet = Sheet(file, request, "xlsx", grid.names, Dialect(), name, grid)
        try:
            sheets.append(sheet.with_columns(sheet.sample([_block(rows, 1)])))
        except UserError as error:  # a sheet of notes, perhaps
            refusals.append(error)
    if len(sheets) > 1:
        raise UserError(f"{file} has data in the sheets {[sheet.name for sheet in sheets]}. Choose one with --sheet.")
    if refusals and not sheets:
        raise refusals[0]
    return next(iter(sheets), None)


def _workbook(data: bytes) -> CalamineWorkbook:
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
