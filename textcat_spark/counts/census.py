"""Account for every document: how many were read, used and rejected, and of which classes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.labels import split
from textcat_spark.counts.terms import Classes
from textcat_spark.settings import MAX_CLASSES
from textcat_spark.text.block import Block

FILES_NAMED_PER_ENCODING = 5


def tally(values: pa.Array | pa.ChunkedArray) -> Counter[Any]:
    counted = pc.value_counts(values.drop_null())
    return Counter(dict(zip(counted.field(0).to_pylist(), counted.field(1).to_pylist(), strict=True)))


def label_sizes(labels: pa.Array | pa.ChunkedArray) -> Counter[str]:
    """How many of the documents have each label."""
    sets = pc.value_counts(labels.drop_null())
    lists = split(sets.field(0))
    pairs = pa.table({"label": lists.flatten(), "size": sets.field(1).take(pc.list_parent_indices(lists))})
    sums = pairs.group_by("label", use_threads=False).aggregate([("size", "sum")])
    return Counter(dict(zip(sums["label"].to_pylist(), sums["size_sum"].to_pylist(), strict=True)))


def usable(block: Block) -> Block:
    return block.where(block.column("reason").is_null().to_numpy(zero_copy_only=False))


@dataclass(frozen=True)
class RecordCounts:
    """What became of the records that were read."""

    read: int = 0
    rejected: Counter[str] = field(default_factory=Counter)  # by reason
    encodings: Counter[str] = field(default_factory=Counter)  # files
    example_files: dict[str, list[str]] = field(default_factory=dict)  # by encoding

    @staticmethod
    def of(documents: pa.Table) -> "RecordCounts":
        encodings = tally(documents["encoding"])
        examples = {}
        for name in encodings:
            files = documents["id"].filter(pc.equal(documents["encoding"].cast(pa.string()), name))
            examples[name] = sorted(map(str, files.to_pylist()))[:FILES_NAMED_PER_ENCODING]
        return RecordCounts(len(documents), tally(documents["reason"]), encodings, examples)

    def __add__(self, other: "RecordCounts") -> "RecordCounts":
        encodings = self.encodings + other.encodings
        named = {name: self.example_files.get(name, []) + other.example_files.get(name, []) for name in encodings}
        examples = {name: sorted(files)[:FILES_NAMED_PER_ENCODING] for name, files in named.items()}
        return RecordCounts(self.read + other.read, self.rejected + other.rejected, encodings, examples)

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
    documents: int = 0
    unlabelled: int = 0

    @staticmethod
    def of(block: Block) -> "Census":
        entries = len(block.rows) if len(block) == len(block.hashes) else int(block.lengths.sum())
        labels, fingerprint = block.column("label").cast(pa.string()), int(block.chosen_hashes.sum())
        unlabelled = pc.equal(labels, "").true_count
        return Census(label_sizes(labels), entries, len(block.terms), fingerprint, len(block), unlabelled)

    def __add__(self, other: "Census") -> "Census":
        # Past the limit the run is refused, so a wrong label column need not be collected whole.
        sizes = self.class_sizes + other.class_sizes if len(self.class_sizes) <= MAX_CLASSES else self.class_sizes
        fingerprint = (self.fingerprint + other.fingerprint) % 2**64
        entries, block_terms = self.entries + other.entries, self.block_terms + other.block_terms
        documents, unlabelled = self.documents + other.documents, self.unlabelled + other.unlabelled
        return Census(sizes, entries, block_terms, fingerprint, documents, unlabelled)

    def classes(self, multi_label: bool = False) -> Classes:
        return Classes.of(self.class_sizes, self.documents if multi_label else None)
