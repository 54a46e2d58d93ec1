"""The limits on input, the reasons for rejecting a record, and the checks on a whole corpus."""

import re
from collections import Counter
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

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
STRAY_QUOTES = "quoted text that holds rows"
SEVERAL_LABELS = "several labels"
TOO_LARGE = f"document over {MAX_DOCUMENT_BYTES >> 20} MB"
NOT_TEXT = "not a text file"
UNDECODABLE = "undecodable text"
NO_ACCESS = "file could not be opened"
UNLABELLED = "unlabelled"
ONLY_DOCUMENT = "only document of its class"
TOTAL_ROW = "row of totals"
# These say nothing about how well the input was read, so --max-rejected does not count them.
LEFT_OUT = (UNLABELLED, ONLY_DOCUMENT, TOTAL_ROW)
# A column of documents whose labels are optional: the data file, or else the input, that holds each.
FILE = "__file"
# Starts the reason of a record that stands for the lost rest of a file, and so always fails the run.
DAMAGED_FILE = "Cannot read "

ADVICE = {
    EMPTY_TEXT: "Check --text-column",
    NO_LABEL: "Check --label-column, or that each file is in a class folder",
    MALFORMED: "Check --separator, --format and the quoting",
    STRAY_QUOTES: "Look for stray quotation marks",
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
    if nearly_all_different(class_sizes):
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


def nearly_all_different(class_sizes: Mapping[str, int]) -> bool:
    return 20 <= sum(class_sizes.values()) < len(class_sizes) / 0.9


def _lists_classes(label: str, classes: Mapping[str, int]) -> bool:
    parts = re.split(r"\s*[,;|，；、]\s*", label)
    return len(parts) > 1 and all(part in classes for part in parts)


def count_blanks(documents: pa.Table | pa.RecordBatch) -> Counter[tuple[str, bool]]:
    """Records by their file, and by whether their text is blank. Add these up for `check_rejects`."""
    files, blank = documents[FILE], pc.equal(documents["reason"].cast(pa.string()), EMPTY_TEXT).fill_null(False)
    counted = {True: pc.value_counts(files.filter(blank)), False: pc.value_counts(files.filter(pc.invert(blank)))}
    return Counter({(row["values"], kind): row["counts"] for kind in counted for row in counted[kind].to_pylist()})


def check_rejects(
    read: int, reasons: Mapping[str, int], max_rejected: float, blanks: Mapping[tuple[str, bool], int] | None = None
) -> None:
    """Refuse a damaged file, a file that is nearly all blank, or more than the share `max_rejected` of rejects."""
    for reason in reasons:
        if reason.startswith(DAMAGED_FILE):
            raise UserError(reason)
    _check_blanks(blanks or {}, max(0.9, max_rejected))
    if reasons.get(UNLABELLED) == read > 0:
        raise UserError("The input has no usable document: all are marked as unlabelled. Give a labelled split.")
    read -= sum(reasons.get(reason, 0) for reason in LEFT_OUT)
    reasons = {reason: count for reason, count in reasons.items() if reason not in LEFT_OUT}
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


def _check_blanks(blanks: Mapping[tuple[str, bool], int], limit: float) -> None:
    files = {file: (blanks.get((file, True), 0), blanks.get((file, False), 0)) for file, _ in sorted(blanks)}
    # Many small files may each hold too few records to judge.
    files[f"the input ({next(iter(files), '')} and the rest)"] = (
        sum(blank for blank, _ in files.values()),
        sum(filled for _, filled in files.values()),
    )
    for file, (blank, filled) in files.items():
        if blank >= 5 and blank > limit * (blank + filled):
            raise UserError(
                f"{blank:,} of the {blank + filled:,} texts in {file} are blank. Check --text-column and the export; "
                "or give --max-rejected 1 to label them all the same."
            )


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * packed):
        raise UserError(f"it expands to over {MAX_EXPANSION} times its size. If that is right, unpack it first.")
