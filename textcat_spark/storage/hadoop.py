"""Paths on Hadoop's file systems, such as HDFS and S3. They work on the driver, and in the tasks of `tasks.py`."""

import errno
import functools
import io
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

from py4j.java_gateway import JavaGateway, is_instance_of
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from textcat_spark.engine.gateway import gateway, hadoop_configuration, java
from textcat_spark.engine.session import running, submitted
from textcat_spark.errors import UserError
from textcat_spark.storage.locations import URI, Entry, Location

# Py4J spells bytes out as text, so larger pieces go through a scratch file that lives only in the page cache.
INLINE_BYTES, PIECE_BYTES = 64 << 10, 4 << 20
_ERRNOS = {
    "java.io.FileNotFoundException": errno.ENOENT,
    "org.apache.hadoop.fs.ParentNotDirectoryException": errno.ENOTDIR,
    "org.apache.hadoop.security.AccessControlException": errno.EACCES,
    "java.nio.file.AccessDeniedException": errno.EACCES,
}
_STATUS, _PATH = "org.apache.hadoop.fs.FileStatus", "org.apache.hadoop.fs.Path"
_SET_LOCALE = "Set LC_ALL=C.UTF-8 where spark-submit runs, and for YARN's cluster mode spark.yarn.appMasterEnv.LC_ALL."


@contextmanager
def java_errors_as_python() -> Iterator[None]:
    """So that callers meet the same errors on every file system."""
    try:
        yield
    except Py4JJavaError as error:
        known = (number for kind, number in _ERRNOS.items() if is_instance_of(gateway(), error.java_exception, kind))
        number, cause = next(known, errno.EIO), cause_of(error)
        # HDFS takes a step into a file for a breach of its permissions.
        raise OSError(errno.ENOTDIR if "is not a directory" in cause else number, cause) from None
    except PySparkException as error:  # what PySpark makes of a name that the file system cannot have
        raise OSError(errno.EINVAL, cause_of(error)) from None


def cause_of(error: Exception) -> str:
    """One line from an error of Spark's or Hadoop's."""
    cause = getattr(error, "java_exception", None)
    while cause is not None and cause.getCause() is not None:
        cause = cause.getCause()
    said = re.split(r"\n\s+at |\nJVM stacktrace", str(error if cause is None else cause.getMessage()))[0]
    return re.sub(r"\s+", " ", said)[:300].rstrip(". ")


class HadoopPath(Location):
    def _in_java(self) -> tuple[Any, Any]:
        """Its FileSystem and its Path."""
        path = java(_PATH)(self.path)
        return path.getFileSystem(hadoop_configuration()), path

    def _described(self, is_folder: bool, size: int, milliseconds: int) -> Entry:
        return Entry(self, is_folder, size, milliseconds / 1000, is_folder and os.path.islink(self._on_disk() or ""))

    def _on_disk(self) -> str | None:
        """A mount table can lead to a local disk, whose links Hadoop follows without a word."""
        if self.path.startswith("viewfs:"):
            system, path = self._in_java()
            with suppress(Py4JJavaError):  # missing, or a folder of the mount table itself
                target = system.resolvePath(path).toUri()
                return target.getPath() if target.getScheme() == "file" else None
        return None

    def entry(self) -> Entry | None:
        with suppress(FileNotFoundError, NotADirectoryError), java_errors_as_python():
            system, path = self._in_java()
            status = system.getFileStatus(path)
            return self._described(status.isDirectory(), status.getLen(), status.getModificationTime())
        return None

    def entries(self, prefix: str = "") -> list[Entry]:
        with suppress(FileNotFoundError, NotADirectoryError), java_errors_as_python():
            system, path = self._in_java()
            if system.getFileStatus(path).isDirectory():
                only = [java("org.apache.hadoop.fs.GlobFilter")(f"{prefix}*")] if prefix else []
                return [
                    (self / name)._described(*rest) for name, *rest in sorted(_rows(system.listStatus(path, *only)))
                ]
        return []

    def folders(self) -> list[Entry]:
        return [entry for entry in self.entries() if entry.is_folder]

    @java_errors_as_python()
    def open(self) -> IO[bytes]:
        return io.BufferedReader(_Stream(*self._in_java()))

    @java_errors_as_python()
    def write(self, data: bytes | memoryview) -> None:
        system, path = self._in_java()
        with closing(system.create(path, True)) as stream:
            for start in range(0, len(data), PIECE_BYTES):
                _send(memoryview(data)[start : start + PIECE_BYTES], stream)

    @java_errors_as_python()
    def make_folder(self) -> None:
        system, path = self._in_java()
        system.mkdirs(path)

    def delete_if_empty(self) -> None:
        system, path = self._in_java()
        with suppress(Py4JJavaError):
            system.delete(path, False)

    @java_errors_as_python()
    def delete(self) -> None:
        system, path = self._in_java()
        if self.exists() and not system.delete(path, True) and self.exists():
            raise OSError(f"could not delete {self}")

    @java_errors_as_python()
    def move(self, target: Self) -> None:
        system, path = self._in_java()
        if not system.rename(path, java(_PATH)(target.path)):
            raise OSError(f"could not rename {self} to {target}")

    @java_errors_as_python()
    def copy(self, target: Self) -> None:
        system, path = self._in_java()
        with closing(system.open(path)) as source, closing(system.create(java(_PATH)(target.path), True)) as copy:
            _pump(source, copy, 1 << 20)


