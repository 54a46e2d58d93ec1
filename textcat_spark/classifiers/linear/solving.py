"""Find each class's weights, as a correction to its prior's centre.

While the documents fit in one task, tasks share out the classes. Past that, the documents are dealt at random into
shards, and a few rounds of ADMM bring the shards' solutions together. In a round each shard fits its own documents
while held near the common weights, and goes on from its duals of the round before. The driver sees weights only.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textcat_spark.classifiers.linear.prior import Counts, LeftOut, Statistics
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.lanes import LANES
from textcat_spark.core.parts import Parts
from textcat_spark.core.svm import BYTES_PER_DOCUMENT, Descent, in_lanes, single_precision

TOLERANCE = 0.02  # in one task: the duality gap, as a share of the objective
ROUND_TOLERANCE = 0.01  # over shards: the square of a round's change, as a share of that of the corrections
MAX_ROUNDS = 20
PASSES_IN_A_ROUND = 2
BATCH_WEIGHTS = 4_000_000  # the classes that share a round, by the size of what each shard gets and sends
BATCH_CLASSES = 8 * LANES  # and by what it keeps for each document

Solved = tuple[np.ndarray, np.ndarray]  # classes, and their weights with the intercepts as a last row


def solve(data: TrainingSet, classes: np.ndarray, regularisation: float, wider: float = 0) -> Iterable[Solved]:
    """A class's own documents have a margin that is `wider` than the others' 1."""
    parts = data.parts.map(lambda part: replace(part, vectors=single_precision(part.vectors)))
    data = replace(data, parts=parts)
    n_shards = data.tasks_to_hold(8 * data.n_entries + BYTES_PER_DOCUMENT * data.n_documents)
    if n_shards == 1:
        return _in_whole_copies(data, classes, 1 / regularisation, wider)
    return _in_shards(data, n_shards, classes, 1 / regularisation, wider)


def _in_whole_copies(data: TrainingSet, classes: np.ndarray, cost: float, wider: float) -> list[Solved]:
    sizes, groups, tolerance = data.class_sizes, list(in_lanes(classes)), TOLERANCE
    n_documents = data.n_documents
    copies = min(data.parts.width, max(1, len(groups) // 2))  # a copy costs about as much as solving a group

    def task(copy: int, parts: Iterator[Examples]) -> list[Solved]:
        documents = Examples.stack(list(parts))
        statistics = Statistics(Counts.of(documents, range(len(sizes))), sizes, n_documents)
        return [(group, _alone(documents, statistics, group, cost, wider, tolerance)) for group in groups[copy::copies]]

    dealt = data.parts.flat_map(lambda part: ((copy, part) for copy in range(copies)))
    return dealt.shuffle(copies, task).flat_map(iter).collect()


def _alone(
    documents: Examples, statistics: Statistics, classes: np.ndarray, cost: float, wider: float, tolerance: float
) -> np.ndarray:
    prior, members = statistics.prior(classes), documents.have(classes)
    offsets = prior.left_out.scores(documents.vectors, members) - np.float32(wider) * members
    descent = Descent(documents.vectors, members, prior.squared_scales, cost, offsets=offsets)
    descent.run(tolerance)
    return prior.centre + descent.weights


def _in_shards(data: TrainingSet, n_shards: int, classes: np.ndarray, cost: float, wider: float) -> Iterator[Solved]:
    size = min(BATCH_CLASSES, LANES * max(1, BATCH_WEIGHTS // (LANES * (data.n_terms + 1))))
    with data.shards(n_shards).cached() as shards:
        spans = [range(first, min(first + size, data.n_classes)) for first in range(0, data.n_classes, size)]
        counts = [shards.map(partial(Counts.of, classes=span)).reduce(Counts.add) for span in spans]
        statistics = Statistics(Counts.stack(counts), data.class_sizes, data.n_documents)
        for first in range(0, len(classes), size):
            batch = classes[first : first + size]
            yield batch, _by_consensus(shards, n_shards, statistics, batch, cost, wider)


class _Progress(NamedTuple):
    """What a shard has after a round."""

    offsets: np.ndarray  # documents × classes: the centre's scores
    duals: sparse.csc_array
    change: np.ndarray  # how far it moved the weights that it was given


class _Round(NamedTuple):
    classes: np.ndarray
    cost: float
    squared_scales: np.ndarray
    start: np.ndarray

    def first(self, left_out: LeftOut, wider: float, shard: Examples) -> _Progress:
        members = shard.have(self.classes)
        offsets = left_out.scores(shard.vectors, members) - np.float32(wider) * members
        return self.next((shard, _Progress(offsets, sparse.csc_array(offsets.shape, dtype=np.float32), self.start)))

    def next(self, state: tuple[Examples, _Progress]) -> _Progress:
        shard, (offsets, earlier, _) = state
        duals, change = [], np.empty_like(self.start)
        for first in range(0, len(self.classes), LANES):
            group = np.s_[:, first : first + LANES]
            members, start = shard.have(self.classes[group[1]]), self.start[group]
            scales = self.squared_scales[group]
            descent = Descent(shard.vectors, members, scales, self.cost, start, earlier[group], offsets[group])
            descent.run(TOLERANCE, PASSES_IN_A_ROUND)
            change[group] = descent.weights - start
            duals.append(descent.duals.tocsc())
        return _Progress(offsets, sparse.hstack(duals, format="csc"), change)


def _by_consensus(
    shards: Parts[Examples], n_shards: int, statistics: Statistics, classes: np.ndarray, cost: float, wider: float
) -> np.ndarray:
    """Consensus ADMM with a penalty for each weight, arranged so that a shard's duals are all that it must keep."""
    centre, scales, left_out = statistics.prior(classes)
    # A shard speaks for all the shards that may hold a term, so a rare term need not wait for the others.
    sharers = np.clip(np.append(statistics.frequencies, n_shards), 1, n_shards).astype(np.float32)[:, None]
    with ExitStack() as caches:
        alone = _Round(classes, cost, scales * sharers, np.zeros_like(scales))
        progress = caches.enter_context(shards.map(partial(alone.first, left_out, wider)).cached())
        change, inside = progress.map(lambda own: (own.change, np.diff(own.duals.indptr))).reduce(_add_pairs)
        # The best penalty lies midway, by ratio, between the curvatures of the prior and of the whole objective.
        squares = np.append(statistics.counts.squares / statistics.documents, 1)
        penalties = np.sqrt(1 + 8 * cost * np.outer(squares, inside) * scales).astype(np.float32)
        start = common = of_duals = change / sharers
        for _ in range(MAX_ROUNDS - 1):
            together = _Round(classes, cost, scales * sharers / penalties, start)
            progress = caches.enter_context(shards.zip(progress).map(together.next).cached())
            of_duals = of_duals + progress.map(lambda own: own.change).reduce(np.add) * penalties / sharers
            step = (of_duals - common) / (1 + penalties)
            common, start = common + step, common + 2 * step
            if np.sum(np.square(step) / scales) <= ROUND_TOLERANCE * np.sum(np.square(common) / scales):
                break
    return centre + common


def _add_pairs(one: tuple, other: tuple) -> tuple:
    return one[0] + other[0], one[1] + other[1]
