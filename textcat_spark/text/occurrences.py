"""Where terms occur: from streams of tokens to each document's terms, in order or counted."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from textcat_spark.core.compiled import LOOK_AHEAD, compiled, prefetch
from textcat_spark.text.numbering import places_among
from textcat_spark.text.spans import places_in

END_TOKEN = 0  # closes each document
# What a token stands for when it is no term. A pair of terms is made across the first, but not the second.
PASSED_OVER, BARRIER = -1, -2


class Stream(NamedTuple):
    """The words of some documents, or one kind of their n-grams, as numbered tokens."""

    terms: pa.StringArray
    term_of: np.ndarray  # int32: for each distinct token, its place in `terms`
    tokens: np.ndarray  # int32

    def renumbered(self, terms: pa.StringArray, new_numbers: np.ndarray) -> "Stream":
        """With `new_numbers[t]` for what was term t."""
        extended = np.concatenate([new_numbers, [BARRIER, PASSED_OVER]], dtype=np.int32)
        return Stream(terms, extended[self.term_of], self.tokens)

    def without(self, unwanted: np.ndarray, meaning: int) -> "Stream":
        if not unwanted.any():
            return self
        return self.renumbered(self.terms.filter(~unwanted), np.where(unwanted, meaning, np.cumsum(~unwanted) - 1))


@dataclass(frozen=True)
class Occurrences:
    """Every occurrence of some terms in a batch of documents."""

    terms: pa.StringArray  # distinct
    numbers: np.ndarray  # which term
    bounds: np.ndarray  # stream s gave document d numbers[bounds[s, d] : bounds[s, d + 1]]

    @classmethod
    def of(cls, streams: list[Stream], documents: int) -> Self:
        """The streams must share their terms."""
        numbers = np.empty(sum(len(stream.tokens) for stream in streams), np.uint32)
        bounds = np.empty((len(streams), documents + 1), np.int64)
        count = 0
        for stream, own in zip(streams, bounds, strict=True):
            count = _keep_terms(stream.tokens, stream.term_of, numbers, count, own)
        return cls(streams[0].terms, numbers[:count], bounds)

    def in_order(self) -> pa.ListArray:
        """Each document's terms, stream after stream."""
        numbers, offsets = self._by_document()
        return pa.ListArray.from_arrays(offsets, self.terms.take(numbers))

    def vectors(self, vocabulary: pa.StringArray) -> sparse.csr_array:
        """Documents × `vocabulary`: the counts. For text that is scored once, and so needs no block."""
        numbers, offsets = self._by_document()
        columns = places_among(self.terms, vocabulary)[numbers]
        known = (columns >= 0).nonzero()[0]
        parts = np.ones(len(known), np.int32), columns[known], known.searchsorted(offsets).astype(np.int32)
        counts = sparse.csr_array(parts, shape=(len(offsets) - 1, len(vocabulary)))
        counts.sum_duplicates()
        return counts

    def _by_document(self) -> tuple[np.ndarray, np.ndarray]:
        offsets = (self.bounds - self.bounds[:, :1]).sum(axis=0).astype(np.int32)
        if len(self.bounds) == 1:
            return self.numbers, offsets
        return self.numbers[places_in(self.bounds[:, :-1].T.ravel(), self.bounds[:, 1:].T.ravel())], offsets

    def tally(self) -> sparse.csr_array:
        """Terms × documents: the counts."""
        cursors = np.zeros((len(self.terms), 2), np.uint32)
        _count_documents(self.numbers, self.bounds, cursors)
        starts = np.zeros(len(self.terms) + 1, np.int32)
        np.cumsum(cursors[:, _FILLED], out=starts[1:])
        cursors[:, _FILLED], cursors[:, _LAST_SEEN] = starts[:-1], 0
        entries = np.zeros((starts[-1], 2), np.int32)  # side by side, so that an entry costs one wait for memory
        _count_occurrences(self.numbers, self.bounds, cursors, entries)
        rows, counts = entries[:, 0], entries[:, 1]
        return sparse.csr_array((counts, rows, starts), shape=(len(self.terms), self.bounds.shape[1] - 1))


# A term's cursor: the last document that held it, counted from 1, and how far its entries reach.
_LAST_SEEN, _FILLED = range(2)


@compiled
def _keep_terms(tokens: np.ndarray, term_of: np.ndarray, numbers: np.ndarray, count: int, bounds: np.ndarray) -> int:
    bounds[0], document = count, 0
    for index in range(len(tokens)):
        term = term_of[np.uint32(tokens[index])]
        numbers[np.uint64(count)] = term
        count += term >= 0
        if tokens[index] == END_TOKEN:
            document += 1
            bounds[document] = count
    return count


@compiled
def _count_documents(numbers: np.ndarray, bounds: np.ndarray, cursors: np.ndarray) -> None:
    for document in range(1, bounds.shape[1]):
        for stream in range(len(bounds)):
            for index in range(bounds[stream, document - 1], bounds[stream, document]):
                term = numbers[np.uint64(index)]
                cursors[term, _FILLED] += cursors[term, _LAST_SEEN] != document
                cursors[term, _LAST_SEEN] = document


@compiled
def _count_occurrences(numbers: np.ndarray, bounds: np.ndarray, cursors: np.ndarray, entries: np.ndarray) -> None:
    for document in range(1, bounds.shape[1]):
        for stream in range(len(bounds)):
            for index in range(bounds[stream, document - 1], bounds[stream, document]):
                if index + 2 * LOOK_AHEAD < len(numbers):
                    prefetch(cursors, numbers[np.uint64(index + 2 * LOOK_AHEAD)])
                    prefetch(entries, cursors[numbers[np.uint64(index + LOOK_AHEAD)], _FILLED])
                term = numbers[np.uint64(index)]
                filled = cursors[term, _FILLED] + (cursors[term, _LAST_SEEN] != document)
                cursors[term, _FILLED], cursors[term, _LAST_SEEN] = filled, document
                entries[np.uint32(filled - 1), 0] = document - 1
                entries[np.uint32(filled - 1), 1] += 1
