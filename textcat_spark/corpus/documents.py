"""The one shape that every reader's records take, and the cleaning that they all get."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.corpus import checks
from textcat_spark.corpus.labels import clean_label
from textcat_spark.corpus.storage.decoding import decode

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


def cleaned(batch: pa.RecordBatch, needs_labels: bool) -> pa.RecordBatch:
    """Tidy the labels, and give each record that cannot be used its reason."""
    distinct = _valid(batch["label"]).dictionary_encode()
    label = pa.array(map(clean_label, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)
    text, reason = _valid(batch["text"]).fill_null(""), batch["reason"]
    too_large = pc.greater(pc.binary_length(text), checks.MAX_DOCUMENT_BYTES)
    if too_large.true_count:
        text = pc.if_else(too_large, "", text)
    if not needs_labels:
        reason = pc.if_else(pc.equal(reason, checks.SEVERAL_LABELS), NO_STRING, reason)
    faults = [(too_large, checks.TOO_LARGE), (is_blank(text), checks.EMPTY_TEXT)]
    if needs_labels:
        faults.append((label.is_null(), checks.NO_LABEL))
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
        return pa.array([value and decode(value)[0] for value in values], pa.string())


def undecodable(text: pa.Array) -> pa.Array:
    """The reason for texts read in the wrong encoding. A few damaged bytes are no reason."""
    data = text.buffers()[2]
    if data is None or "\ufffd".encode() not in data.to_pybytes():
        return pa.nulls(len(text), pa.string())
    lost = pc.count_substring(text, "\ufffd")
    garbled = pc.and_(pc.greater(lost, 3), pc.greater(pc.multiply(lost, 3), pc.utf8_length(text)))
    return reason_where(garbled, checks.UNDECODABLE)


def evenly_sized(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join small batches and cut large ones, so that each has at most BATCH_BYTES or one document."""
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        for piece in _cut(batch):
            if waiting and size + piece.nbytes > BATCH_BYTES:
                yield _joined(waiting)
                waiting, size = [], 0
            waiting.append(piece)
            size += piece.nbytes
    if waiting:
        yield _joined(waiting)


def _cut(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    if batch.nbytes > BATCH_BYTES and len(batch) > 1:
        half = len(batch) // 2
        yield from _cut(batch.slice(0, half))
        yield from _cut(batch.slice(half))
    elif len(batch):
        yield batch


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return pa.Table.from_batches(batches).combine_chunks().to_batches()[0]
