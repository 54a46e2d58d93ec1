"""The one shape that every reader's records take, and the cleaning that they all get."""

from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.corpus import checks
from textcat_spark.corpus.labels import NOT_A_CLASS, TOTAL, clean_label, renamed
from textcat_spark.corpus.request import TrainedOn
from textcat_spark.corpus.storage.decoding import Decoder, is_garbled

FIELDS = ("source", "id", "label", "text", "reason", "encoding")
BATCH_BYTES = 8 << 20
NO_STRING = pa.scalar(None, pa.string())


def records(count: int, kept: Mapping[str, pa.Array] | None = None, **fields: Any) -> pa.RecordBatch:
    """A batch of FIELDS and kept columns. A field is an array, a list, one string for every row, or absent."""

    def column(values: Any) -> pa.Array:
        if values is None or isinstance(values, str):
            return pa.repeat(pa.scalar(values, pa.string()), count)
        return pa.array(values, pa.string()) if isinstance(values, list) else values.cast(pa.string())

    names = (*FIELDS, checks.FILE) if fields.get("file") is not None else FIELDS
    return pa.record_batch({name: column(fields.get(name.strip("_"))) for name in names} | dict(kept or {}))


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


def cleaned(batch: pa.RecordBatch, needs_labels: bool, trained: TrainedOn) -> pa.RecordBatch:
    """Tidy the labels, and give each record that cannot be used its reason."""
    distinct = _valid(batch["label"]).dictionary_encode()
    spellings = pa.array(map(clean_label, distinct.dictionary.to_pylist()), pa.string())
    if names := trained.label_names:
        spellings = renamed(spellings, names)
    label = spellings.take(distinct.indices)
    unknown = [each for each in spellings.drop_null().to_pylist() if each not in trained.classes]

    def labelled(test: Callable[[str], Any]) -> pa.Array:
        found = list(filter(test, unknown))
        return pc.is_in(label, pa.array(found)) if found else pa.repeat(False, len(batch))

    text, reason = _valid(batch["text"]).fill_null(""), batch["reason"]
    too_large = pc.greater(pc.binary_length(text), checks.MAX_DOCUMENT_BYTES)
    if too_large.true_count:
        text = pc.if_else(too_large, "", text)
    if not needs_labels:
        reason = pc.if_else(pc.equal(reason, checks.SEVERAL_LABELS), NO_STRING, reason)
    faults = [(too_large, checks.TOO_LARGE), (is_blank(text), checks.EMPTY_TEXT)]
    unlabelled = labelled(NOT_A_CLASS.fullmatch)
    if needs_labels:
        if (totals := labelled(TOTAL.fullmatch)).true_count:
            faults.insert(0, (pc.and_(totals, pc.match_substring_regex(text, r"^[\d\s.,%]*$")), checks.TOTAL_ROW))
        garbled = labelled(lambda each: "\ufffd" in each)
        faults = [(unlabelled, checks.UNLABELLED), *faults, (garbled, checks.UNDECODABLE)]
        faults.append((label.is_null(), checks.NO_LABEL))
    if unlabelled.true_count:
        label = pc.if_else(unlabelled, NO_STRING, label)
    for condition, fault in faults:
        if condition.true_count:
            reason = pc.coalesce(reason, reason_where(condition, fault))
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    return pa.record_batch(columns | {"id": _valid(batch["id"]), "label": label, "text": text, "reason": reason})


def _valid(strings: pa.Array) -> pa.Array:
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
    return reason_where(pa.array(is_garbled(each or "") for each in text.to_pylist()), checks.UNDECODABLE)
