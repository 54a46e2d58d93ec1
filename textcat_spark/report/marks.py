"""Find terms in a document's own spelling, so that the page can mark them."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from textcat_spark.text.analyzer import stem
from textcat_spark.text.characters import alphabet
from textcat_spark.text.ngrams import CHARACTER_MARK
from textcat_spark.text.recipe import Recipe
from textcat_spark.text.rules import Rules

_SPACED = "0-9a-z\u00df-\u052f"  # a term of these letters is a whole word, never part of one
_BETWEEN_WORDS = ".{0,16}?"  # stop words and punctuation may lie within a word pair


def marked(text: str, terms: Sequence[str], recipe: Recipe | None) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it spells one of the terms."""
    if not text:
        return []
    fold = alphabet(recipe.rules if recipe else Rules()).fold
    characters = list(map(fold, text))
    folded, origins = "".join(characters), np.repeat(np.arange(len(text)), list(map(len, characters)))
    words = re.findall("[a-z]+", folded) if recipe and recipe.stem else []
    stems = dict(zip(words, stem(pa.array(words, pa.string())).to_pylist(), strict=True))
    is_marked = np.zeros(len(text), bool)
    for term in terms:
        parts = (term.removeprefix(CHARACTER_MARK) or term).split()
        for found in re.finditer(_BETWEEN_WORDS.join(_pattern(part, stems) for part in parts), folded, re.DOTALL):
            for group in range(len(parts)):
                is_marked[origins[slice(*found.span(group + 1))]] = True
    runs = itertools.groupby(zip(text, is_marked.tolist(), strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in run), mark) for mark, run in runs]


def _pattern(word: str, stems: dict[str, str]) -> str:
    spellings = "|".join(map(re.escape, [word, *(whole for whole, cut in stems.items() if cut == word)]))
    before = f"(?<![{_SPACED}])" if re.match(f"[{_SPACED}]", word[0]) else ""
    after = f"(?![{_SPACED}])" if re.match(f"[{_SPACED}]", word[-1]) else ""
    return f"{before}({spellings}){after}"
