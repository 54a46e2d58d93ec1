"""fastText's lines, with __label__NAME anywhere in each."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.corpus.guess.columns import SAMPLE_ROWS
from textcat_spark.corpus.guess.dialect import line_dialect
from textcat_spark.corpus.label_cells import as_cells
from textcat_spark.corpus.labels import SEVERAL_LABELS
from textcat_spark.corpus.readers.data_file import DataFile
from textcat_spark.corpus.records import NO_STRING, reason_where
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.rows import Cells, RowBlock
from textcat_spark.storage.files import File

SPACES = "\\s\xa0\u3000"  # Arrow's \s is only ASCII's
NAME = f"(?P<label>[^{SPACES}]+)"
LABEL = f"(?:^|[{SPACES}])__label__{NAME}"


class FastTextFile(DataFile):
    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        numbers, lines = block.filled_lines()
        text = pc.utf8_trim_whitespace(pc.replace_substring_regex(lines, LABEL, ""))
        if self.request.settings.multi_label:
            return Cells(numbers, {"label": _all_labels(lines), "text": text}, pa.nulls(len(lines), pa.string()))
        several = pc.greater(pc.count_substring(lines, "__label__"), 1)
        columns = {"label": pc.if_else(several, NO_STRING, _first_label(lines, LABEL)), "text": text}
        return Cells(numbers, columns, reason_where(several, SEVERAL_LABELS))


def _first_label(lines: pa.Array, pattern: str) -> pa.Array:
    return pc.utf8_rtrim(pc.struct_field(pc.extract_regex(lines, pattern), "label"), ",")


def _all_labels(lines: pa.Array) -> pa.Array:
    pieces = pc.split_pattern(pc.binary_join_element_wise("", lines, " "), "__label__")  # far quicker than a pattern
    marked = pc.list_slice(pieces, 1)
    before = pieces.values.take(np.delete(np.arange(len(pieces.values)), pieces.offsets.to_numpy()[1:] - 1))
    is_mark = pc.match_substring_regex(pc.utf8_slice_codeunits(before, -1), f"[{SPACES}]")
    names = pc.if_else(is_mark, _first_label(marked.values, f"^{NAME}"), NO_STRING)
    return as_cells(pa.ListArray.from_arrays(marked.offsets, names))


def is_fasttext(head: bytes) -> bool:
    lines = [line for line in head.splitlines()[:SAMPLE_ROWS] if line.strip()]
    return sum(bool(re.search(LABEL, line.decode())) for line in lines) > len(lines) / 2


def open_fasttext(file: File, request: Request, head: bytes) -> DataFile:
    return FastTextFile(file, request, "fasttext", ("label", "text"), line_dialect(head)).with_columns()
