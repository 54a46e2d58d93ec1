"""From a batch of texts to the occurrences of its terms."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from textcat_spark.core.arrays import string_parts
from textcat_spark.text.characters import END_CODE, GAP_CODE
from textcat_spark.text.cleaning import remove_matches, strip_tags, unescape_all
from textcat_spark.text.ngrams import CHARACTER_MARK, character_ngrams, word_bigrams
from textcat_spark.text.numbering import Numbering, number_together
from textcat_spark.text.occurrences import BARRIER, PASSED_OVER, Occurrences, Stream
from textcat_spark.text.recipe import Recipe
from textcat_spark.text.utf8 import Strings, slices
from textcat_spark.text.words import WordFinder

# Large enough to outweigh the calls that each slice costs, and small enough to keep its arrays near the processor.
_SLICE_BYTES = 1 << 19
_BYTES_PER_DISTINCT_WORD = 60  # a first guess, which spares a table most of its growing
_MARKERS = Strings.of(pa.array([chr(END_CODE), chr(GAP_CODE)]))  # the first tokens of every stream


def analyze(texts: pa.StringArray, recipe: Recipe) -> Occurrences:
    """The terms of each text: its words in order, then any n-grams."""
    return _analyzer(recipe.to_json())(texts)


def stem(words: pa.StringArray) -> pa.StringArray:
    english = pc.ascii_is_alpha(words)
    stems = Stemmer.Stemmer("english", 0).stemWords(words.filter(english).to_pylist())
    return pc.replace_with_mask(words, english, pa.array(stems, pa.string()))


@functools.lru_cache(maxsize=4)
def _analyzer(recipe: bytes) -> "_Analyzer":
    """Kept between the tasks of a worker, under the whole recipe, so models never share a dictionary."""
    return _Analyzer(Recipe.from_json(recipe))


class _Analyzer:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._find_words = WordFinder(recipe)
        self._stopwords = _set_of(recipe.stopwords)
        stems = stem(pa.array(recipe.banned, pa.string())).to_pylist() if recipe.stem else []
        self._banned = _set_of([*recipe.banned, *stems, *(CHARACTER_MARK + entry for entry in recipe.banned)])

    def __call__(self, texts: pa.StringArray) -> Occurrences:
        texts = self._clean(texts)
        words = _Tokens(expected := texts.nbytes // _BYTES_PER_DISTINCT_WORD)
        characters = _Tokens(4 * expected) if self._recipe.ngrams else None
        for piece in slices(texts, _SLICE_BYTES):
            found, han = self._find_words(piece)
            words.add(found)
            if characters:
                characters.add(character_ngrams(han))
        terms = self._filter(words.stream())
        if not characters:
            return Occurrences.of([terms], len(texts))
        ngrams = [self._without_banned(stream) for stream in (word_bigrams(terms), characters.stream())]
        return Occurrences.of(_sharing_terms([terms, *ngrams]), len(texts))

    def _clean(self, texts: pa.StringArray) -> pa.StringArray:
        for pattern in self._recipe.remove:
            texts = remove_matches(texts, pattern)
        texts = unescape_all(texts)
        return strip_tags(texts) if self._recipe.rules.strips_tags else texts

    def _filter(self, words: Stream) -> Stream:
        """Drop stop words and what is no word, then stem. The tests run on distinct words only."""
        words = self._without_banned(words)
        words = words.without((self._stopwords.find(words.terms) >= 0) | ~self._are_words(words.terms), PASSED_OVER)
        if self._recipe.stem:
            stems, [numbers] = number_together([stem(words.terms)])
            words = self._without_banned(words.renumbered(stems, numbers))
        return words

    def _without_banned(self, stream: Stream) -> Stream:
        return stream.without(self._banned.find(stream.terms) >= 0, BARRIER) if self._recipe.banned else stream

    def _are_words(self, tokens: pa.StringArray) -> np.ndarray:
        """Whether each holds a letter, or else a digit or an emoji if the rules allow it."""
        rules = self._recipe.rules
        if self._recipe.segmenter != "whitespace" and not rules.needs_letter:  # punctuation never got this far
            return np.ones(len(tokens), bool)
        are_words = pc.utf8_is_alpha(tokens).to_numpy(False, True)  # settles most words far faster than a pattern
        if len(others := tokens.filter(~are_words)):
            emoji = "".join(rf"\x{{{first:x}}}-\x{{{last:x}}}" for first, last in rules.emoji)
            pattern = r"\pL" if rules.needs_letter else rf"[\pL\pN{emoji}]"
            are_words[~are_words] = pc.match_substring_regex(others, pattern).to_numpy(False)
        return are_words


class _Tokens:
    """A stream in the making."""

    def __init__(self, expected: int) -> None:
        self._numbering = Numbering(expected)
        self._markers = len(self._numbering.add(_MARKERS))
        self._pieces = [np.empty(0, np.int32)]

    def add(self, strings: Strings) -> None:
        self._pieces.append(self._numbering.add(strings))

    def stream(self) -> Stream:
        term_of = np.arange(-self._markers, len(self._numbering) - self._markers, dtype=np.int32)
        term_of[: self._markers] = PASSED_OVER, BARRIER
        return Stream(self._numbering.strings[self._markers :], term_of, np.concatenate(self._pieces))


def _set_of(strings: Sequence[str]) -> Numbering:
    return Numbering.of(pa.array(strings, pa.string()))


def _sharing_terms(streams: list[Stream]) -> list[Stream]:
    """Words, then n-grams, with each spelling once."""
    spellings = [stream.terms for stream in streams]
    letters, bounds = string_parts(spellings[0])
    if (letters == ord(" ")).any() or (letters[bounds[:-1]] == ord(CHARACTER_MARK)).any():
        terms, numbers = number_together(spellings)  # a word can then be spelt like an n-gram
    else:
        terms, ends = pa.concat_arrays(spellings), itertools.accumulate(map(len, spellings), initial=0)
        numbers = [np.arange(start, end, dtype=np.int32) for start, end in itertools.pairwise(ends)]
    return [stream.renumbered(terms, own) for stream, own in zip(streams, numbers, strict=True)]
