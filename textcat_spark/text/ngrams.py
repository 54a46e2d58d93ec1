"""N-grams of characters and of words."""

import numpy as np

from textcat_spark.core.arrays import string_parts
from textcat_spark.core.compiled import Integer, compiled
from textcat_spark.text.characters import END_CODE
from textcat_spark.text.numbering import Numbering
from textcat_spark.text.occurrences import END_TOKEN, PASSED_OVER, Stream
from textcat_spark.text.utf8 import PADDING, Strings, encode, encodings, windows

# Keeps the character bigram #中国 apart from the word 中国.
CHARACTER_MARK = "#"
_MARK_CODE, _SPACE_CODE = ord(CHARACTER_MARK), ord(" ")


def character_ngrams(codes: np.ndarray) -> Strings:
    """Each character and each pair of adjacent ones, and each END. Code 0 is no character."""
    ngrams = Strings.room_for(2 * len(codes), 14 * len(codes))
    return ngrams.first(_spell_ngrams(encodings(), codes, windows(ngrams.data, 4), ngrams.bounds))


@compiled
def _spell_ngrams(table: np.ndarray, codes: np.ndarray, fours: np.ndarray, bounds: np.ndarray) -> Integer:
    count = written = previous_size = np.uint64(0)
    previous, one = np.uint32(0), np.uint64(1)
    for place in range(len(codes)):
        character, size = encode(table, codes[place])
        if codes[place] > END_CODE:
            if previous_size:
                fours[written], fours[written + one] = _MARK_CODE, previous
                fours[written + one + previous_size] = character
                count, written = count + one, written + one + previous_size + size
                bounds[count] = written
            fours[written], written = _MARK_CODE, written + one
        if codes[place]:
            fours[written] = character
            count, written = count + one, written + size
            bounds[count] = written
        previous, previous_size = character, size * np.uint64(codes[place] > END_CODE)
    return count


def word_bigrams(words: Stream) -> Stream:
    """Each pair of consecutive terms, joined by a space. They are found as integers; only the distinct are spelt."""
    pairs = np.zeros((1 + len(words.tokens) + PADDING // 8, 2), np.int32)
    count = _pair_up(words.tokens, words.term_of, pairs)
    numbering = Numbering(expected=count)
    found = numbering.add(Strings(pairs.view(np.uint8).ravel(), np.arange(0, 8 * count + 1, 8, dtype=np.uint32)))[1:]
    distinct = string_parts(numbering.strings)[0].view(np.int32).reshape(-1, 2)[1:].astype(np.uint32)
    terms = Strings.of(words.terms)
    spelt = Strings.room_for(len(distinct), int(np.diff(terms.bounds).take(distinct).sum()) + len(distinct))
    _spell_pairs(windows(terms.data, 8), terms.bounds, distinct, windows(spelt.data, 8), spelt.bounds)
    return Stream(spelt.to_arrow(), np.arange(-1, len(distinct), dtype=np.int32), found)


@compiled
def _spell_pairs(
    terms: np.ndarray, term_bounds: np.ndarray, pairs: np.ndarray, eights: np.ndarray, bounds: np.ndarray
) -> None:
    for pair in range(len(pairs)):
        written = np.int64(bounds[pair])
        for side in range(2):
            start, end = np.int64(term_bounds[pairs[pair, side]]), np.int64(term_bounds[pairs[pair, side] + 1])
            for offset in range(0, end - start, 8):
                eights[written + offset] = terms[start + offset]
            eights[written + end - start] = _SPACE_CODE
            written += end - start + 1
        bounds[pair + 1] = written - 1


@compiled
def _pair_up(tokens: np.ndarray, term_of: np.ndarray, pairs: np.ndarray) -> int:
    """The first pair stands for END, so that it gets END's number. Returns the number of pairs."""
    pairs[0, 0] = pairs[0, 1] = previous = PASSED_OVER
    count = 1
    for index in range(len(tokens)):
        term = term_of[tokens[index]]
        if tokens[index] == END_TOKEN:
            previous = PASSED_OVER
        pairs[count, 0], pairs[count, 1] = previous, term
        count += (tokens[index] == END_TOKEN) | (previous >= 0) & (term >= 0)
        previous = previous if term == PASSED_OVER else term
    return count
