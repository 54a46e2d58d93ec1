"""Paths on any file system that Spark can reach.

`file:` paths are served by Python, which needs no JVM, writes no checksum files and does not depend on
the JVM's locale. All others go through `hadoop.py`.
"""

import os
import re
import shutil
import stat
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Self

from textcat_spark.errors import UserError

URI = re.compile(r"[A-Za-z][\w+.-]+:/")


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

    def read(self, limit: int = -1) -> bytes:
        """The file, or its first `limit` bytes."""
        with self.open() as file:
            return file.read(limit)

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
    def open(self) -> IO[bytes]:
        """For reading, buffered and seekable."""

    @abstractmethod
    def write(self, data: bytes | memoryview) -> None:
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
        """Copy the file into a folder that exists."""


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

    def open(self) -> IO[bytes]:
        return open(self.path, "rb")

    def write(self, data: bytes | memoryview) -> None:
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
        shutil.copyfile(self.path, target.path)


def locate(path: str | os.PathLike[str]) -> Location:
    """Resolve a path as Spark would: one with no scheme is on the default file system."""
    text = os.fspath(path)
    if not text:
        raise UserError("A path is empty. Check the variable that it came from.")
    if text.startswith("file:"):
        return LocalPath(os.path.abspath(re.sub(r"^file:(//(localhost)?)?", "", text)))
    spark_is_near = "pyspark" in sys.modules or {"PYSPARK_GATEWAY_PORT", "HADOOP_CONF_DIR"} & os.environ.keys()
    if spark_is_near or URI.match(text):  # a local path must not cost the import of Spark
        resolved: Location | None = resolve_name("textcat_spark.storage.hadoop:resolve")(text)
        if resolved:
            return resolved
    return LocalPath(os.path.abspath(os.path.expanduser(text)))
