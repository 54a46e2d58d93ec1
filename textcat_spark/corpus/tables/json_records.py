"""JSON Lines, and JSON documents that hold an array of records."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import pyarrow as pa
import pyarrow.json

from textcat_spark.corpus.checks import MALFORMED, MAX_ROW_BYTES, SEVERAL_LABELS
from textcat_spark.corpus.columns import SAMPLE_ROWS
from textcat_spark.corpus.storage.decoding import CHUNK_BYTES, utf8_chunks
from textcat_spark.corpus.tables.delimited import ROW_END, Dialect, RowBlock
from textcat_spark.corpus.tables.grid import Cells
from textcat_spark.corpus.tables.layouts import filled_lines, line_dialect
from textcat_spark.errors import UserError

DECODER = json.JSONDecoder(strict=False)  # people's files have raw tabs and newlines in their strings
NAMED_ARRAY = re.compile(r'"\s*:\s*\[(?=\s*\{)')
BETWEEN_VALUES = re.compile(r"[\s,]*")
ARROW_TYPES = {str: pa.string(), int: pa.int64()}


@dataclass(frozen=True)
class Json:
    encoding: str
    lines: Dialect | None  # None unless each line is a record
    start: int  # the character at which the records begin
    types: dict[str, pa.DataType | None]  # each field's Arrow type, where the first records agree on a simple one
    label: str | None = None

    @property
    def names(self) -> Sequence[str]:
        return list(self.types)

    def blocks(self, stream: IO[bytes]) -> Iterator[RowBlock]:
        chunks = utf8_chunks(stream, self.encoding)
        return self.lines.blocks(chunks) if self.lines else _blocks(_values(chunks, self.start))

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        numbers, lines = filled_lines(block)
        if (table := self._read_by_arrow(block, wanted)) is not None and len(table) == len(lines):
            columns = {name: table[name].combine_chunks().cast(pa.string()) for name in wanted}
            return Cells(numbers, columns, pa.nulls(len(lines), pa.string()))
        parsed = [_record(line) for line in lines.to_pylist()]
        reasons = [self._fault(record) for record in parsed]
        for record, reason in zip(parsed, reasons, strict=True):
            if record and reason == SEVERAL_LABELS:
                del record[self.label or ""]
        columns = {name: pa.array([_text((r or {}).get(name)) for r in parsed], pa.string()) for name in wanted}
        return Cells(numbers, columns, pa.array(reasons, pa.string()))

    def _read_by_arrow(self, block: RowBlock, wanted: Sequence[str]) -> pa.Table | None:
        """Many times faster than Python, but one odd record spoils the block."""
        if any(self.types[name] is None for name in wanted):
            return None
        schema = pa.schema([(name, self.types[name]) for name in wanted])
        try:
            return pyarrow.json.read_json(
                io.BytesIO(block.data.replace(ROW_END, b"\n")),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
                pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
            )
        except pa.ArrowInvalid:
            return None

    def _fault(self, record: dict[str, Any] | None) -> str | None:
        if record is None:
            return MALFORMED
        label = record.get(self.label or "")
        return SEVERAL_LABELS if isinstance(label, list) and len(label) > 1 else None


def is_json(head: bytes) -> bool:
    return re.match(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', head) is not None


def json_layout(head: bytes, encoding: str, stream: IO[bytes]) -> Json:
    text = head.decode()
    layout = Json(encoding, None, 0, {})
    lines = [line for line in head.splitlines()[:SAMPLE_ROWS] if line.strip()]
    whole = sum(line.startswith((b"{", b"[")) and _record(line.decode()) is not None for line in lines)
    if len(lines) > 1 and whole >= len(lines) / 2 and lines[0].strip() != b"[":
        layout = replace(layout, lines=line_dialect(head))
    elif array := re.match(r"\s*\[", text) or _wrapped_array(text):
        layout = replace(layout, start=array.end())
    block = next((block for block in layout.blocks(stream) if block.data.strip(ROW_END)), RowBlock(1, b""))
    kinds: dict[str, set[type]] = {}
    for line in filled_lines(block)[1][:SAMPLE_ROWS].to_pylist():
        for name, value in (_record(line) or {}).items():
            nested = "." in name or not line.lstrip().startswith("{")
            kinds.setdefault(name, set()).update([dict] if nested else [] if value is None else [type(value)])
    if not kinds:
        raise UserError("it holds no JSON record. Check --format.")
    types = {name: ARROW_TYPES.get(*kind) if len(kind) == 1 else None for name, kind in kinds.items()}
    return replace(layout, types=types)


def _wrapped_array(text: str) -> re.Match[str] | None:
    """The array in {"data": [{…}, …]}, unless that object is itself one of several records."""
    try:
        _, end = DECODER.raw_decode(text.lstrip())
    except ValueError:
        end = len(text)
    return None if text.lstrip()[end:].strip() else NAMED_ARRAY.search(text)


def _values(chunks: Iterable[bytes], start: int) -> Iterator[str]:
    """The source of each value in an array, or in a run of values, without holding them all."""
    pieces = codecs.iterdecode(chunks, "utf-8")
    text, place, count = "", start, 0
    while True:
        gap = BETWEEN_VALUES.match(text, place)
        place = max(place, gap.end() if gap else 0)
        if start and text.startswith("]", place):
            break
        try:
            _, end = DECODER.raw_decode(text, place)
        except ValueError as error:
            if len(text) - place < MAX_ROW_BYTES and (piece := next(pieces, None)) is not None:
                text, place = text[place:] + piece, max(0, place - len(text))
                continue
            if not start and place >= len(text):
                return
            cause = getattr(error, "msg", error) if place < len(text) else "The file ends too soon"
            raise UserError(f"record {count + 1:,} is not valid JSON ({cause}). Mend the file.") from None
        yield text[place:end]
        place, count = end, count + 1
    rest = text[place + 1 :] + next(pieces, "")
    if NAMED_ARRAY.search(rest) or rest.lstrip().startswith(("[", "{")):
        raise UserError("it holds more than one array of records. Save each in a file of its own.")


def _blocks(values: Iterable[str]) -> Iterator[RowBlock]:
    first, rows, size = 1, [], 0
    for value in values:
        rows.append(value.encode())
        size += len(rows[-1])
        if size >= CHUNK_BYTES:
            yield RowBlock(first, ROW_END.join(rows))
            first, rows, size = first + len(rows), [], 0
    if rows:
        yield RowBlock(first, ROW_END.join(rows))


def _record(source: str) -> dict[str, Any] | None:
    try:
        value = DECODER.decode(source)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, list):
        return {str(number): item for number, item in enumerate(value, 1)}
    return _flat(value) if isinstance(value, dict) else {"text": value} if isinstance(value, str) else None


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _text(value: Any) -> bytes | None:
    if value is None or value != value:  # pandas writes a missing value as NaN
        return None
    if isinstance(value, list):
        return b" ".join(filter(None, map(_text, value)))
    # Half of a surrogate pair, as in a text cut in the middle of an emoji, has no UTF-8.
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode(errors="replace")
