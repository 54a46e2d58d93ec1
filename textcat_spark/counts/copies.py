"""Find equal texts by their hashes, within a corpus and between corpora."""

import operator

import numpy as np
import pyarrow as pa
import xxhash
from scipy import sparse

from textcat_spark.core.arrays import positions
from textcat_spark.core.parts import Parts
from textcat_spark.text.block import Block

_TAGGED = np.dtype([("text", np.uint64), ("tag", np.uint64)])


def count_copies(blocks: Parts[Block], documents: int) -> dict[str, int]:
    """Documents that repeat another's text, and texts that have several labels."""

    def by_label(block: Block) -> tuple[np.ndarray, np.ndarray]:
        labels = block.column("label").dictionary_encode()
        names = labels.dictionary.to_pylist()
        label_hashes = np.array([xxhash.xxh3_64_intdigest(str(name).encode()) for name in names], np.uint64)
        return label_hashes.take(labels.indices), block.chosen_hashes

    def count(rows: np.ndarray) -> np.ndarray:
        texts = np.sort(rows["text"])  # far quicker than ordering the rows, which only the copies need
        copies = texts[1:][texts[1:] == texts[:-1]]
        copied = rows[positions(pa.array(rows["text"]), pa.array(copies)) >= 0]
        copied = copied.take(np.argsort(copied["text"]))
        texts, labels = copied["text"], copied["tag"]
        conflicts = texts[1:][(texts[1:] == texts[:-1]) & (labels[1:] != labels[:-1])]
        return np.array([len(copies), len(np.unique(conflicts))])

    copies, conflicts = _by_text(blocks.map(by_label), documents).map(count).fold(np.zeros(2, int), np.add).tolist()
    return {"copies": copies, "conflicting_texts": conflicts}


def count_shared(hashes: Parts[np.ndarray], among: Parts[np.ndarray], documents: int) -> int:
    """How many of `hashes`, repeats included, are also in `among`."""
    both = hashes.map(lambda texts: (0, texts)).union(among.map(lambda texts: (1, texts)))

    def count(rows: np.ndarray) -> int:
        return int(np.isin(rows["text"][rows["tag"] == 0], rows["text"][rows["tag"] == 1]).sum())

    return sum(_by_text(both, documents).map(count).collect())


def shared_texts(hashes: Parts[tuple[int, np.ndarray]], sources: int, documents: int) -> np.ndarray:
    """Sources × sources, from (source number, hashes) pairs: the distinct texts that each two have in common."""

    def count(rows: np.ndarray) -> sparse.csr_array:
        texts, numbers = np.unique(rows["text"], return_inverse=True)
        places = numbers, rows["tag"].astype(int)
        holds = sparse.csr_array((np.ones(len(rows), bool), places), shape=(len(texts), sources)).astype(np.int64)
        return holds.T @ holds

    nothing = sparse.csr_array((sources, sources), dtype=np.int64)
    return _by_text(hashes, documents).map(count).fold(nothing, operator.add).toarray()


def _by_text(pairs: Parts, documents: int) -> Parts[np.ndarray]:
    """From (tags, hashes) pairs, batches that each have all the rows of their texts."""

    def rows(pair: tuple) -> np.ndarray:
        tagged = np.empty(len(pair[1]), _TAGGED)
        tagged["tag"], tagged["text"] = pair
        return tagged

    return pairs.map(rows).reduce_by_key(lambda rows: rows["text"], np.concatenate, documents * _TAGGED.itemsize)
