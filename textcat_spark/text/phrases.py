"""Find listed strings in folded text."""

import numpy as np
import pyarrow as pa

from textcat_spark.core.compiled import compiled
from textcat_spark.text.trie import FIRST_VALUE, VALUE, Trie, bit_of, child, is_taken
from textcat_spark.text.utf8 import CODE_POINTS, decode


class Phrases:
    def __init__(self, phrases: list[str]) -> None:
        codes, starts = decode(pa.array(phrases, pa.string()))
        self._trie = Trie.room_for(len(codes))
        self._trie.insert(codes, starts[:-1], np.full(len(phrases), FIRST_VALUE))
        self._is_first = np.zeros(CODE_POINTS, bool)
        self._is_first[codes[starts[:-1]]] = True

    def find(self, codes: np.ndarray, allowed: np.ndarray, overlapping: bool) -> tuple[np.ndarray, np.ndarray]:
        """The start and end of the longest phrase at each place, among those that start and end where `allowed`."""
        starts, ends = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
        count = _find_longest(self._trie, self._is_first, codes, allowed, overlapping, starts, ends)
        return starts[:count], ends[:count]


@compiled
def _find_longest(
    trie: Trie,
    is_first: np.ndarray,
    codes: np.ndarray,
    allowed: np.ndarray,
    overlapping: bool,
    starts: np.ndarray,
    ends: np.ndarray,
) -> int:
    """No phrase holds the character that ends a document, so no match runs past it."""
    candidates = 0
    for place in range(len(codes)):
        starts[np.uint64(candidates)] = place
        candidates += allowed[place] & is_first[codes[place]]
    count = covered = 0
    for candidate in range(candidates):
        start = end = starts[candidate]
        node, place = codes[start], start + 1
        while node and (overlapping or start >= covered):
            if (trie.nodes[node, VALUE] >= FIRST_VALUE) & allowed[place]:
                end = place
            if not is_taken(trie, bit_of(trie, node, codes[place])):
                break
            node, place = child(trie, node, codes[place]), place + 1
        if end > start:
            starts[count], ends[count], covered = start, end, end
            count += 1
    return count
