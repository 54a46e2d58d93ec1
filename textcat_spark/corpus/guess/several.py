"""How a table holds several labels: which columns are 0/1 columns, and what separates the labels in a cell."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping

from textcat_spark.core.labels import SEPARATOR
from textcat_spark.corpus.label_cells import USUAL_SEPARATORS, cell_items, flag, possible_items
from textcat_spark.corpus.labels import clean_label
from textcat_spark.corpus.request import Request
from textcat_spark.errors import UserError

BAR = USUAL_SEPARATORS[0]  # hardly ever part of a label, so it needs no evidence
WITHIN_LABELS = (" ", "/")  # so often part of a label that they separate only if the user says so


def flag_columns(sample: Mapping[str, list[str]]) -> list[str]:
    """The named columns that say yes or no, if there are several. Slips do not hide one: their rows are rejected."""
    said = {name: Counter(flag(value) for value in values) for name, values in sample.items() if not name.isdecimal()}
    found = [name for name, says in said.items() if says[None] < says.total() / 3]
    # Where blank means no, a rare label's column may be blank in all the first rows.
    if found and not any(said[name][False] for name in found):
        found = [name for name, says in said.items() if name in found or not says]
    return found if len(found) > 1 else []


def find_separators(where: str, values: list[str], request: Request) -> tuple[str, ...]:
    """The usual separator that leaves the fewest different labels, if there is evidence that it does separate."""
    _refuse_vectors(where, values)
    if given := request.settings.label_separator:
        return tuple(each for each in given if each != "none")
    classes = request.trained.classes
    cells = {value for value in values if not value.startswith((SEPARATOR, "[", "{", "('", '("'))} - classes
    if not (present := [each for each in USUAL_SEPARATORS if _holding(cells, each)]):
        best = BAR
    else:
        best = min(present, key=lambda each: len({*_parts(cells, each), *classes}))
    trained = tuple(next(iter(request.trained.values("label_separator")), ()))
    if trained and (not present or set(best) & set(trained)):
        return trained
    parts = _parts([*cells, *classes], best)
    joins = _holding(cells, best)
    if best != BAR and all(parts[part] == 1 for part in _parts(joins, best)):
        example = min(joins)
        raise _ambiguous(where, example, _flags(example, best), "--label-separator none")
    for other in [*(each for each in present if each != best), *(() if present else WITHIN_LABELS)]:
        holders = _holding(parts.keys() - classes, other)
        lists = [label for label in holders if all(part in parts for part in _parts([label], other))]
        if len(lists) >= (max(3, len(holders) / 2) if other in WITHIN_LABELS else 1):
            first = _flags("".join(joins), best)
            raise _ambiguous(
                where, min(lists), f"{first} {_flags(''.join(lists), other)}".strip(), first or "--label-separator none"
            )
    return tuple(best)


def _holding(cells: Iterable[str], separator: str) -> list[str]:
    return [cell for cell in cells if len(cell_items(cell, separator)) > 1]


def _parts(cells: Iterable[str], separator: str) -> Counter[str]:
    return Counter(part for cell in cells for part in cell_items(cell, separator))


def _flags(text: str, separator: str) -> str:
    typed = [{" ": "space", "\n": "newline"}.get(each, each) for each in separator if each in text]
    return " ".join(f"--label-separator {shlex.quote(each)}" for each in typed)


def _ambiguous(where: str, example: str, if_several: str, if_one: str) -> UserError:
    return UserError(
        f"It is not plain whether {example[:60]!r} in {where} is one label or several. "
        f"If several, give {if_several}; if one, give {if_one}."
    )


def _refuse_vectors(where: str, values: list[str]) -> None:
    """A list such as [0, 1, 0] would be read as the two labels 0 and 1."""
    lists = [list(map(clean_label, possible_items(value))) for value in set(values)]
    is_binary = {item for items in lists for item in items} <= {"0", "1", "true", "false"}
    if is_binary and len({len(items) for items in lists}) == 1 and any(len(set(items)) < len(items) for items in lists):
        raise UserError(
            f"The labels in {where} are vectors of 0 and 1, which do not name them. "
            "Give lists of the labels, or a named column for each."
        )
