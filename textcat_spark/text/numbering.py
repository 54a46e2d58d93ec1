"""Give each distinct string a number, in order of first appearance.

Arrow's dictionary_encode does the same, but it keeps no table between calls and is several times slower on words.
Here a string of up to 12 bytes, as nearly all words are, is its own key: two integers to compare, with no loop.
"""

import functools
import secrets
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from textcat_spark.core.compiled import LOOK_AHEAD, Integer, compiled, inlined, prefetch
from textcat_spark.text.utf8 import PADDING, Strings, windows

_KEY_BYTES = 12
# A key is filled up with 0xFF, and one that is the hash of a longer string holds 0xFE. UTF-8 has neither.
_FILLINGS = np.frombuffer(b"".join(bytes(size).ljust(16, b"\xff") for size in range(_KEY_BYTES + 1)), "<u8")
_HEAD_FILLING, _TAIL_FILLING = _FILLINGS[::2].copy(), _FILLINGS[1::2].copy()
_HASHED = np.uint32(0xFEFEFEFE)
# In the table, `number` is the string's number plus 1, and 0 in a free slot. In a key to look up, it is the hash.
_KEY = np.dtype([("head", np.uint64), ("tail", np.uint32), ("number", np.uint32)], align=True)
_HALF = np.uint64(32)
# Unknown in advance, so that no document can be written to fill one slot. The numbers do not depend on it.
_MULTIPLIER = np.uint64(secrets.randbits(64) | 1)


