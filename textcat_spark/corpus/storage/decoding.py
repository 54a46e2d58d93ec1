"""Bytes to text. This is the only place that detects an encoding."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from typing import IO

import chardet

from textcat_spark.errors import UserError
from textcat_spark.storage.locations import locate

# Left to choose among every encoding it knows, chardet misreads ordinary Chinese and English files.
CANDIDATES = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5", "cp1252"]
# Files that are said to be in these encodings routinely hold characters of the superset.
SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "ascii": "utf-8", "utf-8-sig": "utf-8"}
CHUNK_BYTES = 256 << 10
# How far into a file to look for its first character outside ASCII.
SEARCH_BYTES = 64 << 20
PASSAGE = re.compile(rb".{400}[^\n]*|.+", re.DOTALL)
PASSAGES = 25


def detect(data: bytes) -> str:
    # Stray NUL bytes make chardet answer UTF-16 or "binary", so only a file that starts as UTF-16 keeps them.
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and b"\0" not in data[:2]:
        data = data.replace(b"\0", b"")
        if data.isascii():  # nothing to decide, and asking costs more than segmenting
            return "utf-8"
    if (whole := _ask(data)) != "cp1252":
        return whole
    # Any bytes are valid cp1252, so one damaged byte makes it the answer. The passages around the damage know better.
    lines = b"\n".join(line for line in data.splitlines() if not line.isascii())
    answers = Counter(map(_ask, PASSAGE.findall(lines)[:PASSAGES]))
    return max(answers, key=lambda answer: (answers[answer], answer != whole), default=whole)


def _ask(data: bytes) -> str:
    return _codec(chardet.detect(data, include_encodings=CANDIDATES, compat_names=False)["encoding"] or "gb18030")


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
    """The encoding of a file of many records, judged on its first lines that are not plain ASCII."""
    if encoding:
        return _codec(encoding)
    for _ in range(SEARCH_BYTES // CHUNK_BYTES):
        sample = stream.read(CHUNK_BYTES) + stream.readline(CHUNK_BYTES)
        if (whole := detect(sample[:4096])).startswith("utf-16"):  # its lines cannot be cut as bytes
            return whole
        if not sample.isascii():
            return detect(b"\n".join(line for line in sample.splitlines() if not line.isascii()))
    return "utf-8"


def utf8_chunks(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    """The stream as valid UTF-8, piece by piece."""
    pieces = codecs.iterdecode(iter(lambda: stream.read(CHUNK_BYTES), b""), encoding, "replace")
    yield next(pieces, "").lstrip("\ufeff").encode()
    yield from map(str.encode, pieces)
