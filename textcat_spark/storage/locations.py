"""Paths on any file system that Spark can reach, as the driver sees them.

`file:` paths are served by Python, which needs no JVM, writes no checksum files and does not depend on
the JVM's locale. All others go through Hadoop.
"""

import errno
import os
import re
import shutil
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from py4j.protocol import Py4JJavaError

from textcat_spark.engine.internals import hadoop_configuration, is_java_instance, jvm
from textcat_spark.engine.session import running, session, submitted
from textcat_spark.errors import UserError


@dataclass(frozen=True)
class Entry:
    location: "Location"
    is_folder: bool
    size: int
    modified: float  # seconds, on the file system's clock
    is_link: bool = False  # the rest then describes its target; a link to nothing is an empty file

    def files(self) -> Iterator["Entry"]:
        """This file, or every file below this folder."""
        return self.location.walk() if self.is_folder else iter([self])


@dataclass(frozen=True)
class Location(ABC):
    path: str  # absolute, and never escaped

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        above = self.path.rpartition("/")[0]
        return type(self)(above if re.sub(r"^\w[\w+.-]+:(//[^/]*)?", "", above) else above + "/")

    @property
    def uri(self) -> str:
        """The name to give to Spark's writers."""
        return self.path

    @property
    def pattern(self) -> str:
        """The name to give to Spark's readers, which take every path for a glob."""
        return re.sub(r"([\\*?\[\]{}])", r"\\\1", self.uri)

    def holds(self, other: "Location") -> bool:
        return (other.path + "/").startswith(self.path.rstrip("/") + "/")

    def within(self, folder: "Location") -> str:
        """The path from a folder above."""
        return self.path[len(folder.path.rstrip("/")) + 1 :]

    def exists(self) -> bool:
        return self.entry() is not None

    def is_folder(self) -> bool:
        entry = self.entry()
        return entry is not None and entry.is_folder

    def walk(self) -> Iterator[Entry]:
        """Every file below this folder."""
        for entry in self.entries():
            yield from entry.files()

    def write_whole(self, data: bytes) -> None:
        """Write a file that no reader may see half of."""
        draft = self.parent / f"_{self.name}.draft"
        draft.write(data)
        draft.move(self)

    @abstractmethod
    def entry(self) -> Entry | None: ...

    @abstractmethod
    def entries(self, prefix: str = "") -> list[Entry]:
        """What this folder holds under names that start so, by name; nothing if it is missing."""

    @abstractmethod
    def folders(self) -> list[Entry]:
        """Its entries that are folders, without describing the files."""

    @abstractmethod
    def read(self, limit: int | None = None) -> bytes:
        """The file, or its first `limit` bytes."""

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Create or replace the file, and the folders above it."""

    @abstractmethod
    def make_folder(self) -> None: ...

    @abstractmethod
    def delete_if_empty(self) -> None:
        """Remove the folder in a way that cannot take another job's new file with it."""

    @abstractmethod
    def delete(self) -> None:
        """Remove the file or the whole folder, if it is there."""

    @abstractmethod
    def move(self, target: Self) -> None:
        """Rename; not always atomic for a folder. `target` must not exist."""

    @abstractmethod
    def copy(self, target: Self) -> None:
        """Copy the file or folder. `target` must not exist."""


class LocalPath(Location):
    @property
    def uri(self) -> str:
        return f"file://{self.path}"

    def holds(self, other: Location) -> bool:
        return isinstance(other, LocalPath) and Path(other.path).resolve().is_relative_to(Path(self.path).resolve())

    def entry(self) -> Entry | None:
        try:
            status = os.lstat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if is_link := stat.S_ISLNK(status.st_mode):
            if not os.path.exists(self.path):
                return Entry(self, False, 0, status.st_mtime, is_link)
            status = os.stat(self.path)
        return Entry(self, stat.S_ISDIR(status.st_mode), status.st_size, status.st_mtime, is_link)

    def entries(self, prefix: str = "") -> list[Entry]:
        return self._entries(lambda item: item.name.startswith(prefix))

    def folders(self) -> list[Entry]:
        return self._entries(lambda item: os.path.isdir(item) if item.is_symlink() else item.is_dir())

    def _entries(self, wanted: Callable[[os.DirEntry], bool]) -> list[Entry]:
        try:
            names = sorted(item.name for item in os.scandir(self.path) if wanted(item))
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [entry for name in names if (entry := (self / name).entry())]

    def read(self, limit: int | None = None) -> bytes:
        with open(self.path, "rb") as file:
            return file.read(limit)

    def write(self, data: bytes) -> None:
        self.parent.make_folder()
        Path(self.path).write_bytes(data)

    def make_folder(self) -> None:
        os.makedirs(self.path, exist_ok=True)

    def delete_if_empty(self) -> None:
        with suppress(OSError):
            os.rmdir(self.path)

    def delete(self) -> None:
        if self.is_folder() and not os.path.islink(self.path):
            shutil.rmtree(self.path)
        else:
            Path(self.path).unlink(missing_ok=True)

    def move(self, target: Self) -> None:
        os.replace(self.path, target.path)

    def copy(self, target: Self) -> None:
        (shutil.copytree if self.is_folder() else shutil.copyfile)(self.path, target.path)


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


def locate(path: str | os.PathLike[str]) -> Location:
    """Resolve a path as Spark would: one with no scheme is on the default file system."""
    text = os.fspath(path)
    if not text:
        raise UserError("A path is empty. Check the variable that it came from.")
    if text.startswith("file:"):
        return LocalPath(os.path.abspath(re.sub(r"^file:(//(localhost)?)?", "", text)))
    if not re.match(r"[A-Za-z][\w+.-]+:/", text) and _default_is_local():
        return LocalPath(os.path.abspath(os.path.expanduser(text)))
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
