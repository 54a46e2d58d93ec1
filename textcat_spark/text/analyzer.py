"""From a batch of texts to the occurrences of its terms."""

import functools
import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from textcat_spark.core.arrays import encode, string_parts
from textcat_spark.text.characters import fold_all
from textcat_spark.text.ngrams import Occurrences, character_ngrams, word_bigrams
from textcat_spark.text.recipe import Recipe
from textcat_spark.text.words import WordFinder

# Per-character arrays of a slice this size stay in the processor's cache.
_SLICE_BYTES = 1 << 17


def analyze(texts: pa.StringArray, recipe: Recipe) -> Occurrences:
    """The terms of at least one text: its words in order, then any n-grams."""
    find_words = _word_finder(recipe)
    slices, found, lengths = [], [], []
    for piece in _slices(texts):
        characters = fold_all(piece.to_pylist())
        words, per_document = find_words(characters)
        found.append(words)
        lengths.append(per_document)
        if recipe.ngrams:
            slices.append(characters)
    distinct, numbers = encode(found)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), np.concatenate(lengths))
    terms = _filter(Occurrences(distinct, numbers, rows), recipe)
    return _together([terms, word_bigrams(terms), character_ngrams(slices)]) if recipe.ngrams else terms


def stem(words: pa.StringArray) -> pa.StringArray:
    english = pc.match_substring_regex(words, "^[a-z]+$")
    stems = Stemmer.Stemmer("english", 0).stemWords(words.filter(english).to_pylist())
    return pc.replace_with_mask(words, english, pa.array(stems, pa.string()))


@functools.lru_cache(maxsize=4)
def _word_finder(recipe: Recipe) -> WordFinder:
    """Kept between the tasks of a worker, under the whole recipe, so models never share a dictionary."""
    return WordFinder(recipe)


def _slices(texts: pa.StringArray) -> list[pa.StringArray]:
    starts = string_parts(texts)[1][:-1] // _SLICE_BYTES
    bounds = [*np.flatnonzero(np.diff(starts, prepend=-1)).tolist(), len(texts)]
    return [texts[start:end] for start, end in itertools.pairwise(bounds)]


def _filter(words: Occurrences, recipe: Recipe) -> Occurrences:
    """Drop stop words and words without a letter, then stem. The tests run on distinct words only."""
    is_stopword = pc.is_in(words.terms, value_set=pa.array(recipe.stopwords, pa.string()))
    wanted = pc.and_not(_has_letter(words.terms), is_stopword)
    terms = words.terms.filter(wanted)
    renumbered = np.arange(len(terms), dtype=np.int32)
    if recipe.stem:
        terms, renumbered = encode([stem(terms)])
    new_number = np.full(len(words.terms), -1, np.int32)
    new_number[wanted.to_numpy(zero_copy_only=False)] = renumbered
    numbers = new_number.take(words.numbers)
    kept = np.flatnonzero(numbers >= 0)
    return Occurrences(terms, numbers.take(kept), words.rows.take(kept))


def _has_letter(words: pa.StringArray) -> pa.BooleanArray:
    all_letters = pc.utf8_is_alpha(words)  # settles most words far faster than a pattern
    others = pc.invert(all_letters)
    return pc.replace_with_mask(all_letters, others, pc.match_substring_regex(words.filter(others), r"\pL"))


def _together(groups: list[Occurrences]) -> Occurrences:
    # A dictionary phrase can be spelt like a bigram, so the groups' terms may overlap.
    terms, renumbered = encode([group.terms for group in groups])
    firsts = np.cumsum([0] + [len(group.terms) for group in groups[:-1]])
    numbers = [renumbered[first:][group.numbers] for first, group in zip(firsts, groups, strict=True)]
    return Occurrences(terms, np.concatenate(numbers), np.concatenate([group.rows for group in groups]))
