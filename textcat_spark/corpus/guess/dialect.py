"""How a text file ends its lines, separates its cells and quotes them."""

import re
from collections import Counter
from dataclasses import replace

from textcat_spark.corpus.guess.columns import LABEL_NAMES, SAMPLE_ROWS, TEXT_NAMES, TITLE_NAMES, plain
from textcat_spark.corpus.guess.header import MAX_TITLE_ROWS, find_grid
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.rows import Dialect, Grid, Row

SEPARATORS = ["\t", "_!_", "\x01", "|||", ",", ";", "|"]  # the less likely in a text, the earlier
_HEADER_NAMES = TEXT_NAMES | TITLE_NAMES | LABEL_NAMES


def line_dialect(head: bytes) -> Dialect:
    """Old Macintosh files, which Excel still writes, end their lines with CR alone."""
    crlf = head.count(b"\r\n")
    return Dialect(line_end=b"\r" if head.count(b"\r") - crlf > 2 * head.count(b"\n") and not crlf else b"\n")


def find_dialect(head: bytes, request: Request, expected: str | None) -> tuple[Dialect, Grid]:
    """`expected` is the separator that the file's name or --format suggests."""
    settings, trained = request.settings, request.trained
    separator, first_row = settings.separator, 1
    # Every text has spaces, so they separate only where there must be a label.
    known = [each for each in trained.values("separator") if each != " " or request.needs_labels] + SEPARATORS
    if excel_hint := re.match(rb'"?sep=(.)"?[\r\n]', head):
        separator, first_row = separator or excel_hint[1].decode(), 2
    candidates = [separator] if separator else [each for each in known if each.encode() in head]
    dialects = [_quoting(head, candidate) for candidate in candidates]
    rows = {dialect: _rows(head, dialect) for dialect in dialects}
    fits = {dialect: _fit(rows[dialect]) + 0.05 * (dialect.separator == expected) for dialect in dialects}
    best = max(dialects, key=lambda dialect: fits[dialect], default=None)
    if best is None or (not separator and (fits[best] < 0.5 or _one_named_column(rows[best]))):
        best = replace(line_dialect(head), quotes=expected is not None, trusts_quotes=expected == ",")
    grid = find_grid(rows.get(best) or _rows(head, best), request, best.separator or " ", first_row)
    return best, grid


def _quoting(head: bytes, separator: str) -> Dialect:
    doubled = replace(line_dialect(head), separator=separator, quotes=True, trusts_quotes=True)
    if b'"' not in head:
        return replace(doubled, trusts_quotes=separator in ",;")
    best = doubled.escaping(head + b"\n")
    # Tab-separated files are mostly written with no quoting. One that has it shows more than a chance pair
    # of quotation marks, and leaves none over.
    if separator in ",;" or (head.count(b'"') > 2 and best.stray_quotes(head + b"\n") == 0):
        return best
    return replace(doubled, trusts_quotes=False)


def _rows(head: bytes, dialect: Dialect) -> list[Row]:
    rows = [row for block in dialect.blocks([head]) for row in block.cells()[:SAMPLE_ROWS].to_pylist()]
    return rows[:SAMPLE_ROWS]


def _fit(rows: list[Row]) -> float:
    """How well a separator explains the rows: best if it shows a header, good if all have one width."""
    rows = [row for row in rows if "".join(row).strip()]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    named = any(len(row) > 1 and sum(plain(cell) in _HEADER_NAMES for cell in row) > 1 for row in rows[:MAX_TITLE_ROWS])
    is_punctuation = sum(row[-1].startswith(" ") for row in rows) > len(rows) / 2
    return named - 0.1 * is_punctuation + (2 * widths.total() + max(widths.values())) / (3 * len(rows))


def _one_named_column(rows: list[Row]) -> bool:
    """Whether the header is a lone "text", so that the commas below it belong to the texts."""
    headers = [row for row in rows[:MAX_TITLE_ROWS] if any(plain(cell) in _HEADER_NAMES for cell in row)]
    return bool(headers) and headers[0] is rows[0] and all(len(row) == 1 for row in headers)
