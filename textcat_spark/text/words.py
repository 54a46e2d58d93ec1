"""Find the words in folded text, by marking the characters at which one starts.

The segmenter sees Chinese characters only. It therefore cannot cut other scripts apart, and its two
implementations agree.
"""

import functools

import numpy as np
import pyarrow as pa
from ahocorasick_rs import AhoCorasick

from textcat_spark.text.characters import BLANK, END, HAN, RARE_HAN, WORD, Characters, kind, to_text
from textcat_spark.text.recipe import Recipe
from textcat_spark.text.segmenters import SEGMENTERS, Cut

# The segmenter's strings are made and freed in lots small enough to stay in the processor's cache.
_CHARACTERS_PER_CUT = 2000


class WordFinder:
    def __init__(self, recipe: Recipe) -> None:
        self._segmenter = recipe.segmenter
        kinds = [set(map(kind, word)) for word, _ in recipe.user_dict]
        entries = list(zip(recipe.user_dict, kinds, strict=True))
        self._chinese_words = [entry for entry, held in entries if held == {HAN}]
        phrases = [word for (word, _), held in entries if held not in ({HAN}, {WORD})]
        self._phrases = AhoCorasick(phrases) if phrases else None

    @functools.cached_property
    def _cut(self) -> Cut:
        return SEGMENTERS[self._segmenter](self._chinese_words)

    def __call__(self, text: Characters) -> tuple[pa.StringArray, np.ndarray]:
        """All the words in order, with nulls for what lies between them, and how many each document has."""
        codes, kinds, joins = text.codes, text.kinds, np.empty(0, int)
        if self._segmenter == "whitespace":
            kinds = np.where(kinds > BLANK, np.uint8(WORD), kinds)
        elif self._phrases:
            codes, kinds, joins = _join_phrases(text, self._phrases)
        run_kinds = np.maximum(kinds, WORD - 1)  # whatever lies between two words is one run
        starts = np.ones(len(codes) + 1, bool)
        np.not_equal(run_kinds[1:], run_kinds[:-1], out=starts[1:-1])
        starts[joins] = True
        if kinds.max() >= HAN:
            starts[:-1] |= kinds == RARE_HAN
            starts[self._segment(codes, kinds)] = True
        bounds = np.flatnonzero(starts)
        is_word = kinds.take(bounds[:-1]) >= WORD
        runs_before_end = np.searchsorted(bounds, np.flatnonzero(kinds == END), "right")
        words_so_far = np.searchsorted(np.flatnonzero(is_word), runs_before_end)
        return _strings(codes, bounds, is_word), np.diff(words_so_far, prepend=0)

    def _segment(self, codes: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """Where the segmenter starts its words."""
        is_han = kinds == HAN
        shown = is_han.copy()
        shown[1:] |= is_han[:-1]  # each run of Chinese, and one space after it
        places = np.flatnonzero(shown)
        text = to_text(np.maximum(codes * is_han, 32).take(places))
        lengths: list[int] = []
        start = 0
        while start < len(text):
            end = text.find(" ", start + _CHARACTERS_PER_CUT) + 1 or len(text)
            lengths += map(len, self._cut(text[start:end]))
            start = end
        return places.take(_as_array(lengths)[:-1].astype(np.intp).cumsum())


def _as_array(lengths: list[int]) -> np.ndarray:
    try:
        return np.frombuffer(bytearray(lengths), np.uint8)  # several times faster than np.array
    except ValueError:
        return np.array(lengths)


def _join_phrases(text: Characters, phrases: AhoCorasick) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make one word of each dictionary phrase, the longest first, but never from inside a word."""
    repeats_blank = (text.kinds == BLANK) & (np.roll(text.kinds, 1) == BLANK)
    codes, before = text.codes[~repeats_blank], text.kinds[~repeats_blank]
    inside_word = (before == WORD) & (np.roll(before, 1) == WORD)
    matches = phrases.find_matches_as_indexes(to_text(codes), overlapping=True)
    kinds, edges = before.copy(), [0]
    for _, start, end in sorted(matches, key=lambda match: (match[1], -match[2])):
        if start >= edges[-1] and not inside_word[start] and not inside_word[end]:
            kinds[start:end] = WORD
            edges += [start, end]
    return codes, kinds, np.array(edges)


def _strings(codes: np.ndarray, bounds: np.ndarray, wanted: np.ndarray) -> pa.StringArray:
    """The pieces of `codes` between `bounds`, with no Python object for each. Null where not wanted."""
    data = to_text(codes).encode()
    if len(data) != len(codes):
        starts_character = np.ones(len(data) + 1, bool)
        np.greater_equal(np.frombuffer(data, np.int8), -64, out=starts_character[:-1])
        bounds = np.flatnonzero(starts_character).take(bounds)
    buffers = bounds.astype(np.int32), data, np.packbits(wanted, bitorder="little")
    return pa.StringArray.from_buffers(len(wanted), *map(pa.py_buffer, buffers))
