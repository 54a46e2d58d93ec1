"""Find equal texts by their hashes, within a corpus and between corpora."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import xxhash
from scipy import sparse

from textcat_spark.core.arrays import positions
from textcat_spark.core.examples import example_bytes
from textcat_spark.core.parts import BUCKET_BYTES, Parts
from textcat_spark.counts.census import Census
from textcat_spark.text.block import Block

_TAGGED = np.dtype([("text", np.uint64), ("tag", np.uint64)])
_NONE = np.empty(0, np.uint64)


@dataclass(frozen=True)
class Texts:
    hashes: Parts[np.ndarray]
    documents: int  # at most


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


def independent_texts(texts: Texts) -> float:
    """How many observations the documents are worth, a text and its copies being one: Kish's effective size."""

    def moments(rows: np.ndarray) -> np.ndarray:
        copies = np.unique(rows["text"], return_counts=True)[1].astype(float)
        return np.array([copies.sum(), copies @ copies])

    tagged = texts.hashes.map(lambda hashes: (0, hashes))
    documents, squares = _by_text(tagged, texts.documents).map(moments).fold(np.zeros(2), np.add)
    return float(documents**2 / squares) if squares else 0.0


def count_shared(texts: Texts, among: Texts) -> int:
    """How many of `texts`, repeats included, are also in `among`."""
    return sum(_looked_up(texts, among, 1).map(lambda found: len(found[0])).collect())


@contextmanager
def mark_seen(blocks: Parts[Block], size: Census, texts: Texts, seen: Texts) -> Iterator[tuple[Parts[Block], Texts]]:
    """The blocks with the column `seen`, and their other texts. `texts` has a lot for each block.

    Either side may be too large to send to every task, so each block goes to the bucket that has its answers.
    """
    buckets = blocks.width * (1 + example_bytes(size.entries, size.documents) // (blocks.width * BUCKET_BYTES))

    def answers(found: tuple[np.ndarray, np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        return ((int(tag) - 1, found[0]["text"][found[0]["tag"] == tag]) for tag in np.unique(found[0]["tag"]))

    def marked(block: Block, hashes: np.ndarray) -> Block:
        return replace(block, documents=block.documents.append_column("seen", [np.isin(block.hashes, hashes)]))

    def mark_all(_: int, pieces: Iterator) -> list[Block]:
        sent = list(pieces)
        hashes = np.concatenate([_NONE, *(piece for piece in sent if not isinstance(piece, Block))])
        return [marked(piece, hashes) for piece in sent if isinstance(piece, Block)]

    with _looked_up(texts, seen, buckets).cached() as looked_up:
        if not any(looked_up.map(lambda found: len(found[0])).collect()):
            yield blocks.map(lambda block: marked(block, _NONE)), texts
            return
        dealt: Parts = blocks.map(lambda block: (_bucket_of(block.chosen_hashes, buckets), block))
        together = dealt.union(looked_up.flat_map(answers)).shuffle(buckets, mark_all).flat_map(iter)
        yield together, replace(texts, hashes=looked_up.map(lambda found: found[1]))


def _bucket_of(hashes: np.ndarray, buckets: int) -> int:
    return int(hashes.sum()) % buckets


def _looked_up(texts: Texts, among: Texts, buckets: int) -> Parts[tuple[np.ndarray, np.ndarray]]:
    """The rows of `texts` that are in `among`, each tagged with its lot's bucket plus 1; and the others' hashes."""

    def look_up(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = rows[rows["tag"] > 0]
        is_shared = np.isin(own["text"], rows["text"][rows["tag"] == 0])
        return own[is_shared], own["text"][~is_shared]

    own = texts.hashes.map(lambda hashes: (1 + _bucket_of(hashes, buckets), hashes))
    both = own.union(among.hashes.map(lambda hashes: (0, hashes)))
    return _by_text(both, texts.documents + among.documents).map(look_up)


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
