"""Strings in the form that compiled functions read and write."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from textcat_spark.core.arrays import string_parts
from textcat_spark.core.compiled import Integer, compiled, inlined
from textcat_spark.text.spans import bounds_of, sizes_of, spliced

PADDING = 16  # bytes after the last string, so that a loop may read a little ahead
_ZEROS = np.zeros(PADDING, np.uint8)
CODE_POINTS = 0x110000
_INTEGERS = {size: np.dtype(f"<u{size}") for size in (4, 8)}
_STRETCH = 128
_HIGH_BITS = np.uint64(0x8080808080808080)  # eight bytes without them are ASCII


class Strings(NamedTuple):
    """String i is data[bounds[i] : bounds[i + 1]]."""

    data: np.ndarray  # uint8
    bounds: np.ndarray  # uint32

    @classmethod
    def of(cls, strings: pa.StringArray) -> "Strings":
        data, bounds = string_parts(strings)
        return cls(np.concatenate([data, _ZEROS]), bounds.astype(np.uint32))

    @classmethod
    def room_for(cls, strings: int, size: int) -> "Strings":
        bounds = np.empty(strings + 1, np.uint32)
        bounds[0] = 0
        return cls(np.empty(size + PADDING, np.uint8), bounds)

    def first(self, count: int) -> "Strings":
        return Strings(self.data, self.bounds[: count + 1])

    def replaced(self, old: np.ndarray, replacements: np.ndarray, new: np.ndarray) -> "Strings":
        """As `spliced`. No span may reach from one string into the next."""
        moved = self.bounds + bounds_of(sizes_of(new) - sizes_of(old))[np.searchsorted(old[:, 0], self.bounds)]
        return Strings(spliced(self.data, old, replacements, new), moved)

    def to_arrow(self) -> pa.StringArray:
        return pa.StringArray.from_buffers(len(self.bounds) - 1, pa.py_buffer(self.bounds), pa.py_buffer(self.data))


def slices(texts: pa.StringArray, size: int) -> list[pa.StringArray]:
    """Consecutive texts of about `size` bytes together."""
    if texts.nbytes <= size:
        return [texts] if len(texts) else []
    starts = string_parts(texts)[1][:-1] // size
    bounds = [*np.flatnonzero(np.diff(starts, prepend=-1)).tolist(), len(texts)]
    return [texts[start:end] for start, end in itertools.pairwise(bounds)]


def decode(strings: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """The code points of all the strings, with a 0 after each, and where each string starts and the last ends."""
    data, bounds = Strings.of(strings)
    codes, starts = np.empty(len(data) + len(bounds), np.uint32), np.zeros(len(bounds), np.int64)
    _decode(data, windows(data, 8), bounds, codes, starts)
    return codes[: starts[-1]], starts


@compiled
def _decode(data: np.ndarray, eights: np.ndarray, bounds: np.ndarray, codes: np.ndarray, starts: np.ndarray) -> None:
    """Bytes that are not UTF-8 give wrong characters, but never a code beyond Unicode's."""
    code: Integer
    count = 0
    for string in range(len(bounds) - 1):
        at, end = np.int64(bounds[string]), np.int64(bounds[string + 1])
        while at < end:
            eight = eights[np.uint64(at)]
            lead, second, third = np.uint8(eight), np.int64(eight) >> 8 & 0x3F, np.int64(eight) >> 16 & 0x3F
            if lead & 0xF0 == 0xE0:
                code, size = (lead & 0x0F) << 12 | second << 6 | third, 3
            elif not eight & _HIGH_BITS and at + 8 <= end:
                for offset in range(8):
                    codes[np.uint64(count + offset)] = np.uint8(eight >> np.uint64(8 * offset))
                at, count = at + 8, count + 8
                continue
            elif lead < 0x80:
                code, size = lead & 0x7F, 1
            elif lead < 0xE0:
                code, size = (lead & 0x1F) << 6 | second, 2
            else:
                code, size = (lead & 7) << 18 | second << 12 | third << 6 | data[at + 3] & 0x3F, 4
                code = code if code < CODE_POINTS else 0
            codes[np.uint64(count)] = code
            at += size
            count += 1
        codes[count] = 0
        count += 1
        starts[string + 1] = count


def places_of(character: str, strings: pa.StringArray) -> np.ndarray:
    """Where an ASCII character stands in the strings' bytes."""
    data = string_parts(strings)[0]
    data.flags.writeable = False  # as some of Arrow's buffers are: one compiled function then serves all
    places = np.empty(len(data), np.int64)
    return places[: _find_byte(data, ord(character), places)]


@compiled
def _find_byte(data: np.ndarray, byte: int, places: np.ndarray) -> int:
    """Most stretches lack the byte, which the processor sees for a whole stretch at once."""
    count = 0
    for start in range(0, len(data), _STRETCH):
        stretch, found = data[start : start + _STRETCH], False
        for offset in range(len(stretch)):
            found |= stretch[offset] == np.uint8(byte)
        for offset in range(len(stretch) * found):
            places[np.uint64(count)] = start + offset
            count += stretch[offset] == byte
    return count


@functools.cache
def encodings() -> np.ndarray:
    """For each code point below 0x10000, its UTF-8 with the first byte lowest, and in the top byte its size."""
    code = np.arange(0x10000, dtype=np.uint32)
    last, middle = 0x80 | code & 0x3F, 0x80 | code >> 6 & 0x3F
    two, three = 0xC0 | code >> 6 | last << 8, 0xE0 | code >> 12 | middle << 8 | last << 16
    return np.select([code < 0x80, code < 0x800], [code | 1 << 24, two | 2 << 24], three | 3 << 24)


@inlined
def encode(table: np.ndarray, code: Integer) -> tuple[np.uint32, np.uint64]:
    """Four bytes that start with a character's UTF-8, and its size. `table` is `encodings()`."""
    if code < 0x10000:
        return table[code], np.uint64(table[code] >> 24)
    sixes = code >> 18 | (code >> 12 & 0x3F) << 8 | (code >> 6 & 0x3F) << 16 | (code & 0x3F) << 24
    return np.uint32(0x808080F0 | sixes), np.uint64(4)


def windows(data: np.ndarray, size: int) -> np.ndarray:
    """For each byte, it and those after it as one integer of `size` bytes, to read or write them at once."""
    return np.ndarray(len(data) - size + 1, _INTEGERS[size], data, 0, (1,))
