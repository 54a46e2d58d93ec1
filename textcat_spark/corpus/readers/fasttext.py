"""fastText's lines, with __label__NAME anywhere in each."""

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from textcat_spark.corpus.guess.columns import SAMPLE_ROWS
from textcat_spark.corpus.guess.dialect import line_dialect
from textcat_spark.corpus.labels import SEVERAL_LABELS
from textcat_spark.corpus.readers.data_file import DataFile
from textcat_spark.corpus.records import NO_STRING, reason_where
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.rows import Cells, RowBlock
from textcat_spark.storage.files import File

LABEL = "(?:^|\\s)__label__(?P<label>[^\\s\xa0\u3000]+)"


class FastTextFile(DataFile):
    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        numbers, lines = block.filled_lines()
        several = pc.greater(pc.count_substring(lines, "__label__"), 1)
        label = pc.utf8_rtrim(pc.struct_field(pc.extract_regex(lines, LABEL), "label"), ",")
        text = pc.utf8_trim_whitespace(pc.replace_substring_regex(lines, LABEL, ""))
        columns = {"label": pc.if_else(several, NO_STRING, label), "text": text}
        return Cells(numbers, columns, reason_where(several, SEVERAL_LABELS))


def is_fasttext(head: bytes) -> bool:
    lines = [line for line in head.splitlines()[:SAMPLE_ROWS] if line.strip()]
    return sum(bool(re.search(LABEL, line.decode())) for line in lines) > len(lines) / 2


def open_fasttext(file: File, request: Request, head: bytes) -> DataFile:
    return FastTextFile(file, request, "fasttext", ("label", "text"), line_dialect(head)).with_columns()
