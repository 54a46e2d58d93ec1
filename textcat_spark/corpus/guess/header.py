"""Which row of a table is its header, if any, and how wide the table is."""

import re
from collections import Counter

from textcat_spark.corpus.guess.columns import (
    LABEL_NAMES,
    TEXT_NAMES,
    USUAL_NAMES,
    could_be_labels,
    is_number,
    plain,
    resembles,
)
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.rows import Grid, Row

MAX_TITLE_ROWS = 20


def find_grid(rows: list[Row], request: Request, separator: str = " ", first_row: int = 1) -> Grid:
    """The grid of a file that starts with these rows."""
    numbered = [(number, row) for number, row in enumerate(rows, 1) if number >= first_row and _filled(row)]
    body = [row for _, row in numbered]
    place = None if request.settings.header is False else _header_place(body, request)
    if place is None:
        return _grid_without_header(body, separator, first_row)
    (number, header), data = numbered[place], body[place + 1 :]
    # Unnamed columns on the right count only if they are in real use; otherwise a text spilled into them.
    width = max(_length(header), _usual(list(map(_length, data))) if _filled(header) > 1 else 0)
    cells = [cell.strip() for cell in header[:width]]
    names = [
        name if name and name not in cells[:index] else f"{name} ({index + 1})" if name else str(index + 1)
        for index, name in enumerate(cells)
    ]
    if all(row[0] == str(n) and len(row) > len(header) for n, row in enumerate(data[:5], 1)) and data:
        names.insert(0, "row number")  # R writes no name above it
    return Grid(tuple(names), tuple(header), number + 1, separator=separator)


def _grid_without_header(rows: list[Row], separator: str, first_row: int) -> Grid:
    lengths = sorted(len(row) for row in rows if len(row) > 1)
    if len(lengths) <= len(rows) / 2:
        return Grid(("1",), first_row=first_row, overflow="1", separator=separator)
    # Unquoted separators in a text only ever add cells, so the narrow rows show the true width.
    width = _usual(lengths)
    if separator == " " or lengths.count(width) < 0.9 * len(lengths):
        width = 2 if separator == " " else lengths[len(lengths) // 20]
    width = max(2, min(width, max(map(_length, rows))))
    overflow = _text_side(rows, separator) if width == 2 else None
    return Grid(tuple(str(n + 1) for n in range(width)), (), first_row, overflow, separator)


def _text_side(rows: list[Row], separator: str) -> str:
    """Which of two columns is the text: the one whose end of the row varies more."""
    firsts, lasts = [row[0] for row in rows], [row[_length(row) - 1] for row in rows]
    # The last word of a sentence can be as regular as a label, if it is a full stop.
    if separator == " " and could_be_labels(firsts) and not all(map(is_number, lasts)):
        return "2"
    return "1" if len(set(firsts)) > len(set(lasts)) else "2"


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _length(row: Row) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def _usual(values: list[int]) -> int:
    return Counter(values).most_common(1)[0][0] if values else 0


def _header_place(rows: list[Row], request: Request) -> int | None:
    settings, trained = request.settings, request.trained
    given = [*(settings.text_column or []), settings.label_column, settings.id_column, *trained.values("label_column")]
    given += [name for names in trained.values("text_column") for name in names]
    known = USUAL_NAMES | {plain(name) for name in given if isinstance(name, str) and not name.isdecimal()}
    width = _usual(list(map(_filled, rows)))
    start = rows[:MAX_TITLE_ROWS]
    first_full = next((place for place, row in enumerate(start) if _filled(row) >= min(2, width)), 0)
    scores = [_known_names(row, rows[place + 1 :], known) for place, row in enumerate(start)]
    # Far down, one usual name may be a coincidence; under nothing but titles it is not.
    believed = [place for place, score in enumerate(scores) if score >= (1 if place <= first_full else 2)]
    if believed:
        return max(believed, key=lambda place: scores[place])
    if rows and (settings.header or _differs_from_data(rows[first_full], rows[first_full + 1 :])):
        return first_full
    return None


def _known_names(row: Row, below: list[Row], known: frozenset[str]) -> int:
    names = [(index, cell) for index, cell in enumerate(row) if plain(cell) in known]
    if not names or (len(names) == 1 and not all(map(_could_be_name, row))):
        return 0
    # A class may be called "review" or "story", but then it comes again.
    return sum(cell not in _column([other for other in below if other != row], index) for index, cell in names)


def _could_be_name(cell: str) -> bool:
    cell = cell.strip()
    if cell.isascii():
        return len(cell) <= 40 and len(cell.split()) <= 4 and not re.search(r"[.!,]( |$)", cell)
    return len(cell) <= (10 if re.search("[\u3400-\u9fff]", cell) else 30) and not re.search("[，。！]", cell)


def _column(rows: list[Row], index: int) -> list[str]:
    return [row[index].strip() for row in rows if index < len(row) and row[index].strip()]


def _differs_from_data(row: Row, below: list[Row]) -> bool:
    """Whether a row with no usual name in it is a header all the same, like v1,v2."""
    if [cell.strip() for cell in row if cell.strip()] == [str(n) for n in range(max(2, _filled(row)))]:
        return True  # what pandas calls columns that have no names
    if _filled(row) < 2 or not all(_could_be_name(cell) and not is_number(cell) for cell in row):
        return False
    columns = [(cell.strip(), _column(below, index)) for index, cell in enumerate(row) if cell.strip()]
    if any(cell in values for cell, values in columns):
        return False
    if any(values and all(map(is_number, values)) for _, values in columns):
        return True
    if any(resembles(cell, TEXT_NAMES) for cell in row) and any(resembles(cell, LABEL_NAMES) for cell in row):
        return True
    odd_label = any(could_be_labels(values) for _, values in columns)
    odd_text = any(sum(map(_could_be_name, values)) < len(values) / 2 for _, values in columns)
    return odd_label and (odd_text or all(re.fullmatch(r"\w+", cell, re.ASCII) for cell, _ in columns))