def _rows(statuses: Any) -> Iterator[tuple[Any, ...]]:
    """The name, kind, size and time of each FileStatus. Java gathers each column in a fixed number of calls."""
    if not (count := len(statuses)):
        return iter([])
    objects = gateway().new_array(java("java.lang.Object"), count)  # Py4J passes no other array as an Object[]
    java("java.lang.System").arraycopy(statuses, 0, objects, 0, count)
    listed = java("java.util.Arrays").asList(objects)

    def column(*getters: tuple[str, str]) -> Any:
        values = java("java.util.ArrayList")(listed)
        for getter in getters:
            values.replaceAll(_operator(gateway(), *getter))
        return values

    names = java("java.lang.String").join("/", column((_STATUS, "getPath"), (_PATH, "getName"))).split("/")
    rest = (json.loads(column((_STATUS, name)).toString()) for name in ("isDirectory", "getLen", "getModificationTime"))
    return zip(names, *rest, strict=True)


@functools.cache
def _operator(_: JavaGateway, owner: str, method: str) -> Any:
    """What Java writes as Owner::method."""
    lookup = java("java.lang.invoke.MethodHandles").publicLookup()
    handle = lookup.unreflect(java(owner)._java_lang_class.getMethod(method, None))
    kind = java("java.util.function.UnaryOperator")._java_lang_class
    return java("java.lang.invoke.MethodHandleProxies").asInterfaceInstance(kind, handle)


def _pump(source: Any, target: Any, buffer_bytes: int) -> None:
    java("org.apache.hadoop.io.IOUtils").copyBytes(source, target, buffer_bytes)


def _send(data: memoryview, stream: Any) -> None:
    if len(data) <= INLINE_BYTES:
        return stream.write(bytes(data))
    with tempfile.NamedTemporaryFile(prefix="textcat-spark-") as scratch:
        scratch.write(data)
        scratch.flush()
        with closing(java("java.io.FileInputStream")(scratch.name)) as source:
            _pump(source, stream, 1 << 18)


def _receive(stream: Any, size: int) -> bytes:
    """Fewer bytes only at the end of the file."""
    if size <= INLINE_BYTES:
        return bytes(stream.readNBytes(size))
    with tempfile.NamedTemporaryFile(prefix="textcat-spark-") as scratch:
        with closing(java("java.io.FileOutputStream")(scratch.name, True)) as target:
            _pump(java("org.apache.hadoop.util.LimitInputStream")(stream, size), target, 1 << 18)
        return scratch.read()


class _Stream(io.RawIOBase):
    """Fetches ever larger pieces while it is read in order, and little more than it is asked for otherwise."""

    def __init__(self, system: Any, path: Any) -> None:
        self._system, self._path, self._java = system, path, system.open(path)
        self._size: int | None = None  # once it is known
        self._piece, self._piece_start, self._position = memoryview(b""), 0, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (self._length() if whence == io.SEEK_END else self._position if whence else 0)
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        whole = io.BytesIO()
        while whole.write(self._next(PIECE_BYTES)):
            pass
        return whole.getvalue()

    def close(self) -> None:
        if hasattr(self, "_java") and not self.closed:
            with java_errors_as_python():
                self._java.close()
        super().close()

    def _length(self) -> int:
        if self._size is None:
            with java_errors_as_python():
                self._size = self._system.getFileStatus(self._path).getLen()
        return self._size

    def _next(self, wanted: int) -> memoryview:
        if not 0 <= self._position - self._piece_start < len(self._piece):
            in_order = self._position == self._piece_start + len(self._piece)
            size = self._size if in_order else self._length()  # Hadoop refuses to seek past the end
            if size is not None and self._position >= size:
                return memoryview(b"")
            self._fetch(min(PIECE_BYTES, max(wanted, 2 * len(self._piece) * in_order, INLINE_BYTES)), in_order)
        data = self._piece[self._position - self._piece_start :][:wanted]
        self._position += len(data)
        return data

    @java_errors_as_python()
    def _fetch(self, size: int, in_order: bool) -> None:
        if not in_order:
            self._java.seek(self._position)
        self._piece, self._piece_start = memoryview(_receive(self._java, size)), self._position
        if len(self._piece) < size:
            self._size = self._position + len(self._piece)


def resolve(text: str) -> HadoopPath | None:
    """None for a path on the local disk."""
    if submitted() and re.search(r"\?\?|\ufffd", text) and not _names_are_utf8():
        raise UserError(
            f"Java was started in a locale that turns letters outside ASCII into question marks, as it may have in "
            f"{text}. {_SET_LOCALE}"
        )
    if not URI.match(text) and _default_is_local():
        return None
    try:
        # Hadoop would take what comes before any colon for a scheme.
        system, path = HadoopPath(text if URI.match(text) or text.startswith("/") else f"./{text}")._in_java()
        return HadoopPath(system.makeQualified(path).toString())
    except (Py4JJavaError, PySparkException) as error:
        cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        raise UserError(f"Spark cannot reach {text}: {cause}. Check the URI and the Hadoop settings.") from None


def _default_is_local() -> bool:
    if not (running() or submitted() or "HADOOP_CONF_DIR" in os.environ):
        return True
    return hadoop_configuration().get("fs.defaultFS").startswith("file:")


def check_locale(path: str) -> None:
    """A JVM with no locale cannot name local files outside ASCII, and lists them as ? or not at all."""
    if not path.isascii() and path.startswith(("/", "file:", "viewfs:")) and not _names_are_utf8():
        raise UserError(f"Java was started in a locale that cannot name {path}. {_SET_LOCALE}")


def check_listable(location: Location) -> None:
    """Such a JVM leaves those names out of its listings, if a mount table leads to a local disk."""
    if isinstance(location, HadoopPath) and (folder := location._on_disk()) and not _names_are_utf8():
        for path in Path(folder).rglob("*"):
            check_locale(str(path))


def _names_are_utf8() -> bool:
    return "utf" in java("java.lang.System").getProperty("sun.jnu.encoding").lower()
