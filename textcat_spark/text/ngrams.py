"""N-grams of characters and of words."""

import numpy as np
import pyarrow.compute as pc

from textcat_spark.core.arrays import string_parts
from textcat_spark.core.compiled import compiled
from textcat_spark.text.characters import END_CODE
from textcat_spark.text.numbering import Numbering
from textcat_spark.text.occurrences import END_TOKEN, PASSED_OVER, Stream
from textcat_spark.text.utf8 import PADDING, Strings, encode, windows

# Keeps the character bigram #中国 apart from the word 中国.
CHARACTER_MARK = "#"
_MARK_CODE = ord(CHARACTER_MARK)


def character_ngrams(codes: np.ndarray) -> Strings:
    """Each character and each pair of adjacent ones, and each END. Code 0 is no character."""
    ngrams = Strings.room_for(2 * len(codes), 14 * len(codes))
    return ngrams.first(_spell_ngrams(codes, windows(ngrams.data, 4), ngrams.bounds))


@compiled
def _spell_ngrams(codes: np.ndarray, fours: np.ndarray, bounds: np.ndarray) -> int:
    count = written = 0
    previous, previous_size = np.uint32(0), np.uint8(0)
    for place in range(len(codes)):
        character, size = encode(codes[place])
        if codes[place] > END_CODE:
            if previous_size:
                fours[written], fours[written + 1], fours[written + 1 + previous_size] = _MARK_CODE, previous, character
                count, written = count + 1, written + 1 + previous_size + size
                bounds[count] = written
            fours[written], written = _MARK_CODE, written + 1
        if codes[place]:
            fours[written] = character
            count, written = count + 1, written + size
            bounds[count] = written
        previous, previous_size = character, np.uint8(size * (codes[place] > END_CODE))
    return count


def word_bigrams(words: Stream) -> Stream:
    """Each pair of consecutive terms, joined by a space. They are found as integers; only the distinct are spelt."""
    pairs = np.zeros((1 + len(words.tokens) + PADDING // 8, 2), np.int32)
    count = _pair_up(words.tokens, words.term_of, pairs)
    numbering = Numbering(expected=count)
    found = numbering.add(Strings(pairs.view(np.uint8).ravel(), np.arange(0, 8 * count + 1, 8, dtype=np.uint32)))[1:]
    first, second = string_parts(numbering.strings)[0].view(np.int32).reshape(-1, 2)[1:].T
    spelt = pc.binary_join_element_wise(words.terms.take(first), words.terms.take(second), " ")
    return Stream(spelt, np.arange(-1, len(spelt), dtype=np.int32), found)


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
