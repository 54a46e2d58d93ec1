"""Sharing out the reading among Spark's tasks.

A reader describes its input as reads of three kinds:

- A `SparkRead` is spread over tasks already.
- `SmallRead`s are dealt out to tasks, each of which opens its own files.
- A `SplittableFile` is shared by the same tasks if it is small and local. Otherwise one task cuts it into blocks, and
  a shuffle spreads them.
"""

import io
import itertools
import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Protocol
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import DataType

from textcat_spark.core.parts import Parts
from textcat_spark.corpus.records import FIELDS, records
from textcat_spark.corpus.request import Request
from textcat_spark.engine.rdd import Batches, cores, from_frame, spread
from textcat_spark.engine.session import session
from textcat_spark.errors import UserError
from textcat_spark.storage import hadoop
from textcat_spark.storage.decoding import CHUNK_BYTES
from textcat_spark.storage.files import READ_ERRORS, File, damage, may_pass
from textcat_spark.storage.locations import LocalPath

MIN_TASK_BYTES = 256 << 10
MAX_TASK_BYTES = 192 << 20
# Up to this size, several tasks each passing over a local file cost less than a shuffle.
SHARED_FILE_BYTES = 64 << 20
BLOCK_SCHEMA = "key long, block binary"


@dataclass(frozen=True)
class SparkRead:
    records: Parts[pa.RecordBatch]
    kept: list[DataType] | None = None  # the kept columns' types; None if all are strings


@dataclass(frozen=True)
class SmallRead:
    size: int
    read: Callable[[], Batches]


class SplittableFile(Protocol):
    """A stored file of many records."""

    @property
    def file(self) -> File: ...

    @property
    def request(self) -> Request: ...

    def blocks(self, stored: IO[bytes]) -> Iterator[Any]:
        """Cut it into picklable blocks of whole records. One task does this, so it must be quick."""

    def records(self, block: Any) -> pa.RecordBatch:
        """Parse one block. Any task may do this."""


Read = SparkRead | SmallRead | SplittableFile


