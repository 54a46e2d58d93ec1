"""Which column is the text, which the label and which the id. Where that is not plain, the user is asked."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import pyarrow as pa

from textcat_spark.core.labels import SEPARATOR
from textcat_spark.corpus.guess.several import find_separators, flag_columns
from textcat_spark.corpus.label_cells import cell_items, from_cells, from_flags, possible_items
from textcat_spark.corpus.labels import clean_label, if_several
from textcat_spark.corpus.records import FIELDS, valid
from textcat_spark.corpus.request import Request
from textcat_spark.errors import UserError

Sample = dict[str, list[str]]  # the values that are not blank, in each column's first rows
SAMPLE_ROWS = 2000


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


TEXT_NAMES = _names(
    "text texts content contents body sentence review comment document doc article story message tweet "
    "文本 内容 正文 评论 句子 文章 內容 評論"
)
TITLE_NAMES = _names("title headline abstract summary description question query 标题 摘要 描述 问题 標題")
LABEL_NAMES = _names(
    "label labels class category categories cat target topic sentiment intent "
    "标签 类别 分类 类目 主题 情感 標籤 標簽 類別 分類"
)
LABEL_HINTS = _names("type tag tags section genre polarity y 类型 栏目 频道 類型")
ID_NAMES = _names("id docid doc_id document_id 编号 序号 編號 序號")
USUAL_NAMES = TEXT_NAMES | TITLE_NAMES | LABEL_NAMES | LABEL_HINTS | ID_NAMES


class NoLabels(UserError):
    """Nothing in the input is a label, unless the names of its files are."""


class NoRows(UserError):
    """A table has nothing under its header to choose columns by."""


@dataclass(frozen=True)
class Columns:
    text: tuple[str, ...] = ()
    label: str | None = None
    id: str | None = None
    kept: dict[str, str] = field(default_factory=dict)  # the name that was asked for, and the column
    count: int = 0  # of all the columns
    flags: tuple[str, ...] = ()  # in place of `label`, a 0/1 column for each label
    separators: tuple[str, ...] = ()  # what joins several labels in `label`

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label,) if self.label else self.flags

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.text, *self.labels, self.id, *self.kept.values()])))

    def described(self) -> dict[str, Any]:
        chosen = {"text_column": list(self.text), "label_column": self.label, "id_column": self.id}
        several = {"label_columns": list(self.flags), "label_separator": list(self.separators)}
        return chosen | {"columns": self.count} | {key: value for key, value in several.items() if value}

    def read_labels(self, cells: Mapping[str, pa.Array], request: Request) -> pa.Array | None:
        if self.flags:
            return from_flags({name: valid(cells[name]) for name in self.flags})
        if self.label and request.settings.multi_label:
            return from_cells(valid(cells[self.label]), self.separators, request.trained.classes)
        return cells[self.label] if self.label else None


def plain(name: object) -> str:
    return str(name).strip().casefold()


def resembles(name: str, usual: frozenset[str]) -> bool:
    """Whether a usual name is part of this one, as in review_text, ClassName and 新闻内容."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    return bool(words & usual) or any(word in name for word in usual if not word.isascii())


def is_number(value: str) -> bool:
    """Dates and times count: like numbers, they are neither a text nor a column's name."""
    return re.fullmatch(r"[-+\d\s.,:/]*\d[\d\s.,:/TZ+-]*", value) is not None


def could_be_labels(values: list[str]) -> bool:
    return bool(values) and len(set(values)) <= 0.6 * len(values) and fmean(map(len, values)) <= 60


