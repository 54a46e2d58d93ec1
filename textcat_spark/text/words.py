"""Find the words in folded text, by marking the characters at which one starts.

The Chinese segmenter sees Chinese characters only, so it cannot cut other scripts apart.
"""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from textcat_spark.core.compiled import Integer, compiled
from textcat_spark.text import jieba_data
from textcat_spark.text.characters import (
    BLANK,
    END,
    GAP,
    GAP_CODE,
    HAN,
    MARK,
    PHRASE,
    RARE_HAN,
    UNSPACED,
    WORD,
    Characters,
    alphabet,
)
from textcat_spark.text.chinese import cut_chinese
from textcat_spark.text.dictionary import Dictionary
from textcat_spark.text.hmm import load_hmm
from textcat_spark.text.phrases import Phrases
from textcat_spark.text.recipe import Recipe
from textcat_spark.text.spans import places_in
from textcat_spark.text.symbols import join_symbols
from textcat_spark.text.utf8 import Strings, decode, encode, encodings, windows


class WordFinder:
    """The Chinese tables are built when Chinese is first met."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._alphabet = alphabet(recipe.rules, has_gaps=bool(recipe.remove))
        listed, banned = dict(recipe.user_dict), recipe.banned
        chinese, self._phrases = self._sort_out(list(listed))
        banned_chinese, banned_phrases = self._sort_out(banned)
        # A banned word has to come out whole, or the segmenter might join a piece of it to its neighbour.
        whole: dict[str, int | None] = {word: None for word in banned_chinese if len(word) > 1}
        self._entries = whole | {word: listed[word] for word in chinese}
        self._listed = Phrases(self._phrases) if self._phrases else None
        self._banned = Phrases(banned_chinese + banned_phrases) if banned_chinese or banned_phrases else None
        self._has_spaced_phrase = any(" " in phrase for phrase in self._phrases + banned_phrases)

    def __call__(self, texts: pa.StringArray) -> tuple[Strings, np.ndarray]:
        """The words in order, among them each END and GAP; and the codes for character n-grams, with 0 at a break."""
        text = self._alphabet.fold_all(texts)
        if self._has_spaced_phrase:
            text = _with_single_blanks(text)
        kinds = text.kinds if self._recipe.ngrams else text.kinds[:0]
        for_ngrams = (kinds == HAN) | (kinds == RARE_HAN) | (kinds == END)
        cuts = _cut_at_blanks(text) if self._recipe.segmenter == "whitespace" else self._cut(text)
        if self._banned:
            _remove(self._banned, text, cuts, for_ngrams)
        han = text.codes[: len(for_ngrams)] * for_ngrams
        if (text.kinds == UNSPACED).any():
            text, cuts = _pair_unspaced(text, cuts)
        return _spell(text, cuts), han

    def _sort_out(self, entries: Sequence[str]) -> tuple[list[str], list[str]]:
        """The Chinese words, and the phrases. What is left is whole anyway."""
        if not entries:
            return [], []
        codes, starts = decode(pa.array(entries, pa.string()))
        kinds, lengths = self._alphabet.kinds_of(codes), np.diff(starts) - 1
        chinese, plain = (np.add.reduceat(kinds == kind, starts[:-1], dtype=int) == lengths for kind in (HAN, WORD))
        as_array = np.array(entries, object)
        return as_array[chinese].tolist(), as_array[~chinese & ~plain].tolist()

    @functools.cached_property
    def dictionary(self) -> Dictionary:
        return Dictionary(list(self._entries.items()), self._recipe.rules)

    @functools.cached_property
    def _listed_and_mixed(self) -> Phrases:
        return Phrases(self._phrases + list(map(self._alphabet.fold, jieba_data.mixed_words()["word"].to_pylist())))

    def _cut(self, text: Characters) -> np.ndarray:
        codes, kinds = text
        rules, has_chinese = self._recipe.rules, (kinds == HAN).any()
        phrases = self._listed_and_mixed if has_chinese and rules.joins_symbols else self._listed
        starts = _mark_phrases(phrases, text) if phrases else np.empty(0, int)
        cuts = _cut_between_runs(kinds)
        cuts[starts] = True
        if rules.joins_symbols:
            join_symbols(text, cuts)
        if has_chinese:
            cuts &= cut_chinese(codes, kinds == HAN, self.dictionary, load_hmm(rules.arithmetic))
        return cuts


def _with_single_blanks(text: Characters) -> Characters:
    kept = text.kinds != BLANK
    kept[1:] |= kept[:-1]
    return Characters(text.codes[kept], text.kinds[kept])


def _cut_between_runs(kinds: np.ndarray) -> np.ndarray:
    cuts = np.ones(len(kinds), bool)
    _compare_kinds(kinds[:-1], kinds[1:], cuts[1:])
    return cuts


@compiled
def _compare_kinds(before: np.ndarray, after: np.ndarray, cuts: np.ndarray) -> None:
    for place in range(len(cuts)):
        goes_on = (after[place] == before[place]) | (after[place] == MARK) & (before[place] == UNSPACED)
        cuts[place] = (after[place] < MARK) | (not goes_on)


def _cut_at_blanks(text: Characters) -> np.ndarray:
    kinds = text.kinds
    kinds += (WORD - kinds) * ((kinds != BLANK) & (kinds != END) & (kinds != GAP))
    return _cut_between_runs(kinds)


def _mark_phrases(phrases: Phrases, text: Characters) -> np.ndarray:
    """Make one word of each phrase, the longest first, but never from inside a word. Returns where they start."""
    outside_word = text.kinds != WORD
    outside_word[1:] |= outside_word[:-1]
    outside_word[0] = True
    starts, ends = phrases.find(text.codes, outside_word, overlapping=False)
    text.kinds[places_in(starts, ends)] = PHRASE
    return starts


def _remove(banned: Phrases, text: Characters, cuts: np.ndarray, for_ngrams: np.ndarray) -> None:
    """Make a gap of each entry that is whole words. Inside a longer word it stays, but yields no character n-gram."""
    removed = places_in(*banned.find(text.codes, cuts, overlapping=True))
    if len(for_ngrams):
        starts, ends = banned.find(text.codes, cuts | for_ngrams | np.roll(for_ngrams, 1), overlapping=True)
        several = ends - starts > 1
        for_ngrams[places_in(starts[several], ends[several])] = for_ngrams[removed] = False
    text.codes[removed], text.kinds[removed], cuts[removed] = GAP_CODE, GAP, True


def _pair_unspaced(text: Characters, cuts: np.ndarray) -> tuple[Characters, np.ndarray]:
    """Write each letter of a script without spaces, with its marks, beside the next one: ABC becomes AB and BC."""
    bounds = np.append(np.flatnonzero(cuts), len(cuts))
    is_letter = np.isin(text.kinds[bounds[:-1]], (UNSPACED, MARK))
    has_next, has_previous = is_letter & np.roll(is_letter, -1), is_letter & np.roll(is_letter, 1)
    pieces = np.flatnonzero(has_next | ~has_previous)
    starts, ends = bounds[pieces], bounds[pieces + 1 + has_next[pieces]]
    places = places_in(starts, ends)
    new_cuts = np.zeros(len(places), bool)
    new_cuts[np.cumsum(ends - starts) - (ends - starts)] = True
    return Characters(text.codes[places], text.kinds[places]), new_cuts


def _spell(text: Characters, cuts: np.ndarray) -> Strings:
    words = Strings.room_for(len(cuts), 4 * len(cuts))
    is_spelt = text.kinds >= END
    return words.first(
        _write_words(
            encodings(),
            text.codes,
            is_spelt.view(np.uint8),
            (cuts & is_spelt).view(np.uint8),
            windows(words.data, 4),
            words.bounds,
        )
    )


@compiled
def _write_words(
    table: np.ndarray,
    codes: np.ndarray,
    is_spelt: np.ndarray,
    starts: np.ndarray,
    fours: np.ndarray,
    bounds: np.ndarray,
) -> Integer:
    """Returns the number of words. What lies between them is written too, and then written over."""
    count = written = np.uint64(0)
    for place in range(len(codes)):
        character, size = encode(table, codes[place])
        bounds[count], fours[written] = written, character
        count += starts[place]
        written += size * is_spelt[place]
    bounds[count] = written
    return count
