"""Input files: opening them, and seeing through compression and archives."""

import bz2
import errno
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
from pyspark import TaskContext

from textcat_spark.errors import UserError
from textcat_spark.storage.locations import Location

# By their first bytes, because names mislead.
DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\(\xb5/\xfd|P\*M\x18": lambda stream: io.BufferedReader(pa.CompressedInputStream(stream, "zstd")),
}
COMPRESSED = re.compile(r"\.(gz|bz2|xz|zstd?)$", re.IGNORECASE)
ARCHIVE = re.compile(r"\.(zip|tgz|tbz2|txz|tzst|tar(\.\w+)?)$", re.IGNORECASE)
TYPICAL_COMPRESSION = 3
# An archive may grow to this many times its size, or to the allowance if that is more.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = 256 << 20
DAMAGED_FILE = "Cannot read "
READ_ERRORS = (
    OSError,
    EOFError,
    UserError,
    UnicodeError,
    pa.ArrowException,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class File:
    location: Location  # of the file, or of the archive that holds it
    name: str  # the path from the input's folder
    size: int
    member: str | None = None  # its name in the archive
    is_broken_link: bool = False

    def __str__(self) -> str:
        return f"{self.location}/{self.name}" if self.member else str(self.location)

    @property
    def suffix(self) -> str:
        """In lower case, with no dot, and ignoring compression."""
        _, dot, suffix = COMPRESSED.sub("", self.name.rpartition("/")[2]).rpartition(".")
        return suffix.lower() if dot else ""

    @property
    def text_bytes(self) -> int:
        """An estimate, for sharing out work."""
        packed = COMPRESSED.search(self.name) or self.suffix == "xlsx"
        return self.size * (TYPICAL_COMPRESSION if packed else 1)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.location.open() as stored, self.content(stored) as stream:
            yield stream

    @contextmanager
    def content(self, stored: IO[bytes]) -> Iterator[IO[bytes]]:
        """This file's own bytes, given what is stored at its location."""
        if self.member is None:
            yield decompressed(stored)
            return
        for name, _, opened in members(stored):
            if name == self.member:
                yield decompressed(opened())
                return
        raise FileNotFoundError(f"{self.name} is no longer in it")


def decompressed(stream: Any) -> IO[bytes]:
    start = stream.peek(8)
    return next((opened(stream) for magic, opened in DECOMPRESSORS.items() if re.match(magic, start)), stream)


def members(stored: Any) -> Iterator[tuple[str, int, Any]]:
    """The name and size of each file in a zip or tar, and a function that opens it while it is the current one.

    As from the operating system, a name that is not UTF-8 comes with its bytes escaped.
    """
    if stored.peek(4)[:4] in (b"PK\3\4", b"PK\5\6"):
        yield from _zip_members(stored)
        return
    with tarfile.open(fileobj=decompressed(stored), mode="r|", encoding="utf-8", bufsize=1 << 16) as archive:
        for entry in archive:
            if entry.isfile():
                yield entry.name, entry.size, lambda entry=entry: archive.extractfile(entry)
            elif not entry.isdir():
                yield entry.name, 0, lambda: io.BufferedReader(io.BytesIO())  # a link: counted as empty


def _zip_members(stored: IO[bytes]) -> Iterator[tuple[str, int, Any]]:
    with zipfile.ZipFile(stored) as archive:
        for entry in archive.infolist():
            encrypted, utf8_name = entry.flag_bits & 0x1, entry.flag_bits & 0x800
            if encrypted:
                raise UserError("it has a password. Unpack it first.")
            name = entry.filename
            if not utf8_name:
                name = name.encode("cp437", "replace").decode("utf-8", "surrogateescape")
            if not entry.is_dir():
                yield name, entry.file_size, lambda entry=entry: archive.open(entry)


def raise_if_passing(file: object, error: Exception) -> None:
    """If the system failed, and not the file's content, a task must fail, so that Spark retries it."""
    # A damaged zip seeks to nowhere.
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL) and TaskContext.get():
        raise UserError(damage(file, error)) if isinstance(error, PermissionError) else error


def damage(file: object, error: Exception) -> str:
    cause = getattr(error, "strerror", None) or str(error)
    advice = "" if isinstance(error, UserError) else ". Check that it is whole, readable and rightly named."
    return f"{DAMAGED_FILE}{file}: {cause}{advice}"


@contextmanager
def reading(file: object) -> Iterator[None]:
    """Turn a failure to read into a message that names the file."""
    try:
        yield
    except READ_ERRORS as error:
        raise_if_passing(file, error)
        raise UserError(damage(file, error)) from None


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * packed):
        raise UserError(f"it expands to over {MAX_EXPANSION} times its size. If that is right, unpack it first.")
