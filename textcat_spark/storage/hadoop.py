"""Reading input through Hadoop's file systems: a look from the driver, and whole files on the executors."""

import errno
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql import functions as F

from textcat_spark.engine import internals
from textcat_spark.engine.internals import hadoop_configuration, is_java_instance, jvm
from textcat_spark.engine.session import configured_copy, running, session, submitted
from textcat_spark.errors import UserError
from textcat_spark.storage.locations import URI, Entry, Location

NEVER_SPLIT = 1 << 44


@contextmanager
def java_errors_as_python() -> Iterator[None]:
    """So that callers meet the same errors on every file system."""
    try:
        yield
    except Py4JJavaError as error:
        missing = is_java_instance(error.java_exception, "java.io.FileNotFoundException")
        raise OSError(errno.ENOENT if missing else errno.EIO, cause_of(error)) from None


def cause_of(error: Exception) -> str:
    """One line from an error of Spark's or Hadoop's."""
    java = getattr(error, "java_exception", None)
    while java is not None and java.getCause() is not None:
        java = java.getCause()
    return re.sub(r"\s+", " ", str(error if java is None else java.getMessage()))[:300].rstrip(". ")


class HadoopPath(Location):
    @property
    def java(self) -> Any:
        return jvm(session()).org.apache.hadoop.fs.Path(self.path)

    @property
    def system(self) -> Any:
        return self.java.getFileSystem(hadoop_configuration(session()))

    def _described(self, status: Any) -> Entry:
        is_folder = status.isDirectory()
        return Entry(
            self, is_folder, status.getLen(), status.getModificationTime() / 1000, is_folder and self._is_link()
        )

    def _is_link(self) -> bool:
        """A mount table can lead to a local disk, whose links Hadoop follows without a word."""
        if self.path.startswith("viewfs:"):
            with suppress(Py4JJavaError):  # a folder of the mount table itself
                target = self.system.resolvePath(self.java).toUri()
                return target.getScheme() == "file" and os.path.islink(target.getPath())
        return False

    def entry(self) -> Entry | None:
        with suppress(FileNotFoundError), java_errors_as_python():
            return self._described(self.system.getFileStatus(self.java))
        return None

    def entries(self, prefix: str = "") -> list[Entry]:
        return self._entries(prefix, lambda status: True)

    def folders(self) -> list[Entry]:
        return self._entries("", lambda status: status.isDirectory())

    @java_errors_as_python()
    def _entries(self, prefix: str, wanted: Callable[[Any], bool]) -> list[Entry]:
        if not self.is_folder():
            return []
        names = [jvm(session()).org.apache.hadoop.fs.GlobFilter(f"{prefix}*")] if prefix else []
        statuses = filter(wanted, self.system.listStatus(self.java, *names))
        found = [(self / status.getPath().getName())._described(status) for status in statuses]
        return sorted(found, key=lambda entry: entry.location.path)

    @java_errors_as_python()
    def read(self, limit: int | None = None) -> bytes:
        if not self.exists():
            raise FileNotFoundError(self.path)
        stream = self.system.open(self.java)
        try:
            return bytes(stream.readAllBytes() if limit is None else stream.readNBytes(limit))
        finally:
            stream.close()

    @java_errors_as_python()
    def write(self, data: bytes) -> None:
        stream = self.system.create(self.java, True)
        try:
            stream.write(data)
        finally:
            stream.close()

    @java_errors_as_python()
    def make_folder(self) -> None:
        self.system.mkdirs(self.java)

    def delete_if_empty(self) -> None:
        with suppress(Py4JJavaError):
            self.system.delete(self.java, False)

    @java_errors_as_python()
    def delete(self) -> None:
        if self.exists() and not self.system.delete(self.java, True) and self.exists():
            raise OSError(f"could not delete {self}")

    @java_errors_as_python()
    def move(self, target: Self) -> None:
        if not self.system.rename(self.java, target.java):
            raise OSError(f"could not rename {self} to {target}")

    @java_errors_as_python()
    def copy(self, target: Self) -> None:
        copy = jvm(session()).org.apache.hadoop.fs.FileUtil.copy
        if not copy(self.system, self.java, target.system, target.java, False, hadoop_configuration(session())):
            raise OSError(f"could not copy {self} to {target}")


def resolve(text: str) -> HadoopPath | None:
    """None for a path on the local disk."""
    if not URI.match(text) and _default_is_local():
        return None
    unqualified = HadoopPath(text)
    try:
        return HadoopPath(unqualified.system.makeQualified(unqualified.java).toString())
    except Exception as error:
        cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        raise UserError(f"Spark cannot reach {text}: {cause}. Check the URI and the Hadoop settings.") from None


def _default_is_local() -> bool:
    if not (running() or submitted() or "HADOOP_CONF_DIR" in os.environ):
        return True
    return hadoop_configuration(session()).get("fs.defaultFS").startswith("file:")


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
