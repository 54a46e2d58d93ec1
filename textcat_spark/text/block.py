"""A block: some documents and their term counts, with a dictionary of its own.

Text is segmented once, into blocks. Counting, tuning, every fold and every classifier reuse them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from scipy import sparse

from textcat_spark.core.arrays import (
    narrowed,
    packed_bounds,
    packed_strings,
    unpacked_bounds,
    unpacked_strings,
)
from textcat_spark.core.batching import evenly_sized
from textcat_spark.core.labels import first_class, membership
from textcat_spark.text.analyzer import analyze
from textcat_spark.text.numbering import number_together, places_among
from textcat_spark.text.recipe import Recipe
from textcat_spark.text.utf8 import Strings, places_of, slices

# Larger blocks repeat fewer terms in their dictionaries; these bounds keep a worker near 500 MB.
BLOCK_BYTES = 24 << 20
BLOCK_DOCUMENTS = 1 << 16


@dataclass(frozen=True)
class Block:
    documents: pa.Table  # a row for each document; what else it holds is the caller's choice
    hashes: np.ndarray  # uint64, equal for equal texts
    terms: pa.StringArray
    # Term t occurs counts[i] times in document rows[i], for i from starts[t] to starts[t + 1].
    starts: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    chosen: np.ndarray  # the rows in play: splitting a block changes only this

    @classmethod
    def of(cls, documents: pa.Table, hashes: np.ndarray, terms: pa.StringArray, matrix: sparse.csr_array) -> Self:
        """From a terms × documents matrix, in the narrowest integers that hold it."""
        rows = matrix.indices.astype(np.uint16 if len(hashes) <= BLOCK_DOCUMENTS else np.int32)
        counts = narrowed(matrix.data)
        return cls(documents, hashes, terms, matrix.indptr.astype(np.int32), rows, counts, np.arange(len(hashes)))

    @classmethod
    def from_texts(cls, texts: pa.StringArray, documents: pa.Table, recipe: Recipe) -> Self:
        found = analyze(texts, recipe)
        return cls.of(documents, text_hashes(texts), found.terms, found.tally())

    @classmethod
    def merge(cls, blocks: list["Block"]) -> Self:
        """One block of the chosen documents, in an order that does not depend on how they were divided."""
        documents = pa.table({"label": pa.concat_arrays([block.column("label").cast(pa.string()) for block in blocks])})
        hashes = np.concatenate([block.chosen_hashes for block in blocks])
        keys = documents.append_column("hash", [hashes])
        order = pc.sort_indices(keys, [("hash", "ascending"), ("label", "ascending")]).to_numpy().astype(int)
        terms, numbers = number_together([block.terms for block in blocks])
        pieces = []
        for block, columns in zip(blocks, numbers, strict=True):
            own = block._chosen_rows(block.matrix.T.tocsr())
            pieces.append(sparse.csr_array((own.data, columns.take(own.indices), own.indptr), (len(block), len(terms))))
        matrix = sparse.vstack(pieces, format="csr")[order].T.tocsr()
        return cls.of(documents.take(order), hashes[order], terms, matrix)

    def __getstate__(self) -> dict:
        packed = {"terms": packed_strings(self.terms), "starts": packed_bounds(self.starts)}
        return vars(self) | packed | {"chosen": narrowed(self.chosen)}

    def __setstate__(self, state: dict) -> None:
        terms, starts = unpacked_strings(*state["terms"]), unpacked_bounds(state["starts"])
        vars(self).update(state, terms=terms, starts=starts, chosen=state["chosen"].astype(int))

    def __len__(self) -> int:
        return len(self.chosen)

    @property
    def matrix(self) -> sparse.csr_array:
        """Terms × all documents, chosen or not."""
        return sparse.csr_array((self.counts, self.rows, self.starts), shape=(len(self.terms), len(self.hashes)))

    @property
    def chosen_hashes(self) -> np.ndarray:
        return self.hashes[self.chosen]

    @property
    def lengths(self) -> np.ndarray:
        """The number of distinct terms in each chosen document."""
        return np.bincount(self.rows, minlength=len(self.hashes))[self.chosen]

    def column(self, name: str) -> pa.Array:
        return self.documents[name].combine_chunks().take(self.chosen)

    def members(self, labels: pa.StringArray) -> sparse.csr_array:
        """Chosen documents × `labels`: true where the document has that one."""
        return membership(self.column("label"), labels)

    def class_numbers(self, labels: pa.StringArray) -> np.ndarray:
        """The place in `labels` of each chosen document's single label, or -1."""
        return first_class(self.members(labels))

    def where(self, wanted: np.ndarray) -> Self:
        return replace(self, chosen=self.chosen[wanted])

    def compact(self) -> Self:
        """Only the chosen documents and their terms, which makes each later pass cheaper."""
        matrix = self.matrix[:, self.chosen]
        used = np.flatnonzero(np.diff(matrix.indptr))
        return self.of(self.documents.take(self.chosen), self.chosen_hashes, self.terms.take(used), matrix[used])

    def labels_only(self) -> Self:
        """Compact, and with nothing about the documents but their labels."""
        return replace(self, documents=self.documents.select(["label"])).compact()

    def outline(self) -> Self:
        """The chosen documents' labels and hashes, without any term."""
        labels, nothing = pa.table({"label": self.column("label")}), sparse.csr_array((0, len(self)), dtype=np.uint8)
        return self.of(labels, self.chosen_hashes, pa.array([], pa.string()), nothing)

    def vectors(self, vocabulary: pa.StringArray) -> sparse.csr_array:
        """Chosen documents × `vocabulary`, whose terms are distinct: the counts."""
        places = places_among(self.terms, vocabulary)
        own = np.full(len(vocabulary) + 1, -1, np.int32)  # the last place takes the terms that it lacks
        own[places] = np.arange(len(places), dtype=np.int32)
        held = np.flatnonzero(own[:-1] >= 0)
        found = self.matrix[own[held]].T.tocsr()
        columns = held.astype(np.int32).take(found.indices)
        shape = len(self.hashes), len(vocabulary)
        return self._chosen_rows(sparse.csr_array((found.data, columns, found.indptr), shape))

    def _chosen_rows(self, by_document: sparse.csr_array) -> sparse.csr_array:
        return by_document if len(self) == len(self.hashes) else by_document[self.chosen]


