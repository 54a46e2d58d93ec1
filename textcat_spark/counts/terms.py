"""The term × class table. Tables add up, so each task sums its blocks before anything is shuffled."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from textcat_spark.core.arrays import (
    encode,
    mix,
    narrowed,
    packed_bounds,
    packed_strings,
    positions,
    row_numbers,
    string_hashes,
    unpacked_bounds,
    unpacked_strings,
)
from textcat_spark.core.labels import with_everyone
from textcat_spark.core.parts import Parts, pieces_of
from textcat_spark.counts.cells import block_cells, sum_rows
from textcat_spark.text.block import Block
from textcat_spark.text.numbering import number_together

STATISTICS = ("df", "tf", "tf_squares")
_TERM_BYTES = 24  # in the sum, for each term of a block's dictionary: most are in several blocks


@dataclass(frozen=True)
class Classes:
    labels: pa.StringArray  # sorted
    sizes: np.ndarray  # documents in each; never 0
    total: int | None = None  # the documents, where each may have several labels or none

    @staticmethod
    def of(sizes: dict[str, int], total: int | None = None) -> "Classes":
        labels = sorted(label for label, size in sizes.items() if size)
        return Classes(pa.array(labels, pa.string()), np.array([sizes[label] for label in labels], np.int64), total)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def multi_label(self) -> bool:
        return self.total is not None

    @property
    def documents(self) -> int:
        return int(self.sizes.sum()) if self.total is None else self.total

    @property
    def columns(self) -> pa.StringArray:
        """Of the table. Labels that overlap do not add up, so a last column, named null, counts every document."""
        return pa.concat_arrays([self.labels, pa.nulls(self.multi_label, pa.string())])

    def in_columns(self, block: Block) -> sparse.csr_array:
        """The block's chosen documents × `columns`."""
        members = block.members(self.labels)
        return with_everyone(members) if self.multi_label else members

    def as_dict(self) -> dict[str, int]:
        return dict(zip(self.labels.to_pylist(), self.sizes.tolist(), strict=True))


@dataclass(frozen=True)
class TermCounts:
    """Some of the table's rows."""

    terms: pa.StringArray
    # Terms × (3 · classes), int64: all classes' df, then tf − df, then tf_squares − df. Most terms occur once in
    # each of their documents, so the differences are mostly zeros, which cost nothing to add or shuffle.
    cells: sparse.csr_array
    has_total: bool = False  # whether the last class is all the documents

    @staticmethod
    def of(block: Block, classes: Classes) -> "TermCounts":
        cells = block_cells(block, classes.in_columns(block))
        held = np.diff(cells.indptr) > 0
        bounds = cells.indptr[np.append(True, held)]
        cells = sparse.csr_array((cells.data, cells.indices, bounds), shape=(len(bounds) - 1, cells.shape[1]))
        return TermCounts(block.terms.filter(held), cells, classes.multi_label)

    @staticmethod
    def from_rows(rows: pa.RecordBatch, classes: Classes) -> "TermCounts":
        terms, numbers = encode([rows["term"]])
        class_numbers, width = positions(rows["label"], classes.columns), len(classes.columns)
        df, tf, tf_squares = (rows[name].to_numpy() for name in STATISTICS)
        values = np.concatenate([df, tf - df, tf_squares - df])
        columns = np.concatenate([class_numbers + width * i for i in range(3)])
        cells = sparse.csr_array((values, (np.tile(numbers, 3), columns)), shape=(len(terms), 3 * width))
        return TermCounts(terms, cells, classes.multi_label)

    @staticmethod
    def add(tables: list["TermCounts"]) -> "TermCounts":
        if len(tables) == 1:
            return tables[0]
        terms, numbers = number_together([table.terms for table in tables], room=2)
        return replace(tables[0], terms=terms, cells=sum_rows([table.cells for table in tables], numbers, len(terms)))

    def __getstate__(self) -> tuple:
        parts = narrowed(self.cells.data), narrowed(self.cells.indices), packed_bounds(self.cells.indptr)
        return packed_strings(self.terms), self.cells.shape, parts, self.has_total

    def __setstate__(self, state: tuple) -> None:
        terms, shape, (values, columns, steps), has_total = state
        parts = values.astype(np.int64), columns.astype(np.int32), unpacked_bounds(steps)
        vars(self).update(
            terms=unpacked_strings(*terms), cells=sparse.csr_array(parts, shape=shape), has_total=has_total
        )

    def __len__(self) -> int:
        return len(self.terms)

    @property
    def nbytes(self) -> int:
        return self.terms.nbytes + 12 * self.cells.nnz

    @property
    def n_classes(self) -> int:
        return self.cells.shape[1] // 3

    def statistic(self, name: str) -> sparse.csr_array:
        """Terms × classes."""
        first = STATISTICS.index(name) * self.n_classes
        stored = self.cells[:, first : first + self.n_classes]
        return stored + self.statistic("df") if first else stored

    @property
    def class_tokens(self) -> np.ndarray:
        df, more, _ = np.split(self.cells.sum(axis=0), 3)
        return df + more

    @property
    def document_frequency(self) -> np.ndarray:
        summed = np.zeros(self.cells.shape[1], np.int64)
        summed[self.has_total * (self.n_classes - 1) : self.n_classes] = 1
        return self.cells @ summed

    def take(self, rows: np.ndarray) -> "TermCounts":
        return TermCounts(self.terms.take(rows), self.cells[rows], self.has_total)

    def distinct(self) -> tuple["TermCounts", np.ndarray]:
        """One term for each distinct row of counts, and each term's place among those. Rare terms share few rows."""
        addends = mix(np.arange(self.cells.shape[1], dtype=np.uint64)).view(np.int64)
        keys, places = encode([pa.array(self.cells @ addends)])  # 64 bits, as for a text's hash
        examples = np.empty(len(keys), np.int64)
        examples[places] = np.arange(len(self))
        return self.take(examples), places

    def rows(self, classes: Classes) -> pa.Table:
        """A row for each term and class that has it."""
        terms, numbers, statistics = self._rows(np.s_[: len(classes)])
        return pa.table({"term": terms, "label": classes.labels.take(numbers)} | statistics)

    def total_rows(self) -> pa.Table:
        """A row for each term, over all the documents, if the table `has_total`."""
        terms, _, statistics = self._rows(np.s_[-1:])
        return pa.table({"term": terms} | statistics)

    def _rows(self, classes: slice) -> tuple[pa.StringArray, np.ndarray, dict[str, np.ndarray]]:
        columns = np.arange(self.cells.shape[1]).reshape(3, -1)[:, classes].ravel()
        ordered = TermCounts(self.terms, (self.cells[:, columns] if self.has_total else self.cells).sorted_indices())
        matrices = {name: ordered.statistic(name) for name in STATISTICS}
        cells = matrices["df"]
        return self.terms.take(row_numbers(cells.indptr)), cells.indices, {name: m.data for name, m in matrices.items()}


def count_terms(blocks: Parts[Block], classes: Classes, block_terms: int) -> Parts[TermCounts]:
    """The table of `blocks`, whose dictionaries hold `block_terms` terms in all."""
    return summed(blocks.map(lambda block: TermCounts.of(block, classes)), block_terms)


def summed(tables: Parts[TermCounts], n_terms: int) -> Parts[TermCounts]:
    """The sum of `tables`, in shards that each hold the whole rows of their terms."""
    shards = tables.reduce_by_key(lambda table: string_hashes(table.terms), TermCounts.add, _TERM_BYTES * n_terms)
    return shards.flat_map(lambda shard: pieces_of(shard, np.arange(len(shard)), len(shard)))
