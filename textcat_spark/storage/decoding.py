"""Bytes to text. chardet names every encoding; the rest of this file chooses what to show it."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import chardet
import pyarrow as pa

from textcat_spark.errors import UserError
from textcat_spark.storage.locations import locate

# Left to choose among every encoding it knows, chardet misreads ordinary Chinese and English files.
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
LEGACY = ("gb18030", "big5hkscs", "cp1252")
# Files that are said to be in these encodings routinely hold characters of the superset.
SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "ascii": "utf-8", "utf-8-sig": "utf-8"}
CHUNK_BYTES = 256 << 10
EVIDENCE_LINES, EVIDENCE_BYTES = 200, 32 << 10
UNICODE_EVIDENCE_BYTES = 512  # enough to tell Unicode from one other encoding
MIN_EVIDENCE = 32  # bytes outside ASCII
LONG_ASCII = re.compile(rb"([\t -~][\t -~]{7})[\t -~]{56,}")
CONTROL = re.compile(rb"[\x02-\x08\x0e-\x1f]")  # a tenth of a binary file

# A legacy encoding accepts almost any bytes, so text in another encoding must be known by its looks:
# a line of well-formed UTF-8; Big5, as GB18030's private characters; Chinese, as a run of accented letters.
UTF8_LINE = re.compile(rb"\n[^\n\x80-\xff]*+[\xc2-\xf4](?:[\x80-\xbf]{1,3}+[^\n\x80-\xc1]++)*+[\x80-\xbf]*+(?![^\n])")
MOJIBAKE = {"gb18030": re.compile("[\ue4c6-\ue5e4\ue5e6-\ue765]"), "cp1252": re.compile(r"([¡-ÿ])(?!\1)[¡-ÿ]{3}")}


@dataclass(frozen=True)
class Decoder:
    encoding: str | None = None  # None if it is to be found for each file
    legacy: tuple[str, ...] = LEGACY  # what a file may be in, if it is not Unicode

    @property
    def keeps_lines_apart(self) -> bool:
        """Whether any line can be decoded without those before it."""
        return not re.match(r"utf-(7|16|32)|iso2022|hz", encoding := _codec(self.encoding or "utf-8")) and (
            "\n".encode(encoding) == b"\n"
        )

    def narrowed(self, samples: Sequence[bytes]) -> "Decoder":
        """For an input with these samples. Together they show an encoding that a short file alone does not."""
        found: list[str] = []
        texts = [sample for sample in samples if len(CONTROL.findall(sample)) <= len(sample) / 20]
        unread = [sample for sample in texts if not _is_utf16(sample) and self.detect(sample) != "utf-8"]
        enough = len(unread) / 10
        if sum(byte > 127 for byte in b"".join(unread)) < MIN_EVIDENCE:
            return self
        while len(unread) > enough and (encoding := self.detect(b"\n".join(unread))) in {*LEGACY} - {*found}:
            found.append(encoding)
            unread = [sample for sample in unread if is_garbled(Decoder(encoding).decode(sample)[0])]
        return Decoder(self.encoding, tuple(found) or self.legacy)

    def detect(self, data: bytes) -> str:
        if self.encoding:
            return _codec(self.encoding)
        if not _is_utf16(data):  # asking costs more than segmenting, so not where only one candidate can be right
            if "\ufffd" not in (as_utf8 := data.decode(errors="replace")):
                return "utf-8"
            if not self.legacy[1:] and is_garbled(as_utf8):
                return self.legacy[0]
        evidence = data if _is_utf16(data) else _evidence(data)
        found = chardet.detect(
            evidence,
            max_bytes=EVIDENCE_BYTES if self.legacy[1:] else UNICODE_EVIDENCE_BYTES,
            include_encodings=UNICODE + self.legacy,
            no_match_encoding=self.legacy[0],
            compat_names=False,
        )
        return _codec(found["encoding"] or self.legacy[0])

    def decode(self, data: bytes) -> tuple[str, str]:
        """The text, and the encoding that it was read in."""
        encoding = self.detect(data)
        return _decoded(data, encoding).removeprefix("\ufeff"), encoding

    def utf8_chunks(self, stream: IO[bytes]) -> Iterator[bytes]:
        """The stream as valid UTF-8, piece by piece. The first piece that is not ASCII settles the encoding."""
        decoder, encoding = None, ""
        while chunk := stream.read(CHUNK_BYTES) + stream.readline(CHUNK_BYTES):
            if decoder and encoding == "utf-8" and not decoder.getstate()[0] and _is_utf8(chunk):
                yield chunk
            elif decoder:
                yield _decoded(chunk, encoding, decoder).encode()
            elif self.encoding or _is_utf16(chunk) or not chunk.isascii():
                decoder = codecs.getincrementaldecoder(encoding := self.detect(chunk))("replace")
                yield _decoded(chunk, encoding, decoder).lstrip("\ufeff").encode()
            else:
                yield chunk


def is_garbled(text: str) -> bool:
    """Whether it was read in the wrong encoding. A few damaged bytes are no sign of that."""
    return text.count("\ufffd") > max(3, len(text) / 3)


def read_text(path: str) -> str:
    """A small file on any file system, such as a stop-word list."""
    location = locate(path)
    if not location.exists() or location.is_folder():
        raise UserError(f"There is no file {path}. Check the path.")
    try:
        return Decoder().decode(location.read())[0]
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def _codec(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    return SUPERSETS.get(name, name)


def _is_utf8(data: bytes) -> bool:
    """Arrow tells several times faster than Python decodes."""
    try:
        return bool(pa.array([data], pa.binary()).cast(pa.string()))
    except pa.ArrowInvalid:
        return False


def _is_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]


def _evidence(data: bytes) -> bytes:
    """The lines outside ASCII, less NUL bytes and the odd damaged line: either makes chardet rule out the truth."""
    data = LONG_ASCII.sub(rb"\1 ", data.replace(b"\0", b""))  # chardet looks only so far
    lines = [line for line in data.splitlines() if not line.isascii()]
    lines = lines[:: 1 + len(lines) // EVIDENCE_LINES]
    for encoding in ("utf-8", "gb18030"):
        damaged = [
            line for line in lines if len(line.decode(encoding, "ignore")) < len(line.decode(encoding, "replace"))
        ]
        if len(damaged) <= len(lines) / 2:
            return b"\n".join(line for line in lines if line not in damaged)
        lines = damaged if encoding == "utf-8" else lines
    return b"\n".join(lines)


def _decoded(data: bytes, encoding: str, decoder: codecs.IncrementalDecoder | None = None) -> str:
    """What is not in the encoding becomes U+FFFD, so that `is_garbled` finds it."""
    if encoding in LEGACY:
        data = UTF8_LINE.sub(lambda line: _unless_chance(line[0], encoding), b"\n" + data)[1:]
    text = decoder.decode(data) if decoder else data.decode(encoding, "replace")
    if (sign := MOJIBAKE.get(encoding)) and sign.search(text):
        lines = text.split("\n")
        foreign = [len(set(sign.findall(line))) > max(2, min(len(line), 200) / 20) for line in lines]
        return "\n".join(re.sub(r"[^\0-\x7f]", "\ufffd", a) if b else a for a, b in zip(lines, foreign, strict=True))
    return text


def _unless_chance(line: bytes, encoding: str) -> bytes:
    """A word or two of Chinese may by chance be UTF-8 for two-byte characters, but hardly for three-byte ones."""
    text = line.decode(errors="replace")
    if "\ufffd" in text or (encoding != "cp1252" and not re.search("[\u0800-\uffff]", text)):
        return line
    return re.sub(rb"[\x80-\xff]", b"\x81" if encoding == "cp1252" else b"\xff", line)