class ColumnChooser:
    """Chooses by flag, as the model was trained, by name, then by content. `sample` is called only if need be."""

    def __init__(self, where: str, names: Sequence[str], sample: Callable[[], Sample], request: Request):
        self.where, self.names, self.sample, self.request = where, list(names), sample, request
        self.taken: list[str] = []  # the 0/1 columns, once they are known to be the labels

    def choose(self) -> Columns:
        settings = self.request.settings
        text = [self._given(name, "--text-column") for name in settings.text_column or []]
        flags = self._flags(text) if settings.multi_label else []
        self.taken = flags
        label = None if flags else self._given_label()
        tables = [table for table in self.request.trained.tables if self._is_like(table)]
        if not text and tables:
            text = [self._given(name, "--text-column") for name in max((t["text_column"] for t in tables), key=len)]
        if settings.label_column is None and not flags:
            label = self._trained_label(tables, text)
        if settings.id_column is not None:
            identifier: str | None = self._given(settings.id_column, "--id-column")
        else:
            identifier = next(iter(_called(self._other_than(label, *text), ID_NAMES)), None)
        if not text:
            text = [self._text(self._other_than(label, identifier))]
            self._check_is_plain(text[0], self._other_than(label, identifier, *text))
        if label in text:
            raise self._ask(f"Column {label!r} of {self.where} cannot be both the text and the label.")
        if settings.label_column is None and label is None and not flags:
            label = self._label(self._other_than(identifier, *text), text)
        if label and self.request.needs_labels and plain(label) not in LABEL_NAMES:
            self._check_repeats(label)
        separators = self._separators(label) if label and settings.multi_label else ()
        kept = self._kept(text, label, identifier)
        return Columns(tuple(text), label, identifier, kept, len(self.names), tuple(flags), separators)

    def _flags(self, text: list[str]) -> list[str]:
        """The 0/1 columns that are the labels: those named, the model's, or all if no other column is the label."""
        wanted, trained = self.request.settings.label_column, self.request.trained
        if wanted is not None:
            parts = [] if self._find(wanted) else [part.strip() for part in str(wanted).split(",")]
            if len(parts) < 2 or not (self.request.needs_labels or all(map(self._find, parts))):
                return []
            return list(dict.fromkeys(self._given(part, "--label-column") for part in parts))
        for names in trained.values("label_columns"):
            if all(_called(self.names, frozenset([plain(name)])) for name in names):
                return _called(self.names, frozenset(map(plain, names)))
        names = [name for name in self._other_than(*text) if plain(name) not in ID_NAMES]
        flags = flag_columns({name: self.sample()[name] for name in names})
        others = [name for name in names if not any(f"{flag}.".startswith(f"{name}.") for flag in flags)]
        named = [name for name in others if resembles(name, LABEL_NAMES | LABEL_HINTS) and self._repeats(name)]
        if named or _called(others, LABEL_NAMES) or self._trained_label([], [*text, *flags]):
            return []
        return flags if self.request.needs_labels or not trained.classes.isdisjoint(flags) else []

    def _separators(self, label: str) -> tuple[str, ...]:
        try:
            return find_separators(f"column {label!r} of {self.where}", self.sample()[label], self.request)
        except UserError:
            if self.request.needs_labels:
                raise
            return ()  # the labels only stand beside the predictions

    def _labels_in(self, name: str) -> list[str]:
        values = self.sample()[name]
        if not self.request.settings.multi_label:
            return values
        separators = self.request.settings.label_separator
        return [
            item for cell in values for item in (cell_items(cell, separators) if separators else possible_items(cell))
        ]

    def _repeats(self, name: str) -> bool:
        return could_be_labels(self._labels_in(name))

    def _is_like(self, table: Mapping[str, Any]) -> bool:
        """Whether this input has the text columns of one that the model was trained on."""
        wanted = table["text_column"]
        if not all(_called(self.names, frozenset([plain(name)])) for name in wanted):
            return False
        if not all(name.isdecimal() for name in wanted):
            return True
        # A number is only a place, and a file with no labels may have moved its texts to another.
        same_width = len(self.names) == table.get("columns", len(self.names))
        return same_width and any(self._could_be_text(name, self.names) for name in wanted)

    def _trained_label(self, like: list[Mapping[str, Any]], text: list[str]) -> str | None:
        for table in [*like, *self.request.trained.tables]:
            wanted = table.get("label_column") or ""
            for name in _called(self._other_than(*text), frozenset([plain(wanted)])):
                if not name.isdecimal() or (table in like and self._has_classes(name)):
                    return name
        return None

    def _has_classes(self, name: str) -> bool:
        values = self._labels_in(name)
        return could_be_labels(values) or self.request.trained.classes.issuperset(values)

    def _check_is_plain(self, text: str, others: list[str]) -> None:
        """A model that does not find its own columns takes another only if there is no choice."""
        if not (trained := self.request.trained.values("text_column")):
            return
        is_part = any(len(names) > 1 and plain(text) in map(plain, names) for names in trained) and not text.isdecimal()
        rivals = [name for name in others if plain(name) not in LABEL_NAMES and self._could_be_text(name, self.names)]
        rivals += _called(others, TEXT_NAMES | TITLE_NAMES)
        usual = plain(text) in TEXT_NAMES and not _called(others, TEXT_NAMES)
        if is_part or (rivals and not (usual and all(set(map(plain, names)) <= TEXT_NAMES for names in trained))):
            raise self._ask(f"It is not plain which column of {self.where} is the text. Name it with --text-column.")

    def _other_than(self, *taken: str | None) -> list[str]:
        return [name for name in self.names if name not in taken and name not in self.taken]

    def _find(self, wanted: str | int) -> str | None:
        alike = [name for name in self.names if name == wanted] if isinstance(wanted, str) else []
        if isinstance(wanted, str):
            alike += _called(self.names, frozenset([plain(wanted)]))
        if not alike and str(wanted).isdecimal() and 1 <= int(wanted) <= len(self.names):
            return self.names[int(wanted) - 1]
        return next(iter(alike), None)

    def _given(self, wanted: str | int, flag: str) -> str:
        if (name := self._find(wanted)) is None:
            raise self._ask(f"{self.where} has no column {wanted!r}. Give {flag} a name or a number from 1.")
        return name

    def _given_label(self) -> str | None:
        wanted = self.request.settings.label_column
        if wanted is None:
            return None
        return self._given(wanted, "--label-column") if self.request.needs_labels else self._find(wanted)

    def _text(self, names: list[str]) -> str:
        names = [name for name in names if plain(name) not in LABEL_NAMES]
        found = _called(names, frozenset(["text"])) or _called(names, TEXT_NAMES)
        if not found:
            prose = [name for name in names if self._could_be_text(name, names)]
            similar = [name for name in prose if resembles(name, TEXT_NAMES | TITLE_NAMES)]
            is_only = len(names) == 1 and not all(map(is_number, self.sample()[names[0]] or [""]))
            found = similar or prose or (names if is_only else [])
        if len(found) == 1:
            return found[0]
        flags = "--text-column (several are joined: A,B)"
        if self.request.needs_labels and not (self.taken or self._given_label() or _called(self.names, LABEL_NAMES)):
            flags += " and the label with --label-column"
        raise self._ask(f"It is not plain which column of {self.where} is the text. Name it with {flags}.")

    def _could_be_text(self, name: str, rivals: list[str]) -> bool:
        values = self.sample()[name]
        if all(map(is_number, values)):
            return False
        longest = max(map(self._length, rivals))
        if self._repeats(name):  # or a few texts, each with many copies
            return self._length(name) == longest and longest >= 20
        is_code = all(re.fullmatch(r"[!-~]+", value) for value in values) and self._length(name) < longest
        return not is_code and not self._is_short_and_few(name, longest)

    def _length(self, name: str) -> float:
        return fmean([len(value.encode()) for value in self.sample()[name]] or [0])

    def _is_short_and_few(self, name: str, text_length: float) -> bool:
        """In a handful of rows labels need not repeat, so only their length tells."""
        values = self.sample()[name]
        return 0 < len(values) < 20 and len(set(values)) < 10 and self._length(name) <= min(20, text_length / 1.5)

    def _label(self, names: list[str], text: list[str]) -> str | None:
        found = _called(names, LABEL_NAMES)
        # Beside a well-named text that is to be labelled, some other column is probably not a label.
        may_guess = self.request.needs_labels or not resembles(text[0], TEXT_NAMES | TITLE_NAMES)
        if not found and names:
            repeating = [name for name in names if self._repeats(name)]
            found = repeating or [n for n in names if self._is_short_and_few(n, self._length(text[0]))]
            similar = [name for name in found if resembles(name, LABEL_NAMES | LABEL_HINTS)]
            found = similar or (found if may_guess else [])
        if len(found) == 1 or not self.request.needs_labels:
            return found[0] if len(found) == 1 else None
        if found:
            choices = " or ".join(map(repr, found))
            advice = "Choose with --label-column"
            if not self.request.settings.multi_label and flag_columns({name: self.sample()[name] for name in names}):
                advice += ", or give --multi-label if each 0/1 column is a label"
            raise self._ask(f"The label in {self.where} could be {choices}. {advice}.")
        if len(self.names) == 1:
            raise self._ask(
                f"{self.where} has one column, so no labels. If its rows do hold a label, give --separator.", NoLabels
            )
        raise self._ask(
            f"No column of {self.where} looks like a label: their values are empty or nearly all different. "
            "Name it with --label-column."
            + ("" if self.request.settings.multi_label else " If each row has several labels, give --multi-label."),
            NoLabels,
        )

    def _check_repeats(self, label: str) -> None:
        """Refuse at once what `check_labels` would refuse after the whole corpus is read."""
        values = self._labels_in(label)
        if len(values) >= SAMPLE_ROWS // 2 and len(set(map(clean_label, values))) > 0.98 * len(values):
            raise self._ask(
                f"The values in column {label!r} of {self.where} are nearly all different, so it is the wrong "
                "column for labels. Name another with --label-column." + if_several(values)
            )

    def _kept(self, text: list[str], label: str | None, identifier: str | None) -> dict[str, str]:
        own = {"source": None, "id": identifier, "label": label, "text": text[0] if len(text) == 1 else None}
        for name in set(self.request.keep) & set(FIELDS):
            if name not in own or self._find(name) not in (None, own[name]):
                raise UserError(
                    f"--keep-columns cannot keep {name!r} from {self.where}, because the output has another "
                    "column of that name. Rename it in the input."
                )
        return {name: self._given(name, "--keep-columns") for name in self.request.keep if name not in FIELDS}

    def _ask(self, question: str, kind: type[UserError] = UserError) -> UserError:
        if not any(self.sample().values()):
            return NoRows(f"{self.where} has no rows, or only blank ones.")
        lines = [f"{question} Its columns are:"]
        for number, name in enumerate(self.names[:40], 1):
            example = next(iter(self.sample()[name]), "").replace(SEPARATOR, " ").strip()
            shown = example if len(example) <= 40 else example[:40] + "…"
            lines.append(f"  {number}{'' if name == str(number) else ' ' + name}: {shown!r}")
        for table in self.request.trained.tables[:1]:
            label = f" and the labels in {table['label_column']!r}" if table.get("label_column") else ""
            lines.append(f"The model was trained on the text in {','.join(table['text_column'])!r}{label}.")
        return kind("\n".join(lines))


def _called(names: list[str], usual: frozenset[str]) -> list[str]:
    return [name for name in names if plain(name) in usual]
