"""N-grams, found as integers. Only the distinct ones become strings."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.arrays import encode
from textcat_spark.text.characters import END, HAN, Characters

# Keeps the character bigram #中国 apart from the word 中国.
CHARACTER_MARK = "#"


@dataclass(frozen=True)
class Occurrences:
    """Every occurrence of some terms in a batch of documents."""

    terms: pa.StringArray  # distinct
    numbers: np.ndarray  # which term
    rows: np.ndarray  # which document


def character_ngrams(slices: list[Characters]) -> Occurrences:
    """Each Chinese character, and each pair of adjacent ones."""
    codes = np.concatenate([text.codes for text in slices])
    kinds = np.concatenate([text.kinds for text in slices])
    places = np.flatnonzero(kinds >= HAN)
    pairs = np.zeros((len(places), 2, 2), np.uint32)  # for each character: it alone, and it with the next
    pairs[:, :, 0] = codes[places, None]
    pairs[:, 1, 1] = codes[places + 1]
    exists = np.stack([np.ones(len(places), bool), kinds[places + 1] >= HAN], axis=1).ravel()
    distinct, numbers = encode([pa.array(pairs.view(np.uint64).ravel()[exists])])
    spelt = pa.array(distinct.to_numpy().view("U2"), pa.string())
    rows = np.repeat(np.cumsum(kinds == END, dtype=np.int32)[places], 2)[exists]
    return Occurrences(pc.binary_join_element_wise(CHARACTER_MARK, spelt, ""), numbers, rows)


def word_bigrams(words: Occurrences) -> Occurrences:
    """Each pair of consecutive terms in a document, joined by a space."""
    same_document = words.rows[1:] == words.rows[:-1]
    pairs = (words.numbers[:-1].astype(np.int64) << 32 | words.numbers[1:])[same_document]
    distinct, numbers = encode([pa.array(pairs)])
    first, second = np.divmod(distinct.to_numpy(), 1 << 32)
    spelt = pc.binary_join_element_wise(words.terms.take(first), words.terms.take(second), " ")
    return Occurrences(spelt, numbers, words.rows[1:][same_document])
