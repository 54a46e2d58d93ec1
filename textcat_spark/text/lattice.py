"""The dictionary words at each place of a text, and the most probable route through them: jieba's DAG and calc.

Text comes as code points, with 0 for whatever is not Chinese, and with SHORT zeros at its end.
"""

from typing import Any

import numpy as np

from textcat_spark.core.compiled import LOOK_AHEAD, Integer, compiled, inlined, prefetch
from textcat_spark.text.trie import ABSENT, VALUE, Trie, bit_of, child, is_taken
from textcat_spark.text.utf8 import CODE_POINTS

_LENGTHS: Any = np.arange(1, 5)
_ONE, _TWO, _THREE, _FOUR = _LENGTHS  # Numba would compile a step anew for each literal
SHORT = 4  # nearly all words are this short. The lattice's one further row shows where a longer word may start
IMPOSSIBLE = -np.inf
_FLOORS = np.array([IMPOSSIBLE, 0.0])  # the larger of a score and one of these is a choice made without a branch
_PREFIX = np.dtype([("place", np.uint32), ("node", np.uint32), ("bit", np.uint32)])  # its next child's bit


def find_lattice(trie: Trie, codes: np.ndarray) -> np.ndarray:
    """[length - 1, place]: the trie's value for the characters of that length at that place.

    It is filled one length at a time, over the places whose prefix is still in the trie. Each loop writes every
    candidate and counts only the good ones: with few branches to mispredict, its waits for memory overlap.
    """
    lattice = np.zeros((SHORT + 1, len(codes)), np.uint32)
    alive, likely = np.empty((2, len(codes) + LOOK_AHEAD), _PREFIX)
    count = _first_characters(trie, codes, lattice[0], alive)
    for known in range(1, len(lattice)):
        count = _next_characters(trie, codes[known:], lattice[known], alive, count, likely)
    return lattice


@compiled
def _first_characters(trie: Trie, codes: np.ndarray, values: np.ndarray, alive: np.ndarray) -> Integer:
    count = np.uint64(0)
    for place in range(len(codes) - 1):
        code, following = codes[place], codes[place + 1]
        values[place] = trie.nodes[code, VALUE]
        alive[count].place, alive[count].node, alive[count].bit = place, code, bit_of(trie, code, following)
        count += np.uint64((code != 0) & (following != 0))
    return np.int64(count)


@compiled
def _next_characters(
    trie: Trie, following: np.ndarray, values: np.ndarray, alive: np.ndarray, count: int, likely: np.ndarray
) -> Integer:
    candidates = kept = np.uint64(0)
    for index in range(count):
        prefetch(trie.taken, alive[index + LOOK_AHEAD].bit >> 3)
        likely[candidates] = alive[index]
        candidates += np.uint64(is_taken(trie, alive[index].bit))
    for index in range(np.int64(candidates)):
        prefetch(trie.nodes, CODE_POINTS + (likely[index + LOOK_AHEAD].bit >> 3))
        place = likely[index].place
        node, next_code = child(trie, likely[index].node, following[place]), following[np.uint32(place + 1)]
        values[place] = trie.nodes[node, VALUE]
        alive[kept].place, alive[kept].node, alive[kept].bit = place, node, bit_of(trie, node, next_code)
        kept += np.uint64((node != 0) & (next_code != 0))
    return np.int64(kept)


@inlined
def value_at(trie: Trie, codes: np.ndarray, lattice: np.ndarray, start: Integer, length: Integer) -> Integer:
    if length <= SHORT:
        return lattice[length - 1, start]
    node, place = codes[start], start + 1
    while node and place < start + length:
        node, place = child(trie, node, codes[place]), place + 1
    return trie.nodes[node, VALUE]


@compiled
def find_route(
    trie: Trie,
    log_frequencies: np.ndarray,
    log_total: float,
    codes: np.ndarray,
    lattice: np.ndarray,
    start: int,
    end: int,
    scores: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """For each place, the log probability of the best route to the end of its clause, and its first word's length.

    Ties go to the longer word, and a character that starts no word has frequency 1. codes[end - 1] must be 0.
    """
    after1 = after2 = after3 = after4 = 0.0
    for step in range(end - start):
        place = np.uint32(end - 1 - step)
        best, length = log_frequencies[lattice[1, place]] - log_total + after2, _TWO
        best, length = _longer(best, length, log_frequencies[lattice[2, place]] - log_total + after3, _THREE)
        best, length = _longer(best, length, log_frequencies[lattice[3, place]] - log_total + after4, _FOUR)
        if lattice[SHORT, place] != ABSENT:
            node, size = codes[place], 1
            while node:
                score = log_frequencies[trie.nodes[node, VALUE]] - log_total + scores[place + size]
                if size > SHORT and score >= best:
                    best, length = score, size
                node, size = child(trie, node, codes[place + size]), size + 1
        single = log_frequencies[lattice[0, place]]
        floor = _FLOORS[np.uint8((best == IMPOSSIBLE) & (codes[place] != 0))]
        single = single if single > floor else floor
        best, length = _longer(single - log_total + after1, _ONE, best, length)
        # A clause ends with score 0, as in jieba, so that ties round the same way.
        floor, length = _FLOORS[np.uint8(codes[place] == 0)], 1 + (length - 1) * (codes[place] != 0)
        best = best if best > floor else floor
        scores[place], lengths[place] = best, length
        after1, after2, after3, after4 = best, after1, after2, after3


@inlined
def _longer(score: float, length: Integer, longer_score: float, longer_length: Integer) -> tuple[float, Integer]:
    """The better word of two, or the longer if they tie, written so as to compile without a branch."""
    return score if score > longer_score else longer_score, length + (longer_length - length) * (longer_score >= score)


@compiled
def follow_route(lengths: np.ndarray, cuts: np.ndarray) -> None:
    """Mark where each word of the route starts."""
    place = np.uint64(0)
    while place < np.uint64(len(cuts)):
        cuts[place] = True
        place += lengths[place]
