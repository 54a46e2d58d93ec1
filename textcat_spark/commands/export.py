"""export: a run's tables as a workbook or a CSV, without Spark."""

import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from textcat_spark.config import Config, load_settings
from textcat_spark.core.work import warn
from textcat_spark.errors import UserError
from textcat_spark.report.formats import in_reading_order
from textcat_spark.report.spreadsheets import CELL_UNITS, SHEET_ROWS, Sheet, write_csv, write_workbook
from textcat_spark.runs.files import opened
from textcat_spark.runs.history import read_run
from textcat_spark.runs.run import Run
from textcat_spark.settings import ExportSettings

_FIRST = ("suspects", "predictions", "results", "vocabulary", "counts")  # a run's main table is the first that it has
_PACKED = ("documents", "hashes")  # arrays for this package, and nothing to read


@dataclass(frozen=True)
class Exported:
    path: Path
    rows: dict[str, int]  # by table

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return f"Wrote {self.path}: " + ", ".join(f"{name} ({size:,} rows)" for name, size in self.rows.items())


def export(
    run: str | os.PathLike[str], output: str | os.PathLike[str], *, config: Config = None, **options: Any
) -> Exported:
    """`output` is a local file that ends in .xlsx or .csv. It appears whole, or not at all."""
    settings, path = load_settings(ExportSettings, config, options), Path(output).expanduser()
    if path.suffix.lower() not in (".xlsx", ".csv") or re.match(r"\w[\w+.-]+:/", os.fspath(output)):
        raise UserError(f"--output must be a local file that ends in .xlsx or .csv, not {output}.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Choose another --output.")
    if os.path.lexists(path) and not settings.overwrite:
        raise UserError(f"{path} exists. Pass --overwrite to replace it, or choose another --output.")
    try:
        return read_run(run, None, lambda found: _export(found, settings.table, path))
    except OSError as error:
        raise UserError(f"Cannot export {run} to {path}: {error}. Check the paths, and close the file.") from None


def _export(run: Run, wanted: list[str], path: Path) -> Exported:
    is_csv = path.suffix.lower() == ".csv"
    sheets = [_sheet(run, name) for name in _chosen(run, wanted, is_csv)]
    if long := [sheet for sheet in sheets if sheet.size > SHEET_ROWS]:
        fault = f"The table {long[0].name} has {long[0].size:,} rows, and a sheet holds {SHEET_ROWS:,}."
        if not is_csv:
            others = ",".join(sheet.name for sheet in sheets if sheet.size <= SHEET_ROWS)
            raise UserError(
                f"{fault} Export it to a .csv" + (f", and the rest with --table {others}." if others else ".")
            )
        warn(f"{fault} The CSV has them all, but Excel will not show them all.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        if is_csv:
            write_csv(draft, sheets[0])
        elif cut := write_workbook(draft, sheets):
            warn(f"{cut:,} texts were cut to the {CELL_UNITS:,} characters that a cell holds. A .csv keeps them whole.")
        draft.replace(path)
    return Exported(path, {sheet.name: sheet.size for sheet in sheets})


def _chosen(run: Run, wanted: list[str], is_csv: bool) -> list[str]:
    stored = {path.rpartition("/")[0] for path in run.manifest["files"] if re.fullmatch(r"\w+/[^/]+\.parquet", path)}
    names = sorted(stored.difference(_PACKED), key=lambda name: ((*_FIRST, name).index(name), name))
    if "metrics.json" in run.manifest["files"] and run.metrics.get("per_class"):
        names.insert(1, "per_class")
    for name in filter(lambda name: name not in names, wanted):
        raise UserError(f"The run {run.folder} has no table {name}. Choose from {', '.join(names)}.")
    if is_csv and len(set(wanted)) > 1:
        raise UserError("A CSV holds one table. Give one --table, or an --output that ends in .xlsx.")
    return list(dict.fromkeys(wanted)) or (names[:1] if is_csv else names)


def _sheet(run: Run, name: str) -> Sheet:
    if name == "per_class":
        figures, terms = run.metrics["per_class"], run.manifest.get("top_terms", {})
        labels = sorted(figures, key=in_reading_order)
        table = pa.Table.from_pylist([{"label": x} | figures[x] | {"top_terms": terms.get(x, [])} for x in labels])
        return Sheet(name, table.column_names, len(table), table.to_batches())
    files, size = run.reader.files(name), 0
    for file in files:
        with file.parsing() as data:
            stored = opened(data)
            columns, size = stored.schema_arrow.names, size + stored.metadata.num_rows

    def batches() -> Iterator[pa.RecordBatch]:
        for file in files:
            with file.parsing() as data:
                yield from opened(data).iter_batches(4096, use_threads=False)

    return Sheet(name, columns, size, batches())
