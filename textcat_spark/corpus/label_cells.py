"""The ways in which a record's cells hold several labels: a list, a joined or written list, or a 0/1 column each.

All become labels joined by NUL, as yet untidied. A stored list starts with NUL too, so that it is never cut again.
"""

import ast
import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textcat_spark.core.labels import SEPARATOR, listed

# Each string is one separator, in its ASCII and full-width forms.
USUAL_SEPARATORS = ("|｜", "\n", ";；", ",，", "、")
YES = frozenset(["1", "true", "t", "yes", "y", "x", "✓", "✔", "√", "是", "有"])
NO = frozenset(["0", "false", "f", "no", "n", "否", "无", "無", "-", "nan", ""])

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# Quoted, as by Python, NumPy and JSON; or bare, as by Spark and PostgreSQL.
_ITEM = re.compile(rf"""(?:np\.\w+\(|u)?({_QUOTED})\)?|np\.\w+\((\d+)\)|([^\s,，\[\]{{}}][^,，\[\]{{}}]*)""")
_LIST = re.compile(r"""\[(.*)\]|\{(.*)\}|\((\s*['"].*|[\d\s]+,[\d\s,]*|)\)|set\(\)""", re.DOTALL)
_NULLS = ("None", "null")


def written_list(cell: str) -> list[str] | None:
    """The items of a list that a program wrote into a cell, or None if it is no list."""
    if not (found := _LIST.fullmatch(cell.strip())):
        return None
    inside = "".join(found.groups(""))
    if re.fullmatch(r"[-\d.\s]*", inside):  # NumPy puts no commas between numbers
        return inside.split()
    if _ITEM.sub("", inside).replace("，", "").replace(",", "").strip():
        return None
    items = _ITEM.findall(inside)
    return [_unquoted(text) if text else number or bare for text, number, bare in items if bare.strip() not in _NULLS]


def _unquoted(item: str) -> str:
    if "\\" in item:
        with suppress(ValueError, SyntaxError):
            text: str = json.loads(item) if item.startswith('"') else ast.literal_eval(item)
            return text.encode(errors="replace").decode()
    return item[1:-1]


def cell_items(cell: str, separators: Sequence[str]) -> list[str]:
    if cell.startswith(SEPARATOR):
        items = cell.split(SEPARATOR)
    elif (written := written_list(cell)) is not None:
        items = written
    else:
        cell = cell.replace(SEPARATOR, "")
        for separator in separators:
            cell = cell.replace(separator, SEPARATOR)
        items = cell.split(SEPARATOR)
    return list(filter(None, map(str.strip, items)))


def possible_items(cell: str) -> list[str]:
    """Cut at every usual separator, to judge a column by."""
    return cell_items(cell, "".join(USUAL_SEPARATORS))


def as_cells(column: pa.Array) -> pa.Array:
    """A column of strings, numbers or lists of them, as strings."""
    if not pa.types.is_nested(column.type):
        return column.cast(pa.string())
    lists = column.cast(pa.list_(pa.string()))
    filled = pa.ListArray.from_arrays(lists.offsets, lists.values.fill_null(""))
    cells = pc.binary_join_element_wise("", pc.binary_join(filled, SEPARATOR), SEPARATOR)
    return pc.if_else(lists.is_null(), None, cells)


def from_cells(cells: pa.Array, separators: Sequence[str], classes: frozenset[str]) -> pa.Array:
    """A cell that is one of a model's `classes` stays whole."""
    distinct = cells.dictionary_encode()
    sets = [
        cell if cell.startswith(SEPARATOR) or cell in classes else SEPARATOR.join(cell_items(cell, separators))
        for cell in distinct.dictionary.to_pylist()
    ]
    return pa.array(sets, pa.string()).take(distinct.indices)


def flag(cell: str) -> bool | None:
    """None if it says neither yes nor no."""
    word = unicodedata.normalize("NFKC", cell).strip().casefold().replace(",", ".")
    with suppress(ValueError):
        word = f"{float(word):g}"
    return True if word in YES else False if word in NO else None


def from_flags(columns: Mapping[str, pa.Array]) -> pa.Array:
    """The names of the columns that say yes. A row with a cell that says neither is null."""
    rows, unclear = [], np.zeros(len(next(iter(columns.values()))), bool)
    for cells in columns.values():
        distinct = cells.fill_null("").dictionary_encode()
        says = pa.array(map(flag, distinct.dictionary.to_pylist()), pa.bool_()).take(distinct.indices)
        rows.append(pc.indices_nonzero(says).to_numpy().astype(np.int32))
        unclear |= says.is_null().to_numpy(zero_copy_only=False)
    bounds = np.cumsum([0, *map(len, rows)])
    members = sparse.csc_array((np.ones(bounds[-1], bool), np.concatenate(rows), bounds), (len(unclear), len(rows)))
    return pc.if_else(unclear, None, pc.binary_join(listed(members.tocsr(), pa.array(list(columns))), SEPARATOR))