def text_hashes(texts: pa.StringArray) -> np.ndarray:
    """XXH3-64 of the UTF-8 text without carriage returns and outer white space, which vary with the file."""
    if len(returns := places_of("\r", texts)):
        spans = np.stack([returns, returns + 1], axis=1)
        texts = Strings.of(texts).replaced(spans, np.empty(0, np.uint8), np.zeros_like(spans)).to_arrow()
    values = pc.ascii_trim_whitespace(texts).cast(pa.binary()).to_numpy(zero_copy_only=False)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, values), np.uint64, len(texts))


def block_sized(batches: Iterable[pa.RecordBatch], recipe: Recipe) -> Iterator[pa.Table]:
    """Regroup batches of documents into tables of one block each."""
    return evenly_sized(batches, _block_bytes(recipe), BLOCK_DOCUMENTS)


def vectors_of_texts(texts: pa.StringArray, recipe: Recipe, vocabulary: pa.StringArray) -> Iterator[sparse.csr_array]:
    """The counts of bare strings, a block's worth at a time. Null is the empty text."""
    if texts.null_count or texts.type != pa.string():
        texts = texts.cast(pa.string()).fill_null("")
    return (analyze(piece, recipe).vectors(vocabulary) for piece in slices(texts, _block_bytes(recipe)))


def _block_bytes(recipe: Recipe) -> int:
    return BLOCK_BYTES // 2 if recipe.ngrams else BLOCK_BYTES


def prepare(recipe: Recipe) -> None:
    """Compile, or load, all the code that `recipe` needs, so that workers find it in the cache."""
    Block.from_texts(pa.array(["a &lt; b,\r\n回覆"]), pa.table({"label": [""]}), recipe)
