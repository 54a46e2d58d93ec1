"""A run's files. Each is hashed as it is written, and checked as it is read, before anything parses it."""

import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from textcat_spark.core.batching import batched
from textcat_spark.core.parts import Parts
from textcat_spark.errors import DamagedRun, UserError
from textcat_spark.storage.locations import Location

if TYPE_CHECKING:  # a run on a local disk is read without Spark
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructField


DRAFTS = "_drafts"
_FILE_BYTES = 32 << 20  # a file is in memory whole while it is hashed
_TASK_BYTES = 64 << 20
_REPETITIVE = ["source", "label", "prediction", "run_id", "reason"]


def checksum(data: bytes | pa.Buffer) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def to_json(value: Any) -> bytes:
    # A path that is not valid Unicode must not fail the run at its last step.
    return json.dumps(value, ensure_ascii=False, indent=1, allow_nan=False).encode(errors="replace")


def file_sizes(folder: Location, name: str = "") -> dict[str, int]:
    """The files at `name`, by path within the folder. Hidden ones come and go when a run is copied."""
    entry = (folder / name if name else folder).entry()
    sizes = {file.location.within(folder): file.size for file in (entry.files() if entry else [])}
    return {path: size for path, size in sizes.items() if not re.search("(^|/)[._]", path)}


@dataclass(frozen=True)
class Writer:
    folder: Location
    token: str  # in every table's file names, so that a lazy reader cannot meet a later run's rows under them
    checksums: dict[str, str] = field(default_factory=dict)

    def write(self, name: str, data: bytes) -> None:
        (self.folder / name).write(data)
        self.checksums[name] = checksum(data)

    def small_table(self, name: str, table: pa.Table) -> None:
        """From the driver, which saves a Spark job."""
        data = pa.BufferOutputStream()
        pq.write_table(table, data, write_page_checksum=True)
        self.write(self._part(name, 0), data.getvalue().to_pybytes())

    def large_table(
        self, name: str, tables: Parts[pa.Table], schema: pa.Schema, carried: Sequence["StructField"] = ()
    ) -> None:
        """From the executors. `carried` columns came from Spark, and only it can write them back untouched."""
        if carried:
            return as_frame(tables, schema, carried).write.parquet((self.folder / name).uri)
        written = _write_drafts(tables, schema, self.folder / DRAFTS / name)
        if not written:
            return self.small_table(name, schema.empty_table())
        parts = {self._part(name, number): each for number, each in enumerate(written)}
        (self.folder / name).make_folder()
        with ThreadPoolExecutor(16) as pool:  # on an object store each is a copy
            list(pool.map(lambda part: parts[part][0].move(self.folder / part), parts))
        self.checksums.update({part: digest for part, (_, digest) in parts.items()})

    def _part(self, name: str, number: int) -> str:
        return f"{name}/part-{number:05}-{self.token}.parquet"


def as_frame(tables: Parts[pa.Table], schema: pa.Schema, carried: Sequence["StructField"]) -> "DataFrame":
    from pyspark.sql.types import StructType

    from textcat_spark.engine.internals import from_arrow_schema
    from textcat_spark.engine.rdd import to_frame

    names = [column.name for column in carried]

    def typed(items: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for table in items:
            own = table.select(schema.names).cast(schema)
            yield pa.table([*own.columns, *table.select(names).columns], [*schema.names, *names])

    return to_frame(tables, typed, StructType([*from_arrow_schema(schema), *carried]))


def _parquet_files(tables: Iterator[pa.Table], schema: pa.Schema) -> Iterator[pa.Buffer]:
    filled = filter(len, tables)
    for first in filled:
        data, table = pa.BufferOutputStream(), first
        with pq.ParquetWriter(data, schema, use_dictionary=_REPETITIVE, write_page_checksum=True) as writer:
            while table is not None:
                writer.write_table(table.select(schema.names).cast(schema))
                table = next(filled, None) if data.tell() < _FILE_BYTES else None
        yield data.getvalue()


def _write_drafts(tables: Parts[pa.Table], schema: pa.Schema, drafts: Location) -> list[tuple[Location, str]]:
    """Each attempt at a task writes drafts of its own, and Spark returns those of the attempts that it accepted."""
    from textcat_spark.storage.tasks import draft_in, with_access

    def task(items: Iterator[pa.Table]) -> Iterator[tuple[Location, str]]:
        for data in _parquet_files(items, schema):
            draft = draft_in(drafts)
            draft.write(memoryview(data))
            yield draft, checksum(data)

    drafts.make_folder()
    return with_access(tables.map_partitions(task), [drafts]).collect()


@dataclass(frozen=True)
class StoredFile:
    folder: Location
    path: str
    size: int
    checksum: str | None

    @property
    def location(self) -> Location:
        return self.folder / self.path

    @contextmanager
    def parsing(self) -> Iterator[bytes]:
        """Its checked content. A failure to parse it is damage too, which is all that shows without a checksum."""
        try:
            data = self.location.read()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise DamagedRun.of(self.folder, f"{self.path} is missing") from None
        changed = DamagedRun.of(self.folder, f"{self.path} is not as it was written")
        if len(data) != self.size or self.checksum not in (None, checksum(data)):
            raise changed
        try:
            yield data
        except (UserError, MemoryError):
            raise
        except (ValueError, LookupError, TypeError, OSError, pa.ArrowException, zipfile.BadZipFile) as error:
            raise changed from error


@dataclass(frozen=True)
class Reader:
    folder: Location
    sizes: Mapping[str, int]
    checksums: Mapping[str, str]

    def files(self, name: str = "") -> list[StoredFile]:
        """The files that were written at `name`, all of which are still there, at their size."""
        paths = sorted(path for path in self.sizes if not name or f"{path}/".startswith(f"{name}/"))
        tops = {name or path.partition("/")[0] for path in paths}
        found = {path: size for top in tops for path, size in file_sizes(self.folder, top).items()}
        for path in paths:
            if found.get(path) != self.sizes[path]:
                cause = "not as it was written" if path in found else "missing"
                raise DamagedRun.of(self.folder, f"{path} is {cause}")
        if not paths:
            raise UserError(f"The run {self.folder} has no {name}. Give a run of a command that writes it.")
        return [StoredFile(self.folder, path, self.sizes[path], self.checksums.get(path)) for path in paths]

    def read[T](self, name: str, parse: Callable[[bytes], T]) -> T:
        with self.files(name)[0].parsing() as data:
            return parse(data)

    def small_table(self, name: str) -> pa.Table:
        return self.read(name, lambda data: opened(data).read(use_threads=False))


def opened(data: bytes) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)


def read_large_table[T](
    files: list[StoredFile], parse: Callable[[StoredFile, pq.ParquetFile], Iterable[T]]
) -> Parts[T]:
    """What `parse` makes of each file, on the executors."""
    from textcat_spark.engine.rdd import cores
    from textcat_spark.storage.tasks import dealt

    def read(file: StoredFile) -> Iterator[T]:
        with file.parsing() as data:
            yield from parse(file, opened(data))

    task_bytes = min(_TASK_BYTES, sum(file.size for file in files) * 9 // 8 // cores() + 1)
    tasks = list(batched(files, lambda file: file.size, task_bytes))
    return dealt(tasks, {file.folder for file in files}).flat_map(read)
