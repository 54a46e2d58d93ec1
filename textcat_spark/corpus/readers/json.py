"""JSON Lines, and JSON documents that hold an array of records."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Any

import pyarrow as pa
import pyarrow.json

from textcat_spark.core.batching import batched
from textcat_spark.core.labels import SEPARATOR
from textcat_spark.corpus.guess.columns import SAMPLE_ROWS, TEXT_NAMES, TITLE_NAMES, plain, resembles
from textcat_spark.corpus.guess.dialect import line_dialect
from textcat_spark.corpus.label_cells import as_cells
from textcat_spark.corpus.labels import SEVERAL_LABELS
from textcat_spark.corpus.ranges import Lines
from textcat_spark.corpus.readers.data_file import DataFile
from textcat_spark.corpus.records import MALFORMED, MAX_ROW_BYTES
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.rows import ROW_END, Cells, RowBlock
from textcat_spark.errors import UserError
from textcat_spark.storage.decoding import CHUNK_BYTES
from textcat_spark.storage.files import File

DECODER = json.JSONDecoder(strict=False)  # people's files have raw tabs and newlines in their strings
START = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
NAMED_ARRAY = re.compile(r'"\s*:\s*\[(?=\s*\{)')
BETWEEN_VALUES = re.compile(r"[\s,]*")
LIST = pa.list_(pa.string())
ARROW_TYPES = {str: pa.string(), int: pa.int64()}


@dataclass(frozen=True)
class JsonFile(DataFile):
    start: int | None  # the character at which the records begin; None if each line is one
    # Of the first records: their keys, and each key's Arrow type where they agree on a simple one.
    key_sets: frozenset[frozenset[str]] = frozenset()
    types: dict[str, pa.DataType | None] = field(default_factory=dict)

    @property
    def lines(self) -> Lines | None:
        return super().lines if self.start is None else None

    def split(self, stream: IO[bytes]) -> Iterator[RowBlock]:
        chunks = self.request.decoder.utf8_chunks(stream)
        return self.dialect.blocks(chunks) if self.start is None else _blocks(_values(chunks, self.start))

    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells:
        numbers, lines = block.filled_lines()
        if (table := self._read_by_arrow(block, wanted)) is not None and len(table) == len(lines):
            columns = {name: as_cells(table[name].combine_chunks()) for name in wanted}
            reasons = pa.nulls(len(lines), pa.string())
        else:
            # Until the columns are chosen, any may be the labels.
            lists = (self.columns.labels if self.columns.text else wanted) if self.request.settings.multi_label else ()
            found = [self._cells(line, wanted, lists) for line in lines.to_pylist()]
            columns = {name: pa.array([cells.get(name) for cells, _ in found], pa.string()) for name in wanted}
            reasons = pa.array([reason for _, reason in found], pa.string())
        lacking = {name: columns[name].is_null() for name in self.columns.text if columns[name].null_count}
        moved = [row for name in lacking for row in self._moved(name, numbers, lines, lacking[name])]
        return Cells(numbers, columns, reasons).rejecting(moved, MALFORMED)

    def _cells(
        self, line: str, wanted: Sequence[str], lists: Sequence[str]
    ) -> tuple[dict[str, bytes | None], str | None]:
        if (record := _record(line)) is None:
            return {}, MALFORMED
        label = self.columns.label or ""
        several = isinstance(record.get(label), list) and len(record[label]) > 1 and label not in lists
        try:
            cells = {name: _text(record.get(name), name in lists) for name in wanted if not (several and name == label)}
        except RecursionError:
            return {}, MALFORMED
        return cells, SEVERAL_LABELS if several else None

    def _moved(self, text: str, numbers: pa.Array, lines: pa.Array, lacking: pa.Array) -> list[int]:
        """Records that lack the text's key, but have prose under one that never comes with it.

        A missing key alone is no fault, because Spark leaves out the key of a null.
        """
        usual = set(self.columns.used).union(*(keys for keys in self.key_sets if text in keys))
        moved = {}
        for number, line in zip(numbers.filter(lacking).to_pylist(), lines.filter(lacking).to_pylist(), strict=True):
            record = _record(line) or {text: None}
            for key in [] if text in record else record.keys() - usual:
                named = plain(key) in TEXT_NAMES | TITLE_NAMES
                if isinstance(record[key], str) and (named or not re.fullmatch(r"[!-~]*", record[key])):
                    moved[number] = key
        for number, key in moved.items():
            if len(moved) > max(4, len(lines) / 10) or resembles(key, TEXT_NAMES | TITLE_NAMES):
                raise UserError(f"record {number:,} has {key!r} where others have {text!r}. Give all the same keys.")
        return list(moved)

    def _read_by_arrow(self, block: RowBlock, wanted: Sequence[str]) -> pa.Table | None:
        """Many times faster than Python, but one odd record spoils the block."""
        if any(
            self.types[name] is None or (self.types[name] == LIST and name != self.columns.label) for name in wanted
        ):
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


def open_json(file: File, request: Request, head: bytes) -> DataFile:
    text, start = head.decode(), None
    lines = [line for line in head.splitlines()[:SAMPLE_ROWS] if line.strip()]
    whole = sum(line.startswith((b"{", b"[")) and _record(line.decode()) is not None for line in lines)
    if len(lines) < 2 or whole < len(lines) / 2 or re.match(r"\s*(\[\s*\]\s*)*\[\s*([{\[]|\n)", text):
        start = array.end() if (array := re.match(r"\s*\[", text) or _wrapped_array(text)) else 0
    data = JsonFile(file, request, "json", (), line_dialect(head), start)
    block = next((block for block in data.first_blocks() if block.data.strip(ROW_END)), RowBlock(1, b""))
    kinds: dict[str, set[type]] = {}
    key_sets = set()
    for line in block.filled_lines()[1][:SAMPLE_ROWS].to_pylist():
        key_sets.add(frozenset(record := _record(line) or {}))
        for name, value in record.items():
            nested = "." in name or not line.lstrip().startswith("{")
            kinds.setdefault(name, set()).update([dict] if nested else [] if value is None else [type(value)])
    if not kinds:
        raise UserError(f"{file} holds no JSON record. Check --format.")
    known = ARROW_TYPES | ({list: LIST} if request.settings.multi_label else {})
    types = {name: known.get(*kind) if len(kind) == 1 else None for name, kind in kinds.items()}
    return replace(data, names=tuple(types), types=types, key_sets=frozenset(key_sets)).with_columns()


def _wrapped_array(text: str) -> re.Match[str] | None:
    """The array in {"data": [{…}, …]}, unless that object is itself one of several records."""
    try:
        _, end = DECODER.raw_decode(text.lstrip())
    except (ValueError, RecursionError):
        end = len(text)
    return None if text.lstrip()[end:].strip() else NAMED_ARRAY.search(text)


def _values(chunks: Iterable[bytes], start: int) -> Iterator[str]:
    """The source of each value in an array, a run of arrays or a run of values, without holding them all."""
    pieces = codecs.iterdecode(chunks, "utf-8")
    text, place, count = next(pieces, ""), start, 0
    bare, in_array = text.lstrip().startswith("["), start > 0
    while True:
        gap = BETWEEN_VALUES.match(text, place)
        place = max(place, gap.end() if gap else 0)
        if start and text.startswith("]" if in_array else "[", place):
            if not bare:
                break
            place, in_array = place + 1, not in_array
            continue
        try:
            _, end = DECODER.raw_decode(text, place)
        except RecursionError:
            raise UserError(f"record {count + 1:,} is nested too deeply. Mend the file.") from None
        except ValueError as error:
            if len(text) - place < MAX_ROW_BYTES and (piece := next(pieces, None)) is not None:
                text, place = text[place:] + piece, max(0, place - len(text))
                continue
            if not in_array and not text[place:].strip(";\x1a\r\n"):
                return
            cause = getattr(error, "msg", error) if place < len(text) else "The file ends too soon"
            raise UserError(f"record {count + 1:,} is not valid JSON ({cause}). Mend the file.") from None
        yield text[place:end]
        place, count = end, count + 1
    rest = text[place + 1 :] + next(pieces, "")
    if NAMED_ARRAY.search(rest) or rest.lstrip().startswith(("[", "{")):
        raise UserError("it holds more than one array of records. Save each in a file of its own.")


def _blocks(values: Iterable[str]) -> Iterator[RowBlock]:
    first = 1
    for rows in batched(map(str.encode, values), len, CHUNK_BYTES):
        yield RowBlock(first, ROW_END.join(rows))
        first += len(rows)


def _record(source: str) -> dict[str, Any] | None:
    try:
        value = DECODER.decode(source)
        if isinstance(value, list):
            return {str(number): item for number, item in enumerate(value, 1)}
        return _flat(value) if isinstance(value, dict) else {"text": value} if isinstance(value, str) else None
    except (ValueError, RecursionError):
        return None


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _text(value: Any, keeps_lists: bool = False) -> bytes | None:
    if value is None or value != value:  # pandas writes a missing value as NaN
        return None
    if isinstance(value, list):
        items = filter(None, map(_text, value))
        return SEPARATOR.encode().join([b"", *items]) if keeps_lists else b" ".join(items)
    # Half of a surrogate pair, as in a text cut in the middle of an emoji, has no UTF-8.
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode(errors="replace")
