"""Account for every document: how many were read, used and rejected, and how many are copies."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from textcat_spark.core.arrays import encode
from textcat_spark.core.parts import Parts
from textcat_spark.settings import MAX_CLASSES
from textcat_spark.text.block import Block

FILES_NAMED_PER_ENCODING = 5
_DOCUMENTS_PER_BUCKET = 5_000_000


def tally(values: pa.Array | pa.ChunkedArray) -> Counter[Any]:
    counted = pc.value_counts(values.drop_null())
    return Counter(dict(zip(counted.field(0).to_pylist(), counted.field(1).to_pylist(), strict=True)))


def usable(block: Block) -> Block:
    return block.where(block.column("reason").is_null().to_numpy(zero_copy_only=False))


@dataclass(frozen=True)
class Intake:
    """What became of the records that were read."""

    read: int = 0
    rejected: Counter[str] = field(default_factory=Counter)  # by reason
    encodings: Counter[str] = field(default_factory=Counter)  # files
    example_files: dict[str, list[str]] = field(default_factory=dict)  # by encoding

    @staticmethod
    def of(documents: pa.Table) -> "Intake":
        encodings = tally(documents["encoding"])
        examples = {}
        for name in encodings:
            files = documents["id"].filter(pc.equal(documents["encoding"].cast(pa.string()), name))
            examples[name] = sorted(map(str, files.to_pylist()))[:FILES_NAMED_PER_ENCODING]
        return Intake(len(documents), tally(documents["reason"]), encodings, examples)

    def __add__(self, other: "Intake") -> "Intake":
        encodings = self.encodings + other.encodings
        examples = {
            name: sorted(self.example_files.get(name, []) + other.example_files.get(name, []))[
                :FILES_NAMED_PER_ENCODING
            ]
            for name in encodings
        }
        return Intake(self.read + other.read, self.rejected + other.rejected, encodings, examples)

    @property
    def used(self) -> int:
        return self.read - self.rejected.total()


@dataclass(frozen=True)
class Census:
    """The size of a set of labelled documents."""

    class_sizes: Counter[str] = field(default_factory=Counter)
    entries: int = 0  # (document, term) pairs
    block_terms: int = 0  # terms in all the blocks' dictionaries
    fingerprint: int = 0  # of the texts, in any order

    @staticmethod
    def of(block: Block) -> "Census":
        entries = len(block.rows) if len(block) == len(block.hashes) else int(block.lengths.sum())
        return Census(tally(block.column("label")), entries, len(block.terms), int(block.chosen_hashes.sum()))

    def __add__(self, other: "Census") -> "Census":
        # Past the limit the run is refused, so a wrong label column need not be collected whole.
        sizes = self.class_sizes + other.class_sizes if len(self.class_sizes) <= MAX_CLASSES else self.class_sizes
        fingerprint = (self.fingerprint + other.fingerprint) % 2**64
        return Census(sizes, self.entries + other.entries, self.block_terms + other.block_terms, fingerprint)

    @property
    def documents(self) -> int:
        return self.class_sizes.total()


def count_copies(blocks: Parts[Block], documents: int) -> dict[str, int]:
    """Documents that repeat another's text, and texts that have several labels."""

    def keys(block: Block) -> np.ndarray:
        labels, numbers = encode([block.column("label").cast(pa.string())])
        label_hashes = np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in labels.to_pylist()], np.uint64)
        return np.stack([block.chosen_hashes, label_hashes[numbers]], axis=1)

    def count(rows: np.ndarray) -> np.ndarray:
        texts, labels = rows[np.argsort(rows[:, 0])].T
        repeated = texts[1:] == texts[:-1]
        return np.array([repeated.sum(), len(np.unique(texts[1:][repeated & (labels[1:] != labels[:-1])]))])

    copies, conflicts = _by_text(blocks.map(keys), documents).map(count).reduce(np.add).tolist()
    return {"copies": copies, "conflicting_texts": conflicts}


def count_shared(hashes: Parts[np.ndarray], among: Parts[np.ndarray], documents: int) -> int:
    """How many of `hashes` are also in `among`."""

    def marked(side: Parts[np.ndarray], mark: int) -> Parts[np.ndarray]:
        return side.map(lambda texts: np.stack([texts, np.full_like(texts, mark)], axis=1))

    def count(rows: np.ndarray) -> int:
        return int(np.isin(rows[rows[:, 1] == 0, 0], rows[rows[:, 1] == 1, 0]).sum())

    return sum(_by_text(marked(hashes, 0).union(marked(among, 1)), documents).map(count).collect())


def _by_text(rows: Parts[np.ndarray], documents: int) -> Parts[np.ndarray]:
    """Bring together the rows whose first column, a text hash, is equal."""
    buckets = 1 + documents // _DOCUMENTS_PER_BUCKET

    def split(pieces: Iterable[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        whole = np.concatenate([np.empty((0, 2), np.uint64), *pieces])
        bucket_of_row = whole[:, 0] % np.uint64(buckets)
        return ((bucket, whole[bucket_of_row == bucket]) for bucket in range(buckets))

    return rows.map_partitions(split).shuffle(buckets, lambda _, pieces: np.concatenate(list(pieces)))
