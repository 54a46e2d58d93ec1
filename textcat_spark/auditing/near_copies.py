"""Link texts whose sets of words are nearly equal, by MinHash, without comparing all pairs.

Two texts have the same least hash with a probability equal to their Jaccard similarity. Texts meet if a whole band
of least hashes agrees, and are linked if their sketches, two bits of each least hash, then agree well enough.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.auditing.components import LINK, links_between
from textcat_spark.core.arrays import mix, string_parts
from textcat_spark.core.compiled import Integer, compiled, inlined
from textcat_spark.core.parts import Parts
from textcat_spark.text.block import Block
from textcat_spark.text.ngrams import CHARACTER_MARK

SIMILARITY = 0.85  # texts so alike are to be linked
LEAST_ESTIMATE = 0.75  # nearly three standard errors below that; a lower one chains texts that have little in common
HASHES = 128
BANDS, HASHES_PER_BAND = 10, 5  # texts of similarity 0.85 meet 997 times in 1,000
NEIGHBOURS = 32  # of the texts that it meets, each is compared with so many, which keeps the work linear

_MAX_DIFFERENCES = int(HASHES * (1 - LEAST_ESTIMATE) * 3 / 4)  # two bits agree by chance a quarter of the time
_ENTRY = np.dtype([("band", np.uint64), ("text", np.uint64), ("words", np.uint32), ("sketch", np.uint64, HASHES // 32)])
_MULTIPLIERS = mix(np.arange(2 * HASHES, dtype=np.uint64)).astype(np.uint32).reshape(2, HASHES) | np.uint32(1)
_LOW_BITS, _ONE = np.uint64(0x5555555555555555), np.uint64(1)


def near_copy_links(blocks: Parts[Block], documents: int, ngrams: bool) -> Parts[np.ndarray]:
    """Pairs of text hashes, enough to connect each group. `blocks` should not repeat a text within themselves."""
    entries = blocks.map(lambda block: _entries(block, ngrams))
    n_bytes = documents * BANDS * _ENTRY.itemsize
    return entries.reduce_by_key(lambda rows: rows["band"], np.concatenate, n_bytes).map(_links)


def are_words(terms: pa.StringArray, ngrams: bool) -> np.ndarray:
    if not ngrams:
        return np.ones(len(terms), bool)
    return ~np.asarray(pc.or_(pc.starts_with(terms, CHARACTER_MARK), pc.match_substring(terms, " ")))


def _entries(block: Block, ngrams: bool) -> np.ndarray:
    """A row for each band of each text that has a word."""
    least = np.full((len(block.hashes), HASHES), np.iinfo(np.uint32).max, np.uint32)
    words, rows = np.flatnonzero(are_words(block.terms, ngrams)), block.rows.astype(np.uint32)
    letters, bounds = (array.copy() for array in string_parts(block.terms))  # one compiled form, read-only or not
    sizes, scratch = np.zeros(len(least), np.uint32), np.empty(HASHES, np.uint32)
    _take_least(letters, bounds, words, block.starts.copy(), rows, _MULTIPLIERS, scratch, least, sizes)
    chosen = block.chosen[sizes[block.chosen] > 0]
    least = least[chosen]
    bands = np.arange(BANDS, dtype=np.uint64)
    for place in range(HASHES_PER_BAND):
        bands = mix(bands) + least[:, place * BANDS : (place + 1) * BANDS]
    bits = least.astype(np.uint8) & 3
    packed = bits[:, 0::4] | bits[:, 1::4] << 2 | bits[:, 2::4] << 4 | bits[:, 3::4] << 6
    entries = np.empty((len(chosen), BANDS), _ENTRY)
    entries["band"], entries["text"] = mix(bands), block.hashes[chosen, None]
    entries["words"], entries["sketch"] = sizes[chosen, None], packed.view(np.uint64)[:, None]
    return entries.ravel()


def _links(entries: np.ndarray) -> np.ndarray:
    order = np.argsort(entries["band"])
    bands = entries["band"][order]
    repeats = np.concatenate([[False], bands[1:] == bands[:-1], [False]])
    met = entries.take(order[repeats[1:] | repeats[:-1]])
    if not len(met):
        return np.empty(0, LINK)
    # Like sketches become neighbours, and the order no longer depends on the partitions.
    met = met.take(np.lexsort((met["text"], met["sketch"][:, -1], met["band"])))
    parents = np.arange(len(met))
    _join_neighbours(met["band"].copy(), met["sketch"].copy(), met["words"].copy(), parents)
    return links_between(met["text"], met["text"][parents])


@compiled
def _take_least(
    letters: np.ndarray,
    bounds: np.ndarray,
    words: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    multipliers: np.ndarray,
    hashes: np.ndarray,
    least: np.ndarray,
    sizes: np.ndarray,
) -> None:
    for word in words:
        spelt = np.uint64(0)
        for place in range(bounds[word], bounds[word + 1]):
            spelt = (spelt + letters[place] + _ONE) * np.uint64(0x9E3779B97F4A7C15)
            spelt ^= spelt >> np.uint64(29)
        low, high = np.uint32(spelt), np.uint32(spelt >> np.uint64(32))
        for number in range(HASHES):
            mixed = np.uint32(low * multipliers[0, number] + high * multipliers[1, number])
            hashes[number] = mixed ^ mixed >> np.uint32(15)
        for entry in range(starts[word], starts[word + 1]):
            own = least[rows[entry]]
            sizes[rows[entry]] += 1
            for number in range(len(own)):
                own[number] = min(own[number], hashes[number])


@compiled
def _join_neighbours(bands: np.ndarray, sketches: np.ndarray, sizes: np.ndarray, parents: np.ndarray) -> None:
    """Union-find: rows end up with a common root if a chain of like sketches joins them within their band."""
    for row in range(len(bands)):
        for other in range(row - 1, max(row - NEIGHBOURS, 0) - 1, -1):
            if bands[other] != bands[row]:
                break
            mine, theirs = _root(parents, row), _root(parents, other)
            if mine != theirs and _are_alike(sketches, sizes, row, other):
                parents[max(mine, theirs)] = min(mine, theirs)


@inlined
def _root(parents: np.ndarray, row: Integer) -> Integer:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@inlined
def _are_alike(sketches: np.ndarray, sizes: np.ndarray, row: Integer, other: Integer) -> bool:
    differences = 0
    for column in range(sketches.shape[1]):
        unequal = sketches[row, column] ^ sketches[other, column]
        unequal = (unequal | unequal >> _ONE) & _LOW_BITS
        while unequal:
            unequal &= unequal - _ONE
            differences += 1
    # Unequal sets differ by a word at least, which bounds their similarity exactly. Short texts would chain otherwise.
    fewer, more = min(sizes[row], sizes[other]), max(sizes[row], sizes[other])
    at_most = fewer / more if fewer < more else (fewer - 1) / (more + 1)
    return differences == 0 or (differences <= _MAX_DIFFERENCES and at_most >= SIMILARITY)