class Numbering:
    _count: int

    def __init__(self, expected: int = 0) -> None:
        self._reserve(max(expected, 64), 0)

    @classmethod
    def of(cls, strings: pa.StringArray) -> "Numbering":
        numbering = cls(len(strings))
        numbering.add(Strings.of(strings))
        return numbering

    def __len__(self) -> int:
        return self._count

    @property
    def strings(self) -> pa.StringArray:
        return self._known.first(self._count).to_arrow()

    def add(self, strings: Strings) -> np.ndarray:
        """Each string's number."""
        return self._look_up(strings, adds=True)

    def find(self, strings: pa.StringArray) -> np.ndarray:
        """Each string's number, or -1."""
        return self._look_up(Strings.of(strings), adds=False)

    def _look_up(self, strings: Strings, adds: bool) -> np.ndarray:
        eights, bounds, count = windows(strings.data, 8), strings.bounds, len(strings.bounds) - 1
        keys, numbers = np.empty(count + LOOK_AHEAD, _KEY), np.empty(count, np.int32)
        _make_keys(eights, bounds, _MULTIPLIER, keys)
        done = 0
        while True:
            known = windows(self._known.data, 8), self._known.bounds, self._count
            done, self._count = _number(self._slots, *known, eights, bounds, keys, done, adds, numbers)
            if done == count:
                return numbers
            self._grow(int(bounds[done + 1] - bounds[done]))

    def _grow(self, next_size: int) -> None:
        known, room = self._known.first(self._count), len(self._known.bounds) - 1
        self._reserve(room * 3 // 2 if self._count == room else room, 2 * (int(known.bounds[-1]) + next_size))
        self.add(known)

    def _reserve(self, count: int, size: int) -> None:
        self._slots = np.zeros(1 << (count * 3 // 2).bit_length(), _KEY)
        count = len(self._slots) * 2 // 3  # the rest stay free, which keeps searches short
        self._known = Strings.room_for(count, max(size, 16 * count))
        self._count = 0


def number_together(arrays: list[pa.StringArray], room: int = 1) -> tuple[pa.StringArray, list[np.ndarray]]:
    """The distinct strings of all the arrays, and each array's numbers among them.

    The table starts with `room` times the longest array's places.
    """
    numbering = Numbering(room * max(map(len, arrays)))
    numbers = [numbering.add(Strings.of(strings)) for strings in arrays]
    return numbering.strings, numbers


def places_among(strings: pa.StringArray, vocabulary: pa.StringArray) -> np.ndarray:
    """Each string's place, or -1. The index of the distinct `vocabulary` is kept for the next call."""
    return _index_of(_Same(vocabulary)).find(strings)


@dataclass(frozen=True, eq=False)
class _Same:
    """Strings as a cache's key. Telling that two arrays are equal is far quicker than indexing one."""

    strings: pa.StringArray

    def __hash__(self) -> int:
        return len(self.strings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and (self.strings is other.strings or self.strings.equals(other.strings))


@functools.lru_cache(maxsize=2)
def _index_of(vocabulary: _Same) -> Numbering:
    return Numbering.of(vocabulary.strings.cast(pa.string()))


@compiled
def _make_keys(eights: np.ndarray, bounds: np.ndarray, multiplier: np.uint64, keys: np.ndarray) -> None:
    for string in range(len(bounds) - 1):
        start = np.uint64(bounds[string])
        size = np.uint32(bounds[string + 1] - bounds[string])
        if size <= _KEY_BYTES:
            head, tail = (
                eights[start] | _HEAD_FILLING[size],
                np.uint32(eights[start + np.uint64(8)] | _TAIL_FILLING[size]),
            )
        else:
            head, tail = _hash(eights, bounds[string], size, multiplier), _HASHED
        mixed = head * multiplier
        key = keys[string]
        key.head, key.tail, key.number = head, tail, (mixed ^ mixed >> _HALF ^ tail) * multiplier >> _HALF


@compiled
def _number(
    slots: np.ndarray,
    known: np.ndarray,
    known_bounds: np.ndarray,
    count: int,
    eights: np.ndarray,
    bounds: np.ndarray,
    keys: np.ndarray,
    first: int,
    adds: bool,
    numbers: np.ndarray,
) -> tuple[int, int]:
    """Returns how far it came before running out of room, and how many strings are known."""
    last_slot = np.uint32(len(slots) - 1)
    for string in range(np.uint32(first), len(numbers)):
        prefetch(slots, keys[string + LOOK_AHEAD].number & last_slot)
        key = keys[string]
        place = key.number & last_slot
        while slots[place].number:
            slot = slots[place]
            if not (slot.head ^ key.head | slot.tail ^ key.tail) and (
                key.tail != _HASHED or _equal(known, known_bounds, slot.number - 1, eights, bounds, string)
            ):
                break
            place = np.uint32(place + 1) & last_slot
        slot = slots[place]
        if not slot.number and adds:
            start, size, end = bounds[string], np.int64(bounds[string + 1] - bounds[string]), known_bounds[count]
            if count + 1 == len(known_bounds) or end + size + PADDING > len(known) + 7:
                return string, count
            for offset in range(0, size, 8):
                known[end + offset] = eights[start + offset]
            count += 1
            known_bounds[count], slot.head, slot.tail, slot.number = end + size, key.head, key.tail, count
        numbers[string] = slot.number - 1
    return len(numbers), count


@inlined
def _hash(eights: np.ndarray, start: Integer, size: Integer, multiplier: np.uint64) -> np.uint64:
    mixed = eights[start + size - 8] + np.uint64(size)
    for offset in range(0, size - 8, 8):
        mixed *= multiplier
        mixed ^= mixed >> _HALF ^ eights[start + offset]
    return mixed


@inlined
def _equal(
    known: np.ndarray,
    known_bounds: np.ndarray,
    number: Integer,
    eights: np.ndarray,
    bounds: np.ndarray,
    string: Integer,
) -> bool:
    known_start, known_end = known_bounds[number], known_bounds[number + 1]
    start, size = bounds[string], np.int64(bounds[string + 1] - bounds[string])
    if known_end != known_start + size:
        return False
    differences = known[known_end - 8] ^ eights[start + size - 8]
    for offset in range(0, size - 8, 8):
        differences |= known[known_start + offset] ^ eights[start + offset]
    return not differences
