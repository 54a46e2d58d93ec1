"""Exact cosine k nearest neighbours. The training set stays in shards, which a query meets one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from textcat_spark.classifiers.base import ShardedClassifier, linear_support
from textcat_spark.core.arrays import row_numbers, unit_rows
from textcat_spark.core.batching import batched
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import Parts
from textcat_spark.settings import FitSettings

_SHARD_DOCUMENTS = 1 << 15  # one query's similarities to a shard stay in the processor's cache
_QUERIES_WORTH_A_PASS = 1000  # searching for so many costs about as much as reading the training set
_BATCH_ENTRIES = 1 << 20
_CANDIDATE = np.dtype([("distance", float), ("hash", np.uint64), ("label", np.int32)])  # in order of precedence


@dataclass(frozen=True)
class NearestNeighbours(ShardedClassifier):
    neighbours: np.ndarray  # K
    prior: np.ndarray
    centroids: np.ndarray  # terms × classes; for explanations only

    choices = {"weighting": ("tfidf",), "neighbours": (15, 5, 40)}  # noqa: RUF012
    sizes = (20_000, 5_000, 1_000)

    @classmethod
    def fit(cls, data: TrainingSet, settings: FitSettings) -> Self:
        unit = replace(data, parts=data.parts.map(lambda part: replace(part, vectors=unit_rows(part.vectors))))
        centroids = np.divide(unit.class_sums, data.class_sizes, dtype=np.float32)
        prior = data.class_sizes / data.n_documents
        return cls(unit.parts.map_partitions(_sharded), np.array(settings.neighbours), prior, centroids)

    def score_parts[T](self, queries: Parts[tuple[T, sparse.csr_array]]) -> Parts[tuple[T, np.ndarray]]:
        k, prior = int(self.neighbours), self.prior
        batches = queries.pooled(lambda query: query[1].shape[0], _QUERIES_WORTH_A_PASS).map_partitions(_in_batches)
        nearest = batches.against(
            self.shards,
            lambda batch, shard: nearest_in(shard, batch.vectors, k),
            lambda first, second: _closest(np.hstack([first, second]), k),
        )
        return nearest.flat_map(lambda found: ((key, _vote(found[1][rows], prior)) for key, rows in found[0].owners))

    def support(self, vectors: sparse.csr_array, winners: np.ndarray, rivals: np.ndarray) -> sparse.csr_array:
        return linear_support(self.centroids, vectors, winners, rivals)


class _Batch(NamedTuple):
    """Queries that share one pass over the training set."""

    vectors: sparse.csr_array
    owners: list[tuple[Any, slice]]


def _in_batches[T](queries: Iterator[tuple[T, sparse.csr_array]]) -> Iterator[_Batch]:
    for batch in batched(queries, lambda query: query[1].nnz + query[1].shape[0], _BATCH_ENTRIES):
        keys, pieces = zip(*batch, strict=True)
        bounds = np.cumsum([0, *(piece.shape[0] for piece in pieces)])
        vectors = unit_rows(sparse.vstack(pieces, format="csr"))
        yield _Batch(vectors, list(zip(keys, map(slice, bounds, bounds[1:]), strict=True)))


def _sharded(parts: Iterator[Examples]) -> Iterator[Examples]:
    step = _SHARD_DOCUMENTS
    pieces = (part.take(np.arange(i, min(i + step, len(part)))) for part in parts for i in range(0, len(part), step))
    return map(Examples.stack, batched(pieces, len, step))


def nearest_in(shard: Examples, queries: sparse.csr_array, k: int) -> np.ndarray:
    """Queries × k candidates, nearest first. Empty places have distance 0, so they cast no vote."""
    by_term = _for_the_library(shard.vectors.T)
    nearest = np.zeros((queries.shape[0], k), _CANDIDATE)
    unsettled, width = np.arange(queries.shape[0]), k + 8
    # The library drops ties arbitrarily, so a query whose tie for last place may be cut short asks for more.
    while len(unsettled):
        top = sp_matmul_topn(_for_the_library(queries[unsettled]), by_term, top_n=width, threshold=0.0, sort=True)
        rows = row_numbers(top.indptr)
        found = np.zeros((len(unsettled), width), _CANDIDATE)
        places = rows, np.arange(top.nnz) - top.indptr[rows]
        found["distance"][places] = -top.data
        found["hash"][places] = shard.hashes[top.indices]
        found["label"][places] = shard.labels[top.indices]
        nearest[unsettled] = _closest(found, k)
        distances = found["distance"]
        unsettled = unsettled[(distances[:, -1] < 0) & (distances[:, -1] == distances[:, k - 1])]
        width *= 4
    return nearest


def _for_the_library(matrix: sparse.sparray) -> sparse.csr_matrix:
    """It takes only the older matrix type, and is bound by memory traffic, which single precision lowers."""
    return sparse.csr_matrix(matrix, dtype=np.float32)


def _closest(candidates: np.ndarray, k: int) -> np.ndarray:
    order = np.lexsort([candidates[name] for name in ("label", "hash", "distance")], axis=1)
    return np.take_along_axis(candidates, order[:, :k], axis=1)


def _vote(nearest: np.ndarray, prior: np.ndarray) -> np.ndarray:
    votes = np.tile(1e-12 * prior, (len(nearest), 1))  # settles a draw, and a query without neighbours
    np.add.at(votes, (np.arange(len(nearest))[:, None], nearest["label"]), -nearest["distance"])
    return np.log(votes / votes.sum(axis=1, keepdims=True) + 0.01)
