"""Sharing out the reading among Spark's tasks.

A reader describes its input as reads of three kinds:

- A `SparkRead` is spread over tasks already.
- `SmallRead`s are dealt out to tasks, each of which opens its own files.
- A `SplittableFile` that is too large for one task becomes several `SmallRead`s: byte ranges, or if it is small, shares
  that each pass over the whole of it. Only if it is large and packed does one task cut it, and a shuffle spread it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Protocol

import pyarrow as pa
from pyspark.sql.types import DataType

from textcat_spark.core.parts import Parts
from textcat_spark.corpus.ranges import ByteRange, Lines, byte_ranges
from textcat_spark.corpus.records import FIELDS, records
from textcat_spark.corpus.request import Request
from textcat_spark.engine.rdd import Batches, cores
from textcat_spark.errors import UserError
from textcat_spark.storage.decoding import CHUNK_BYTES
from textcat_spark.storage.files import READ_ERRORS, File, damage, raise_if_passing
from textcat_spark.storage.locations import Location
from textcat_spark.storage.tasks import dealt

MIN_TASK_BYTES = 256 << 10
MAX_TASK_BYTES = 192 << 20
# Up to this many bytes in all, several tasks each passing over a file cost less than another Spark stage.
SHARED_BYTES = 128 << 20


@dataclass(frozen=True)
class SparkRead:
    records: Parts[pa.RecordBatch]
    kept: list[DataType] | None = None  # the kept columns' types; None if all are strings


@dataclass(frozen=True)
class SmallRead:
    location: Location  # a place on the file system that it reads
    size: int
    read: Callable[[], Batches]


class SplittableFile(Protocol):
    """A stored file of many records."""

    @property
    def file(self) -> File: ...

    @property
    def request(self) -> Request: ...

    @property
    def lines(self) -> Lines | None: ...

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
    small = [item for item in reads if isinstance(item, SmallRead)]
    sources = [item for item in reads if not isinstance(item, SparkRead | SmallRead)]
    total = max(1, sum(read.size for read in small) + sum(source.file.text_bytes for source in sources))
    tasks = task_count(total)
    shares = [max(1, math.ceil(tasks * source.file.text_bytes / total)) for source in sources]
    large = {n for n, count in enumerate(shares) if count > 1 and count * sources[n].file.text_bytes > SHARED_BYTES}
    by_lines = {n: (lines, shares[n]) for n in large if (lines := sources[n].lines)}
    ranges = dict(zip(by_lines, byte_ranges(list(by_lines.values())), strict=True))
    for n, (source, count) in enumerate(zip(sources, shares, strict=True)):
        place, size = source.file.location, source.file.text_bytes // count
        if n in ranges:
            small += [SmallRead(place, each.size, partial(_range, source, each)) for each in ranges[n]]
        elif n not in large:
            small += [SmallRead(place, size, partial(_share, source, share, count)) for share in range(count)]
    if small:
        ready.append(_dealt_out(small))
    if packed := sorted(large - ranges.keys()):
        ready.append(_shuffled([sources[n] for n in packed]))
    return ready


def _dealt_out(reads: list[SmallRead]) -> SparkRead:
    total = max(1, sum(read.size for read in reads))
    count, done = task_count(total), 0
    tasks: list[list[SmallRead]] = [[] for _ in range(count)]
    for read in reads:
        tasks[min(count - 1, (done + read.size // 2) * count // total)].append(read)
        done += read.size
    return SparkRead(dealt(tasks, [read.location for read in reads]).flat_map(lambda read: read.read()))


def _range(source: SplittableFile, span: ByteRange) -> Batches:
    return (_parsed(source, block) for block in _blocks(source.file, span.blocks))


def _share(source: SplittableFile, share: int, shares: int) -> Batches:
    run = math.ceil(source.file.text_bytes / CHUNK_BYTES / shares) or 1  # neighbouring blocks keep the rows in order
    for number, block in enumerate(_blocks(source.file, source.blocks)):
        if number // run % shares == share:
            yield _parsed(source, block)


def _shuffled(sources: list[SplittableFile]) -> SparkRead:
    tasks = task_count(sum(source.file.text_bytes for source in sources))

    def cut(index: int) -> Iterator[tuple[int, tuple[int, Any]]]:
        for number, block in enumerate(_blocks(sources[index].file, sources[index].blocks), index):
            yield number % tasks, (index, block)

    blocks = dealt([[index] for index in range(len(sources))], [each.file.location for each in sources]).flat_map(cut)
    spread = blocks.shuffle(tasks, lambda _, pieces: pieces).flat_map(iter)
    return SparkRead(spread.map(lambda piece: _parsed(sources[piece[0]], piece[1])))


def _blocks(file: File, cut: Callable[[IO[bytes]], Iterator[Any]]) -> Iterator[Any]:
    """A failure becomes the last block, so that the driver can name it in place of Spark's stack trace."""
    try:
        with file.location.open() as stored:
            yield from cut(stored)
    except READ_ERRORS as error:
        raise_if_passing(file.location, error)
        yield OSError(damage(file.location, error))


def _parsed(source: SplittableFile, block: Any) -> pa.RecordBatch:
    if not isinstance(block, OSError):
        try:
            return source.records(block)
        except UserError as error:
            block = damage(source.file.location, error)
    kept = {name: pa.nulls(1, pa.string()) for name in source.request.keep if name not in FIELDS}
    return records(1, source.request, kept, id=source.file.location.name, reason=str(block))
