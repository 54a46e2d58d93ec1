"""Sharing out the reading among Spark's tasks.

A `Feed` is batches of records. Files that Python parses reach one by two roads:

- Small local work is a list of `Chore`s, dealt out to tasks that each open their own files.
- A large file, or one on another file system, is cut into blocks by one task, and a shuffle spreads the blocks.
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
from textcat_spark.corpus.documents import records
from textcat_spark.corpus.storage.decoding import CHUNK_BYTES
from textcat_spark.corpus.storage.files import READ_ERRORS, damage, may_pass
from textcat_spark.engine.rdd import Batches, cores, from_frame, spread
from textcat_spark.engine.session import session
from textcat_spark.errors import UserError
from textcat_spark.storage import hadoop
from textcat_spark.storage.locations import LocalPath, Location

MIN_TASK_BYTES = 256 << 10
MAX_TASK_BYTES = 192 << 20
# Up to this size, several tasks each passing over a local file cost less than a shuffle.
SHARED_FILE_BYTES = 64 << 20
BLOCK_SCHEMA = "key long, block binary"


@dataclass(frozen=True)
class Feed:
    records: Parts[pa.RecordBatch]
    kept: list[DataType] | None = None  # the kept columns' types; None if all are strings


@dataclass(frozen=True)
class Chore:
    size: int
    read: Callable[[], Batches]


class Stream(Protocol):
    """A stored file of many records."""

    @property
    def location(self) -> Location: ...

    @property
    def text_bytes(self) -> int: ...

    @property
    def source(self) -> str: ...

    def blocks(self, stored: IO[bytes]) -> Iterator[Any]:
        """Cut it into picklable blocks of whole records. One task does this, so it must be quick."""

    def records(self, block: Any) -> pa.RecordBatch:
        """Parse one block. Any task may do this."""


Reading = Feed | Chore | Stream


def task_count(size: int) -> int:
    """Enough tasks for every core, in whole waves; fewer only if the input is tiny."""
    width = cores()
    if size < width * MIN_TASK_BYTES:
        return max(1, size // MIN_TASK_BYTES)
    return width * math.ceil(size / (width * MAX_TASK_BYTES))


def feeds(work: Sequence[Reading], keep: Sequence[str]) -> list[Feed]:
    ready = [item for item in work if isinstance(item, Feed)]
    chores = [item for item in work if isinstance(item, Chore)]
    streams = [item for item in work if not isinstance(item, Feed | Chore)]
    remote = [stream for stream in streams if not isinstance(stream.location, LocalPath)]
    local = [stream for stream in streams if isinstance(stream.location, LocalPath)]
    large = [stream for stream in local if stream.text_bytes > SHARED_FILE_BYTES]
    small = [stream for stream in local if stream.text_bytes <= SHARED_FILE_BYTES]
    if chores or small:
        ready.append(_chore_feed(chores, small, keep))
    if large:
        ready.append(_shuffled(_cut_locally(large), large, keep))
    while remote:  # Spark reads a path once however often it is named, and an archive may hold several tables
        batch = list({stream.location: stream for stream in remote}.values())
        ready.append(_shuffled(_cut_through_hadoop(batch), batch, keep))
        taken = set(map(id, batch))
        remote = [stream for stream in remote if id(stream) not in taken]
    return ready


def _chore_feed(chores: list[Chore], streams: list[Stream], keep: Sequence[str]) -> Feed:
    total = max(1, sum(chore.size for chore in chores) + sum(stream.text_bytes for stream in streams))
    count = task_count(total)
    for stream in streams:
        shares = max(1, math.ceil(count * stream.text_bytes / total))
        size = stream.text_bytes // shares
        chores = chores + [Chore(size, partial(_share, stream, n, shares, keep)) for n in range(shares)]
    tasks: list[list[Chore]] = [[] for _ in range(count)]
    done = 0
    for chore in chores:
        tasks[min(count - 1, (done + chore.size // 2) * count // total)].append(chore)
        done += chore.size
    return Feed(spread(tasks).flat_map(iter).flat_map(lambda chore: chore.read()))


def _share(stream: Stream, share: int, shares: int, keep: Sequence[str]) -> Batches:
    run = math.ceil(stream.text_bytes / CHUNK_BYTES / shares) or 1  # neighbouring blocks keep the rows in order
    for number, block in enumerate(_blocks(stream)):
        if number // run % shares == share:
            yield _parsed(stream, block, keep)


def _blocks(stream: Stream, stored: IO[bytes] | None = None) -> Iterator[Any]:
    """A failure becomes the last block, so that the driver can name it in place of Spark's stack trace."""
    try:
        with stored or open(stream.location.path, "rb") as opened:
            yield from stream.blocks(opened)
    except READ_ERRORS as error:
        if may_pass(error):
            raise
        yield OSError(damage(stream.location, error))


def _parsed(stream: Stream, block: Any, keep: Sequence[str]) -> pa.RecordBatch:
    if not isinstance(block, OSError):
        try:
            return stream.records(block)
        except UserError as error:
            block = damage(stream.location, error)
    kept = {name: pa.nulls(1, pa.string()) for name in keep}
    return records(1, kept, source=stream.source, id=stream.location.name, reason=str(block))


def _block_rows(index: int, blocks: Iterable[Any]) -> Batches:
    for number, block in enumerate(blocks):
        yield pa.record_batch({"key": [index << 32 | number], "block": [pickle.dumps(block, protocol=5)]})


def _cut_locally(streams: list[Stream]) -> DataFrame:
    def cut(batches: Iterable[pa.RecordBatch]) -> Batches:
        for batch in batches:
            for index in batch["id"].to_pylist():
                yield from _block_rows(index, _blocks(streams[index]))

    return session().range(len(streams), numPartitions=len(streams)).mapInArrow(cut, BLOCK_SCHEMA)


def _cut_through_hadoop(streams: list[Stream]) -> DataFrame:
    # Minified JSON has no line ends, and Spark holds a whole piece in memory. No JSON ends in an opening brace.
    delimiter = "{" if all(".json" in stream.location.name.lower() for stream in streams) else "\n"
    indices = {_unqualified(stream.location.path): index for index, stream in enumerate(streams)}
    sizes = [entry.size if (entry := stream.location.entry()) else 0 for stream in streams]
    for stream in streams:
        hadoop.check_visible(stream.location.parent, [stream.location])

    def cut(batches: Iterable[pa.RecordBatch]) -> Batches:
        for uri, group in itertools.groupby(batches, lambda batch: batch["uri"][0].as_py()):
            index = indices[_unqualified(unquote(uri))]
            stored = io.BufferedReader(_Rejoined(group, delimiter.encode(), sizes[index]), 1 << 16)
            yield from _block_rows(index, _blocks(streams[index], stored))

    pieces = hadoop.file_pieces([stream.location for stream in streams], delimiter)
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


def _shuffled(blocks: DataFrame, streams: list[Stream], keep: Sequence[str]) -> Feed:
    def read(batch: pa.RecordBatch) -> Batches:
        for key, block in zip(batch["key"].to_pylist(), batch["block"], strict=True):
            yield _parsed(streams[key >> 32], pickle.loads(block.as_buffer()), keep)

    tasks = task_count(sum(stream.text_bytes for stream in streams))
    return Feed(from_frame(blocks.repartition(tasks, "key")).flat_map(read))
