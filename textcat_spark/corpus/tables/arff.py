"""Weka's ARFF: a header that names the attributes, then a record on each line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from textcat_spark.corpus.checks import MALFORMED
from textcat_spark.corpus.tables.delimited import Dialect, RowBlock
from textcat_spark.corpus.tables.grid import Cells
from textcat_spark.corpus.tables.layouts import filled_lines, line_dialect
from textcat_spark.errors import UserError

QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
ATTRIBUTE = re.compile(rf"(?i)\s*@attribute\s+({QUOTED}|[^\s{{]+)\s*(\S*)")
VALUE = re.compile(rf"""\s*({QUOTED}|[^,\t'"%][^,\t%]*) *(?:[,\t]|%.*|$)""")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class Arff:
    dialect: Dialect
    names: tuple[str, ...]
    first_row: int

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[RowBlock]:
        return self.dialect.blocks(chunks)

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        lines = zip(*(column.to_pylist() for column in filled_lines(block)), strict=True)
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


def is_arff(head: bytes) -> bool:
    return re.match(rb"(?i)(?:\s|%[^\r\n]*+)*+@relation\s", head) is not None


def arff_layout(head: bytes) -> Arff:
    lines = [line.decode() for line in head.splitlines()]
    end = next((number for number, line in enumerate(lines, 1) if line.strip().lower().startswith("@data")), 0)
    attributes = list(filter(None, map(ATTRIBUTE.match, lines[:end])))
    if not any(attribute[2].lower() == "string" for attribute in attributes):
        raise UserError("it has no ARFF string attribute, so no texts. Give the file from before StringToWordVector.")
    return Arff(line_dialect(head), tuple(_unquoted(attribute[1]) for attribute in attributes), end + 1)


def _unquoted(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), value[1:-1])
