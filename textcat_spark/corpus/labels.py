"""Labels as people type them: which spellings are one class, and which are no class at all."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.labels import Strings, joined, split
from textcat_spark.core.wording import some
from textcat_spark.corpus.label_cells import possible_items
from textcat_spark.errors import UserError
from textcat_spark.settings import MAX_CLASSES

NO_LABEL = "no label"
SEVERAL_LABELS = "several labels"
UNLABELLED = "unlabelled"
ONLY_DOCUMENT = "only document of its class"
ONE_LABEL_EACH = "Give --multi-label, or keep one label in each row"

NUMBER = re.compile(r"-?\d{1,18}(\.\d+([eE][+-]?\d\d?)?|[eE]\+\d\d?)")
# What pandas, databases and spreadsheets write where there is no value.
MISSING = {"", "NaN", "nan", "NULL", "\\N", "<NA>", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
# What people type there. Only the other labels can tell whether these are meant: beside "+", "-" is a class.
TYPED_MISSING = re.compile(r"n/a|[-–—]+")
NOT_A_CLASS = re.compile(r"unsup(ervised)?|unlabell?ed|未标注|未標註|无标签|無標籤", re.IGNORECASE)
TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?[:：]?|[合总總小][计計][:：]?", re.IGNORECASE)
QUOTED = r"""u?(?:'[^']*'|"[^"]*")"""
LIST = re.compile(rf"\[\s*(?:(?:{QUOTED}|-?\d+)[\s,]*)*\]")
# A spelling is common, and so may be meant, with this many documents and this share of its commonest rival's.
COMMON_DOCUMENTS, COMMON_SHARE = 10, 0.5


@dataclass(frozen=True)
class Spellings:
    """What becomes of each label in a corpus."""

    classes: dict[str, str]  # from each usable spelling to its class
    rejected: dict[str, str]  # from each other spelling to the reason
    notes: list[str]

    @property
    def changes_nothing(self) -> bool:
        return not self.rejected and all(label == name for label, name in self.classes.items())


def clean_label(label: str) -> str | None:
    """One spelling for what spreadsheets, JSON and file systems each write in their own way."""
    label = unicodedata.normalize("NFC", re.sub("[\0\ufeff\u200b]", "", label)).strip()
    if NUMBER.fullmatch(label) and (number := Decimal(label)) == int(number):
        return str(int(number))
    if label.isdecimal():  # leading zeros stay, because they make it a code
        return unicodedata.normalize("NFKC", label)
    if label in MISSING:
        return None
    return label.lower() if label in ("True", "TRUE", "False", "FALSE") else label


