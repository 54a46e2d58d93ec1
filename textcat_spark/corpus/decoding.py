"""Bytes to text. This is the only place that detects an encoding."""

import codecs
from collections.abc import Iterator
from typing import IO

import chardet

from textcat_spark.engine.files import locate
from textcat_spark.errors import UserError

# Left to choose among every encoding it knows, chardet misreads ordinary Chinese and English files.
CANDIDATES = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5", "cp1252"]
# Files that are said to be in these encodings routinely hold characters of the superset.
SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "ascii": "utf-8", "utf-8-sig": "utf-8"}
CHUNK_BYTES = 256 << 10
# How far into a file to look for its first character outside ASCII.
SEARCH_BYTES = 64 << 20


def detect(data: bytes) -> str:
    found = chardet.detect(data, include_encodings=CANDIDATES, compat_names=False)["encoding"]
    return _codec(found or "gb18030")  # chardet takes GBK with NUL bytes for a binary file


def _codec(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    return SUPERSETS.get(name, name)


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    encoding = _codec(encoding) if encoding else detect(data)
    return data.decode(encoding, "replace").removeprefix("\ufeff"), encoding


def read_text(path: str) -> str:
    """A small file on any file system, such as a stop-word list."""
    location = locate(path)
    if not location.exists() or location.is_folder():
        raise UserError(f"There is no file {path}. Check the path.")
    try:
        return decode(location.read())[0]
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def stream_encoding(stream: IO[bytes], encoding: str | None) -> str:
    """The encoding of a file that may be large. A long start in plain ASCII says nothing, and is passed."""
    if encoding:
        return _codec(encoding)
    for _ in range(SEARCH_BYTES // CHUNK_BYTES):
        sample = stream.read(CHUNK_BYTES) + stream.readline(CHUNK_BYTES)
        if b"\0" in sample:
            return detect(sample)
        if not sample.isascii():
            lines = (sample + stream.read(CHUNK_BYTES)).splitlines(keepends=True)
            return detect(b"".join(line for line in lines if not line.isascii()))
    return "utf-8"


def utf8_chunks(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    """The stream as valid UTF-8, piece by piece."""
    pieces = codecs.iterdecode(iter(lambda: stream.read(CHUNK_BYTES), b""), encoding, "replace")
    yield next(pieces, "").lstrip("\ufeff").encode()
    yield from map(str.encode, pieces)
