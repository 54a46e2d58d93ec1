"""Strings in the form that compiled functions read and write."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from textcat_spark.core.arrays import string_parts
from textcat_spark.core.compiled import compiled, inlined

PADDING = 16  # bytes after the last string, so that a loop may read a little ahead
CODE_POINTS = 0x110000
_HIGH_BITS = np.uint64(0x8080808080808080)  # eight bytes without them are ASCII


class Strings(NamedTuple):
    """String i is data[bounds[i] : bounds[i + 1]]."""

    data: np.ndarray  # uint8
    bounds: np.ndarray  # uint32

    @classmethod
    def of(cls, strings: pa.StringArray) -> "Strings":
        data, bounds = string_parts(strings)
        return cls(np.concatenate([data, np.zeros(PADDING, np.uint8)]), bounds.astype(np.uint32))

    @classmethod
    def room_for(cls, strings: int, size: int) -> "Strings":
        bounds = np.empty(strings + 1, np.uint32)
        bounds[0] = 0
        return cls(np.empty(size + PADDING, np.uint8), bounds)

    def first(self, count: int) -> "Strings":
        return Strings(self.data, self.bounds[: count + 1])

    def to_arrow(self) -> pa.StringArray:
        return pa.StringArray.from_buffers(len(self.bounds) - 1, pa.py_buffer(self.bounds), pa.py_buffer(self.data))


def decode(strings: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """The code points of all the strings, with a 0 after each string, and where each string starts and the last ends."""
    data, bounds = Strings.of(strings)
    codes, starts = np.empty(len(data) + len(bounds), np.uint32), np.zeros(len(bounds), np.int64)
    _decode(data, windows(data, 8), bounds, codes, starts)
    return codes[: starts[-1]], starts


@compiled
def _decode(data: np.ndarray, eights: np.ndarray, bounds: np.ndarray, codes: np.ndarray, starts: np.ndarray) -> None:
    """Bytes that are not UTF-8 give wrong characters, but never a code beyond Unicode's."""
    count = 0
    for string in range(len(bounds) - 1):
        at, end = np.int64(bounds[string]), np.int64(bounds[string + 1])
        while at < end:
            lead = data[np.uint32(at)]
            if not (eights[np.uint32(at)] & _HIGH_BITS | np.uint64(at + 8 > end)):
                eight = eights[np.uint32(at)]
                for offset in range(8):
                    codes[count + offset] = np.uint8(eight >> np.uint64(8 * offset))
                at, count = at + 8, count + 7
            elif lead < 0x80:
                codes[count] = lead
                at += 1
            elif lead < 0xE0:
                codes[count] = (lead & 0x1F) << 6 | data[at + 1] & 0x3F
                at += 2
            elif lead < 0xF0:
                codes[count] = (lead & 0x0F) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F
                at += 3
            else:
                code = (lead & 7) << 18 | (data[at + 1] & 0x3F) << 12 | (data[at + 2] & 0x3F) << 6 | data[at + 3] & 0x3F
                codes[count] = code if code < CODE_POINTS else 0
                at += 4
            count += 1
        codes[count] = 0
        count += 1
        starts[string + 1] = count


@inlined
def encode(code: int) -> tuple[int, int]:
    """A character's UTF-8 as one integer, first byte lowest, and its size. It compiles without a branch."""
    last, middle = 0x80 | code & 0x3F, 0x80 | code >> 6 & 0x3F
    two = 0xC0 | code >> 6 | last << 8
    three = 0xE0 | code >> 12 | middle << 8 | last << 16
    four = 0xF0 | code >> 18 | (0x80 | code >> 12 & 0x3F) << 8 | middle << 16 | last << 24
    packed = np.uint32(code if code < 0x80 else two if code < 0x800 else three if code < 0x10000 else four)
    return packed, np.uint8(1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000))  # type: ignore[return-value]


def windows(data: np.ndarray, size: int) -> np.ndarray:
    """For each byte, it and those after it as one integer of `size` bytes, to read or write them at once."""
    return np.ndarray(len(data) - size + 1, f"<u{size}", data, strides=(1,))