def clean_labels(labels: pa.Array) -> pa.Array:
    distinct = labels.dictionary_encode()
    return pa.array(map(clean_label, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)


def clean_sets(sets: pa.Array) -> pa.Array:
    """Null for a cell such as NULL, which does not say that there is no label but that none is known."""
    tidy = each_label(sets, clean_labels)
    is_blank = pc.match_substring_regex(sets, r"^[\s\x00]*$")
    return pc.if_else(pc.and_not(pc.equal(tidy, ""), is_blank), None, tidy)


def each_label(sets: Strings, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """With every label of every document changed. One that becomes null is dropped from its document."""
    lists = split(sets)
    return joined(pa.ListArray.from_arrays(lists.offsets, change(lists.values), mask=lists.is_null()))


def listed_labels(label: str) -> list[str]:
    """The items of a list that Python or JSON wrote into a cell. Any other label is its own only item."""
    if not LIST.fullmatch(label):
        return [label]
    items = [item.removeprefix("u").strip("'\"") for item in re.findall(rf"{QUOTED}|-?\d+", label)]
    return list(dict.fromkeys(filter(None, map(clean_label, items))))


def resolve_labels(
    sizes: Mapping[str, int],
    model_classes: Collection[str] = (),
    *,
    drop_single: bool = True,
    multi_label: bool = False,
) -> Spellings:
    """Settle the classes, given how many documents of the whole corpus have each label.

    A model's classes are taken literally, and their spellings win.
    """
    known = set(model_classes)
    classes, rejected = {label: label for label in sizes if label in known}, {}
    variants: dict[str, dict[str, str]] = defaultdict(dict)  # each label as given, and out of its brackets
    signed = any(_key(label) == "+" for label in [*sizes, *known])
    for label in sorted(sizes.keys() - known):
        items = listed_labels(label)
        if len(items) > 1:
            rejected[label] = SEVERAL_LABELS
        elif NOT_A_CLASS.fullmatch(label) and not multi_label:  # beside others, "unsupervised" is a subject
            rejected[label] = UNLABELLED
        elif not items or (TYPED_MISSING.fullmatch(_key(items[0])) and not (signed and _key(items[0]) == "-")):
            rejected[label] = NO_LABEL
        else:
            variants[_key(items[0])][label] = items[0]
    models = _by_key(sorted(known, key=lambda label: (-sizes.get(label, 0), label)))
    for key, spellings in variants.items():
        counted = Counter[str]()
        for label, spelling in spellings.items():
            counted[spelling] += sizes[label]
        name = models.get(key) or _commonest(counted)
        classes |= {label: spelling if spelling in known else name for label, spelling in spellings.items()}

    totals = Counter[str]()
    for label, name in classes.items():
        totals[name] += sizes[label]
    single = {name for name, size in totals.items() if size == 1 and name not in known}
    if not drop_single or len((totals.keys() | known) - single) < 2 or totals.total() == len(single):
        single = set()
    if not known and _nearly_all_different(totals):  # a wrong column, which `check_labels` refuses
        single = set()
    rejected |= {label: ONLY_DOCUMENT for label, name in classes.items() if name in single}
    classes = {label: name for label, name in classes.items() if name not in single}

    notes = []
    if merged := [
        f"{label!r} as {name!r}" for label, name in classes.items() if listed_labels(label) != [name] and label != name
    ]:
        notes.append(f"Labels that differ only in case, width or a closing full stop are one class: {some(merged)}.")
    if single:
        notes.append(f"Classes with one document are left out: {some(map(repr, sorted(single)))}.")
    return Spellings(classes, rejected, notes)


def check_labels(class_sizes: Mapping[str, int], multi_label: bool = False, separator_given: bool = False) -> None:
    """Refuse labels that no classifier can be trained on."""
    documents, classes = sum(class_sizes.values()), len(class_sizes)
    if multi_label and classes < 2:
        found = f"only the label {next(iter(class_sizes))!r}" if classes else "no labels"
        raise UserError(f"The input has {found}, and at least two are needed. Check the path and --label-column.")
    lists = [] if multi_label and separator_given else _joined_classes(class_sizes)
    if len(lists) >= 3:
        advice = "Give --label-separator what joins them, or none" if multi_label else ONE_LABEL_EACH
        raise UserError(f"Some rows have several labels, such as {lists[0]!r}. {advice}.")
    if documents == 0:
        raise UserError(
            "The input has no usable document: it is empty, or only a header. Check the path and the export."
        )
    if classes == 1:
        raise UserError(
            f"Every document is in one class, {next(iter(class_sizes))!r}, and at least two are needed. "
            "Check --label-column, or give the folder that holds the class folders."
        )
    if _nearly_all_different(class_sizes):
        raise UserError(
            f"The labels are nearly all different ({classes:,} in {documents:,} documents, such as "
            f"{next(iter(class_sizes))[:40]!r}), so this is the wrong column. Name another with --label-column."
            + ("" if multi_label else if_several(class_sizes))
        )
    if classes > MAX_CLASSES:
        raise UserError(
            f"The input has {classes:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check --label-column, or merge the small classes."
        )


def if_several(cells: Collection[str]) -> str:
    """A sentence for a refusal of cells that are nearly all different, if they are made of parts that are not."""
    parts = {part for cell in cells for part in possible_items(cell)}
    return " If each row has several labels, give --multi-label." if len(parts) < len(set(cells)) else ""


def _nearly_all_different(class_sizes: Mapping[str, int]) -> bool:
    return 20 <= sum(class_sizes.values()) < len(class_sizes) / 0.9


def _joined_classes(classes: Collection[str]) -> list[str]:
    """Those that are lists of other classes."""
    parts = {label: possible_items(label) for label in classes}
    alone = {items[0] for items in parts.values() if len(items) == 1}
    return [label for label, items in parts.items() if len(items) > 1 and alone.issuperset(items)]


def respelled(labels: Strings, model_classes: Collection[str], multi_label: bool = False) -> Strings:
    """Labels in a model's spelling, to stand beside its predictions. A missing label is null."""
    labels = labels.cast(pa.string())
    given = dict.fromkeys(pc.list_flatten(split(labels.unique())).unique().to_pylist(), 1)
    spellings = resolve_labels(given, model_classes, drop_single=False, multi_label=multi_label)
    return mapped(labels, spellings.classes, multi_label)


def renamed(labels: pa.Array, names: Sequence[str], multi_label: bool = False) -> pa.Array:
    """Hugging Face's class numbers as their names. It gives -1 to a document with no label."""
    if multi_label:
        return each_label(labels, lambda each: renamed(each, names))
    return pc.coalesce(mapped(labels, {str(n): name for n, name in enumerate([UNLABELLED, *names], -1)}), labels)


def mapped(labels: Strings, names: Mapping[str, str], multi_label: bool = False) -> Strings:
    """A label that is not among the keys becomes null or, with `multi_label`, is dropped from its document."""
    if multi_label:
        return each_label(labels, lambda each: mapped(each, names))
    return pa.array(names.values(), pa.string()).take(pc.index_in(labels, pa.array(names, pa.string())))


def _key(label: str) -> str:
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return folded.rstrip(".。 ") or folded


def _by_key(labels: list[str]) -> dict[str, str]:
    return {_key(label): label for label in reversed(labels)}


def _commonest(sizes: Counter[str]) -> str:
    first, *others = sorted(sizes, key=lambda label: (-sizes[label], len(label), not label.isascii(), label))
    if others and sizes[others[0]] >= max(COMMON_DOCUMENTS, COMMON_SHARE * sizes[first]):
        raise UserError(
            f"The labels {first!r} ({sizes[first]:,} documents) and {others[0]!r} ({sizes[others[0]]:,}) differ only "
            "in case, width or a closing full stop, and both are common. If they are one class, spell them alike; "
            "if they are two, rename one."
        )
    return first
