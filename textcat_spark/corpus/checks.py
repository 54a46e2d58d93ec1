"""The limits on input, the reasons for rejecting a record, and the checks on a whole corpus."""

import re
from collections.abc import Mapping

from textcat_spark.errors import UserError
from textcat_spark.settings import MAX_CLASSES

MAX_DOCUMENT_BYTES = 16 << 20
MAX_ROW_BYTES = 4 * MAX_DOCUMENT_BYTES
# An archive may grow to this many times its size, or to the allowance if that is more.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = 256 << 20

EMPTY_TEXT = "empty text"
NO_LABEL = "no label"
MALFORMED = "malformed row"
SEVERAL_LABELS = "several labels"
TOO_LARGE = f"document over {MAX_DOCUMENT_BYTES >> 20} MB"
NOT_TEXT = "not a text file"
UNDECODABLE = "undecodable text"
NO_ACCESS = "file could not be opened"
# Starts the reason of a record that stands for the lost rest of a file, and so always fails the run.
DAMAGED_FILE = "Cannot read "

ADVICE = {
    EMPTY_TEXT: "Check --text-column",
    NO_LABEL: "Check --label-column, or that each file is in a class folder",
    MALFORMED: "Check --separator, --format and the quoting",
    SEVERAL_LABELS: "Each document must have exactly one class: keep one label in each row",
    TOO_LARGE: "Split the large documents",
    NOT_TEXT: "Convert the documents to plain text",
    UNDECODABLE: "Give the right --encoding",
    NO_ACCESS: "Check the permissions, and that every executor sees the files",
}


def check_labels(class_sizes: Mapping[str, int]) -> None:
    """Refuse labels that no classifier can be trained on."""
    documents, classes = sum(class_sizes.values()), len(class_sizes)
    if documents == 0:
        raise UserError(
            "The input has no usable document: it is empty, or only a header. Check the path and the export."
        )
    if classes == 1:
        raise UserError(
            f"Every document is in one class, {next(iter(class_sizes))!r}, and at least two are needed. "
            "Check --label-column, or give the folder that holds the class folders."
        )
    if documents >= 20 and classes > 0.9 * documents:
        raise UserError(
            f"The labels are nearly all different ({classes:,} in {documents:,} documents, such as "
            f"{next(iter(class_sizes))[:40]!r}), so this is the wrong column. Name another with --label-column."
        )
    if classes > MAX_CLASSES:
        raise UserError(
            f"The input has {classes:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check --label-column, or merge the small classes."
        )
    lists = [label for label in class_sizes if _lists_classes(label, class_sizes)]
    if len(lists) >= 3:
        raise UserError(f"Some rows have several labels, such as {lists[0]!r}. {ADVICE[SEVERAL_LABELS]}.")


def _lists_classes(label: str, classes: Mapping[str, int]) -> bool:
    parts = re.split(r"\s*[,;|，；、]\s*", label)
    return len(parts) > 1 and all(part in classes for part in parts)


def check_rejects(read: int, reasons: Mapping[str, int], max_rejected: float) -> None:
    """Refuse a corpus with a damaged file, or with more than the share `max_rejected` of rejects."""
    for reason in reasons:
        if reason.startswith(DAMAGED_FILE):
            raise UserError(reason)
    rejected = sum(reasons.values())
    if not rejected or rejected / read <= max_rejected:
        return
    ranked = sorted(reasons, key=lambda reason: -reasons[reason])
    totals = ", ".join(f"{reason}: {reasons[reason]:,}" for reason in ranked)
    advice = ADVICE.get(ranked[0], "Check the input")
    if rejected == read:
        raise UserError(f"The input has no usable document ({totals}). {advice}.")
    raise UserError(
        f"{rejected:,} of {read:,} records were rejected ({totals}), which is over the limit of "
        f"{max_rejected * 100:g}%. {advice}; or raise --max-rejected to go on without them."
    )


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * packed):
        raise UserError(f"it expands to over {MAX_EXPANSION} times its size. If that is right, unpack it first.")