def task_count(size: int) -> int:
    """Enough tasks for every core, in whole waves; fewer only if the input is tiny."""
    width = cores()
    if size < width * MIN_TASK_BYTES:
        return max(1, size // MIN_TASK_BYTES)
    return width * math.ceil(size / (width * MAX_TASK_BYTES))


def distributed(reads: Sequence[Read]) -> list[SparkRead]:
    ready = [item for item in reads if isinstance(item, SparkRead)]
    small_reads = [item for item in reads if isinstance(item, SmallRead)]
    sources = [item for item in reads if not isinstance(item, SparkRead | SmallRead)]
    remote = [source for source in sources if not isinstance(source.file.location, LocalPath)]
    local = [source for source in sources if isinstance(source.file.location, LocalPath)]
    large = [source for source in local if source.file.text_bytes > SHARED_FILE_BYTES]
    shared = [source for source in local if source.file.text_bytes <= SHARED_FILE_BYTES]
    if small_reads or shared:
        ready.append(_dealt_out(small_reads, shared))
    if large:
        ready.append(_shuffled(_cut_locally(large), large))
    while remote:  # Spark reads a path once however often it is named, and an archive may hold several tables
        batch = list({source.file.location: source for source in remote}.values())
        ready.append(_shuffled(_cut_through_hadoop(batch), batch))
        taken = set(map(id, batch))
        remote = [source for source in remote if id(source) not in taken]
    return ready


def _dealt_out(small_reads: list[SmallRead], sources: list[SplittableFile]) -> SparkRead:
    total = max(1, sum(read.size for read in small_reads) + sum(source.file.text_bytes for source in sources))
    count = task_count(total)
    for source in sources:
        shares = max(1, math.ceil(count * source.file.text_bytes / total))
        size = source.file.text_bytes // shares
        small_reads = small_reads + [SmallRead(size, partial(_share, source, n, shares)) for n in range(shares)]
    tasks: list[list[SmallRead]] = [[] for _ in range(count)]
    done = 0
    for read in small_reads:
        tasks[min(count - 1, (done + read.size // 2) * count // total)].append(read)
        done += read.size
    return SparkRead(spread(tasks).flat_map(iter).flat_map(lambda read: read.read()))


def _share(source: SplittableFile, share: int, shares: int) -> Batches:
    run = math.ceil(source.file.text_bytes / CHUNK_BYTES / shares) or 1  # neighbouring blocks keep the rows in order
    for number, block in enumerate(_blocks(source)):
        if number // run % shares == share:
            yield _parsed(source, block)


def _blocks(source: SplittableFile, stored: IO[bytes] | None = None) -> Iterator[Any]:
    """A failure becomes the last block, so that the driver can name it in place of Spark's stack trace."""
    try:
        with stored or open(source.file.location.path, "rb") as opened:
            yield from source.blocks(opened)
    except READ_ERRORS as error:
        if may_pass(error):
            raise
        yield OSError(damage(source.file.location, error))


def _parsed(source: SplittableFile, block: Any) -> pa.RecordBatch:
    if not isinstance(block, OSError):
        try:
            return source.records(block)
        except UserError as error:
            block = damage(source.file.location, error)
    kept = {name: pa.nulls(1, pa.string()) for name in source.request.keep if name not in FIELDS}
    return records(1, source.request, kept, id=source.file.location.name, reason=str(block))


def _block_rows(index: int, blocks: Iterable[Any]) -> Batches:
    for number, block in enumerate(blocks):
        yield pa.record_batch({"key": [index << 32 | number], "block": [pickle.dumps(block, protocol=5)]})


def _cut_locally(sources: list[SplittableFile]) -> DataFrame:
    def cut(batches: Iterable[pa.RecordBatch]) -> Batches:
        for batch in batches:
            for index in batch["id"].to_pylist():
                yield from _block_rows(index, _blocks(sources[index]))

    return session().range(len(sources), numPartitions=len(sources)).mapInArrow(cut, BLOCK_SCHEMA)


def _cut_through_hadoop(sources: list[SplittableFile]) -> DataFrame:
    # Minified JSON has no line ends, and Spark holds a whole piece in memory. No JSON ends in an opening brace.
    delimiter = "{" if all(".json" in source.file.location.name.lower() for source in sources) else "\n"
    indices = {_unqualified(source.file.location.path): index for index, source in enumerate(sources)}
    sizes = [entry.size if (entry := source.file.location.entry()) else 0 for source in sources]
    for source in sources:
        hadoop.check_visible(source.file.location.parent, [source.file.location])

    def cut(batches: Iterable[pa.RecordBatch]) -> Batches:
        for uri, group in itertools.groupby(batches, lambda batch: batch["uri"][0].as_py()):
            index = indices[_unqualified(unquote(uri))]
            stored = io.BufferedReader(_Rejoined(group, delimiter.encode(), sizes[index]), 1 << 16)
            yield from _block_rows(index, _blocks(sources[index], stored))

    pieces = hadoop.file_pieces([source.file.location for source in sources], delimiter)
    return pieces.mapInArrow(cut, BLOCK_SCHEMA)


def _unqualified(uri: str) -> str:
    return uri.partition(":")[2].lstrip("/")


class _Rejoined(io.RawIOBase):
    """A file's bytes, from the pieces that Spark cut at a delimiter."""

    def __init__(self, batches: Iterable[pa.RecordBatch], delimiter: bytes, size: int) -> None:
        self._chunks = self._joined(batches, delimiter, size)
        self._current = io.BytesIO()

    @staticmethod
    def _joined(batches: Iterable[pa.RecordBatch], delimiter: bytes, size: int) -> Iterator[bytes]:
        total = 0
        for number, batch in enumerate(batches):
            pieces = pa.ListArray.from_arrays([0, len(batch)], batch["piece"].cast(pa.binary()))
            chunk = (delimiter if number else b"") + pc.binary_join(pieces, delimiter)[0].as_py()
            total += len(chunk)
            yield chunk
        if total == size - 1:  # Spark drops a delimiter that ends the file
            yield delimiter

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._current.readinto(buffer)):
            if (chunk := next(self._chunks, None)) is None:
                return 0
            self._current = io.BytesIO(chunk)
        return count


def _shuffled(blocks: DataFrame, sources: list[SplittableFile]) -> SparkRead:
    def read(batch: pa.RecordBatch) -> Batches:
        for key, block in zip(batch["key"].to_pylist(), batch["block"], strict=True):
            yield _parsed(sources[key >> 32], pickle.loads(block.as_buffer()))

    tasks = task_count(sum(source.file.text_bytes for source in sources))
    return SparkRead(from_frame(blocks.repartition(tasks, "key")).flat_map(read))
