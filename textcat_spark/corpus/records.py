"""The one shape that every reader's records take, and the reasons for rejecting one record or too many."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.corpus.labels import (
    NO_LABEL,
    NOT_A_CLASS,
    ONE_LABEL_EACH,
    ONLY_DOCUMENT,
    SEVERAL_LABELS,
    TOTAL,
    UNLABELLED,
    clean_labels,
    clean_sets,
    renamed,
)
from textcat_spark.corpus.request import Request
from textcat_spark.errors import UserError
from textcat_spark.storage.decoding import Decoder, is_garbled
from textcat_spark.storage.files import DAMAGED_FILE

MAX_DOCUMENT_BYTES = 16 << 20
MAX_ROW_BYTES = 4 * MAX_DOCUMENT_BYTES

EMPTY_TEXT = "empty text"
MALFORMED = "malformed row"
STRAY_QUOTES = "quoted text that holds rows"

TOO_LARGE = f"document over {MAX_DOCUMENT_BYTES >> 20} MB"
NOT_TEXT = "not a text file"
UNDECODABLE = "undecodable text"
NO_ACCESS = "file could not be opened"
TOTAL_ROW = "row of totals"
# These say nothing about how well the input was read, so --max-rejected does not count them.
LEFT_OUT = (UNLABELLED, ONLY_DOCUMENT, TOTAL_ROW)
# A column of documents whose labels are optional: the data file, or else the input, that holds each.
FILE = "__file"

ADVICE = {
    EMPTY_TEXT: "Check --text-column",
    NO_LABEL: "Check --label-column, or that each file is in a class folder; give --multi-label if blank means none",
    MALFORMED: "Check --separator, --format and the quoting",
    STRAY_QUOTES: "Look for stray quotation marks",
    SEVERAL_LABELS: ONE_LABEL_EACH,
    TOO_LARGE: "Split the large documents",
    NOT_TEXT: "Convert the documents to plain text",
    UNDECODABLE: "Give the right --encoding",
    NO_ACCESS: "Check the permissions, and that every executor sees the files",
}

FIELDS = ("source", "id", "label", "text", "reason", "encoding")
BATCH_BYTES = 8 << 20
NO_STRING = pa.scalar(None, pa.string())


def records(count: int, request: Request, kept: Mapping[str, pa.Array] | None = None, **fields: Any) -> pa.RecordBatch:
    """A batch of FIELDS and kept columns. A field is an array, a list, one string for every row, or absent."""

    def column(values: Any) -> pa.Array:
        if values is None or isinstance(values, str):
            return pa.repeat(pa.scalar(values, pa.string()), count)
        return pa.array(values, pa.string()) if isinstance(values, list) else values.cast(pa.string())

    fields["source"] = request.source
    columns = {name: column(fields.get(name)) for name in FIELDS}
    if not request.needs_labels:
        columns[FILE] = column(fields.get("file", request.source))
    return pa.record_batch(columns | dict(kept or {}))


def reason_where(condition: Any, reason: str) -> pa.Array:
    return pc.if_else(condition, reason, NO_STRING)


def row_ids(file: str | pa.Array, rows: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(file, rows.cast(pa.string()), ":")


def joined_texts(columns: list[pa.Array]) -> pa.Array:
    """Several text columns as one, with a line for each."""
    texts = [column.fill_null("") for column in columns]
    return pc.binary_join_element_wise(*texts, "\n") if texts[1:] else texts[0]


def is_blank(strings: pa.Array) -> pa.Array:
    return pc.or_(pc.equal(pc.binary_length(strings), 0), pc.utf8_is_space(strings)).fill_null(True)


def cleaned(batch: pa.RecordBatch, request: Request) -> pa.RecordBatch:
    """Tidy the labels, and give each record that cannot be used its reason."""
    needs_labels, trained, multi_label = request.needs_labels, request.trained, request.settings.multi_label
    distinct = valid(batch["label"]).dictionary_encode()
    spellings = (clean_sets if multi_label else clean_labels)(distinct.dictionary)
    if names := trained.label_names:
        spellings = renamed(spellings, names, multi_label)
    label = spellings.take(distinct.indices)
    unknown = [each for each in spellings.drop_null().to_pylist() if each not in trained.classes]

    def labelled(test: Callable[[str], Any]) -> pa.Array:
        found = list(filter(test, unknown))
        return pc.is_in(label, pa.array(found)) if found else pa.repeat(False, len(batch))

    text, reason = valid(batch["text"]).fill_null(""), batch["reason"]
    too_large = pc.greater(pc.binary_length(text), MAX_DOCUMENT_BYTES)
    if too_large.true_count:
        text = pc.if_else(too_large, "", text)
    if not needs_labels:
        reason = pc.if_else(pc.equal(reason, SEVERAL_LABELS), NO_STRING, reason)
    faults = [(too_large, TOO_LARGE), (is_blank(text), EMPTY_TEXT)]
    unlabelled = labelled(NOT_A_CLASS.fullmatch)
    if needs_labels:
        if (totals := labelled(TOTAL.fullmatch)).true_count:
            faults.insert(0, (pc.and_(totals, pc.match_substring_regex(text, r"^[\d\s.,%]*$")), TOTAL_ROW))
        garbled = labelled(lambda each: "\ufffd" in each)
        faults = [(unlabelled, UNLABELLED), *faults, (garbled, UNDECODABLE)]
        faults.append((label.is_null(), NO_LABEL))
    if unlabelled.true_count:
        label = pc.if_else(unlabelled, NO_STRING, label)
    for condition, fault in faults:
        if condition.true_count:
            reason = pc.coalesce(reason, reason_where(condition, fault))
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    return pa.record_batch(columns | {"id": valid(batch["id"]), "label": label, "text": text, "reason": reason})


def valid(strings: pa.Array) -> pa.Array:
    """Spark lets any bytes into a string column."""
    try:
        strings.validate(full=True)
        return strings
    except pa.ArrowInvalid:
        values = strings.view(pa.binary()).to_pylist()
        return pa.array([value and Decoder().decode(value)[0] for value in values], pa.string())


def undecodable(text: pa.Array) -> pa.Array:
    """The reason for texts read in the wrong encoding. A few damaged bytes are no reason."""
    data = text.buffers()[2]
    if data is None or "\ufffd".encode() not in data.to_pybytes():
        return pa.nulls(len(text), pa.string())
    return reason_where(pa.array(is_garbled(each or "") for each in text.to_pylist()), UNDECODABLE)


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
