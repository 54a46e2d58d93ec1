"""Reading input through Hadoop's file systems: a look from the driver, and whole files on the executors."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql import functions as F

from textcat_spark.engine import internals
from textcat_spark.engine.session import configured_copy, session
from textcat_spark.errors import UserError
from textcat_spark.storage.locations import HadoopPath, Location, cause_of, java_errors_as_python

NEVER_SPLIT = 1 << 44


class _HadoopStream(io.RawIOBase):
    def __init__(self, location: HadoopPath) -> None:
        self._size = location.system.getFileStatus(location.java).getLen()
        self._stream = location.system.open(location.java)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.readNBytes(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._stream.getPos(), self._size)[whence]
        self._stream.seek(position)
        return position

    def close(self) -> None:
        if hasattr(self, "_stream"):
            self._stream.close()
        super().close()


@contextmanager
def open_stream(location: Location) -> Iterator[IO[bytes]]:
    """A local file from anywhere; any other file from the driver only."""
    if not isinstance(location, HadoopPath):
        with open(location.path, "rb") as local:
            yield local
        return
    with java_errors_as_python(), io.BufferedReader(_HadoopStream(location), 1 << 16) as remote:
        yield remote


def reader(bytes_per_task: int, bytes_per_open: int = 1) -> DataFrameReader:
    """A reader that packs files into tasks of this size. Pass what it reads through `adopted`."""
    settings = {
        "spark.sql.files.maxPartitionBytes": bytes_per_task,
        "spark.sql.files.openCostInBytes": bytes_per_open,
        "spark.sql.files.minPartitionNum": 1,
        # Or the class folders label=01 and label=1 would both be the number 1.
        "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
        # Or one column of pandas' timestamps would make Spark refuse the whole file.
        "spark.sql.legacy.parquet.nanosAsLong": "true",
    }
    return configured_copy(settings).read


def adopted(frame: DataFrame) -> DataFrame:
    """The same rows and tasks, in the running session."""
    return internals.moved_to(session(), frame)


def file_pieces(locations: list[Location], delimiter: str) -> DataFrame:
    """Each file in a task of its own, as the `piece`s between its delimiters: a stream of its raw bytes."""
    frame = reader(NEVER_SPLIT, NEVER_SPLIT).text([each.pattern for each in locations], lineSep=delimiter)
    return adopted(
        frame.select(F.col("_metadata.file_path").alias("uri"), F.col("value").cast("binary").alias("piece"))
    )


def is_hidden(name: str) -> bool:
    """Whether Spark's readers silently pass over a file or folder of this name."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def check_visible(root: Location, locations: Iterable[Location]) -> None:
    """Refuse files that Spark's readers would silently leave out."""
    for location in locations:
        check_locale(location.path)
        if any(map(is_hidden, location.path[len(root.path) :].split("/"))):
            raise UserError(f"Spark does not read {location}, because a name starts with _ or a dot. Rename it.")


def check_locale(path: str) -> None:
    """A JVM with no locale cannot name local files outside ASCII, and lists them as ? or not at all."""
    if not path.isascii() and path.startswith(("/", "file:", "viewfs:")) and not _names_are_utf8():
        raise UserError(
            f"Java was started in a locale that cannot name {path}. "
            "Set LC_ALL=C.UTF-8 in the environment of spark-submit."
        )


def check_listable(location: Location) -> None:
    """A mount table can lead to a local disk, where such a JVM leaves those names out of its listings."""
    if not isinstance(location, HadoopPath) or not location.path.startswith("viewfs:") or _names_are_utf8():
        return
    try:
        target = location.system.resolvePath(location.java).toUri()
    except Py4JJavaError:  # missing, or a folder of the mount table itself
        return
    if target.getScheme() == "file":
        for path in Path(target.getPath()).rglob("*"):
            check_locale(str(path))


def _names_are_utf8() -> bool:
    return "utf" in internals.jvm(session()).System.getProperty("sun.jnu.encoding").lower()


def estimated_bytes(frame: DataFrame) -> int | None:
    size = internals.planned_bytes(frame)
    return size if size < NEVER_SPLIT else None


def partitions_without_a_job(frame: DataFrame) -> int | None:
    """None for an adaptive plan, which would have to run its shuffles to tell."""
    return None if internals.is_adaptive(frame) else frame.rdd.getNumPartitions()


@contextmanager
def explained(source: str, format: str) -> Iterator[None]:
    """Turn Spark's refusal of an input into one line."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        raise UserError(
            f"Spark cannot read {source} as {format}: {cause_of(error)}. Check that it is whole, and --format."
        ) from None
