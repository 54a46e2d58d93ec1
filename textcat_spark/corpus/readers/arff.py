"""Weka's ARFF: a header that names the attributes, then a record on each line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from textcat_spark.corpus.guess.dialect import line_dialect
from textcat_spark.corpus.readers.data_file import DataFile
from textcat_spark.corpus.records import MALFORMED
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.rows import Cells, RowBlock
from textcat_spark.errors import UserError
from textcat_spark.storage.files import File

QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
ATTRIBUTE = re.compile(rf"(?i)\s*@attribute\s+({QUOTED}|[^\s{{]+)\s*(\S*)")
VALUE = re.compile(rf"""\s*({QUOTED}|[^,\t'"%][^,\t%]*) *(?:[,\t]|%.*|$)""")
START = re.compile(rb"(?i)(?:\s|%[^\r\n]*+)*+@relation\s")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class ArffFile(DataFile):
    first_row: int

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        lines = zip(*(column.to_pylist() for column in block.filled_lines()), strict=True)
        rows = {n: self._values(line.strip()) for n, line in lines if n >= self.first_row and line.lstrip()[:1] != "%"}
        columns = {name: pa.array([row.get(name) for row in rows.values()], pa.string()) for name in wanted}
        reasons = pa.array([None if row else MALFORMED for row in rows.values()], pa.string())
        return Cells(pa.array(list(rows), pa.int64()), columns, reasons)

    def _values(self, line: str) -> dict[str, str | None]:
        """Nothing if the line is not a whole record. A weight, as in {2}, may follow the values."""
        if line.startswith("{"):
            raise UserError("its rows are sparse. Save it again after Weka's SparseToNonSparse filter.")
        values, place = [], 0
        while value := VALUE.match(line, place):
            values.append(value[1].strip())
            place = value.end()
        if values and re.fullmatch(r"\{[\d.]+\}", values[-1]):
            values.pop()
        if place < len(line) or len(values) != len(self.names):
            return {}
        return {
            name: None if value == "?" else _unquoted(value) for name, value in zip(self.names, values, strict=True)
        }


def open_arff(file: File, request: Request, head: bytes) -> DataFile:
    lines = [line.decode() for line in head.splitlines()]
    end = next((number for number, line in enumerate(lines, 1) if line.strip().lower().startswith("@data")), 0)
    attributes = list(filter(None, map(ATTRIBUTE.match, lines[:end])))
    if not any(attribute[2].lower() == "string" for attribute in attributes):
        raise UserError(f"{file} has no ARFF string attribute, so no texts. Give it as before StringToWordVector.")
    names = tuple(_unquoted(attribute[1]) for attribute in attributes)
    return ArffFile(file, request, "arff", names, line_dialect(head), end + 1).with_columns()


def _unquoted(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), value[1:-1])
