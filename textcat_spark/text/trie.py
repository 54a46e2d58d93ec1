"""A trie of code points in flat arrays, for the dictionary and for phrases.

A node is a row of `nodes`. The node of a first character is its code point. The rows after those are a hash table
from a node and a character to the child. Node 0 stands for no node, so code 0 matches nothing.
"""

from typing import NamedTuple

import numpy as np

from textcat_spark.core.compiled import Integer, compiled, inlined
from textcat_spark.text.utf8 import CODE_POINTS

_PARENT, _CODE, VALUE = range(3)  # the columns of a node
ABSENT, PREFIX, FIRST_VALUE = range(3)  # a word's value is FIRST_VALUE or more

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Trie(NamedTuple):
    nodes: np.ndarray  # uint32
    # A bit for each eighth of a slot, set if some child hashes to it. It is small enough to answer from the cache.
    taken: np.ndarray  # uint8

    @classmethod
    def room_for(cls, children: int) -> "Trie":
        slots = 1 << max(children * 5 // 4, 1 << 12).bit_length()
        return cls(np.zeros((CODE_POINTS + slots, 3), np.uint32), np.zeros(slots, np.uint8))

    def insert(self, codes: np.ndarray, starts: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Add the words at `starts`, each of which ends at a 0. Returns the values that they had before."""
        exchanged = values.astype(np.uint32)
        _insert(self, codes, starts, exchanged)
        return exchanged


@inlined
def bit_of(trie: Trie, node: Integer, code: Integer) -> Integer:
    """The hash of a child: its bit in `taken`."""
    spread = np.uint64(np.int64(node) << 21 | code) * _MULTIPLIER >> np.uint64(32)
    return np.uint32(spread & np.uint64(8 * len(trie.taken) - 1))


@inlined
def is_taken(trie: Trie, bit: Integer) -> Integer:
    """1 if there is such a child, and nearly always 0 if not."""
    return trie.taken[bit >> 3] >> (bit & 7) & 1


@inlined
def child(trie: Trie, node: Integer, code: Integer) -> Integer:
    row = _row_of(trie, node, code)
    return np.uint32(row if trie.nodes[row, _PARENT] else 0)


@inlined
def _row_of(trie: Trie, node: Integer, code: Integer) -> Integer:
    """The child's row, or the free one where it belongs."""
    row = np.uint32(CODE_POINTS + (bit_of(trie, node, code) >> 3))
    while (trie.nodes[row, _PARENT] ^ node | trie.nodes[row, _CODE] ^ code) and trie.nodes[row, _PARENT]:
        row = np.uint32(row + 1 if row + 1 < len(trie.nodes) else CODE_POINTS)
    return row


@compiled
def _insert(trie: Trie, codes: np.ndarray, starts: np.ndarray, values: np.ndarray) -> None:
    nodes = trie.nodes
    for word in range(len(starts)):
        node, place = codes[starts[word]], starts[word] + 1
        while codes[place]:
            if nodes[node, VALUE] == ABSENT:
                nodes[node, VALUE] = PREFIX
            bit, row = bit_of(trie, node, codes[place]), _row_of(trie, node, codes[place])
            trie.taken[bit >> 3] |= 1 << (bit & 7)
            nodes[row, _PARENT], nodes[row, _CODE] = node, codes[place]
            node, place = row, place + 1
        nodes[node, VALUE], values[word] = values[word], nodes[node, VALUE]
