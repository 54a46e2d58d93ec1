"""Linear support vector machines in memory, by dual coordinate descent (Hsieh and others, 2008).

A two-class problem minimises cost · Σ max(0, 1 − y·(w·x + b))² + Σ (w_t / scale_t)² / 2, where b is the weight of
a last term that every document holds once. Its dual has a number α ≥ 0 for each document, with w = scale² · Σ α y x,
and each step makes one α the best that the others allow.

Reading a document costs more than the arithmetic, so `LANES` problems share each step. liblinear, in scikit-learn,
takes them one by one, has no scales, and cannot go on from an earlier fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from textcat_spark.core.compiled import Integer, compiled, inlined, prefetch
from textcat_spark.core.lanes import LANES, any_above, lane_table, larger, load, store

MAX_PASSES = 1000
BYTES_PER_DOCUMENT = 4 * 4 * LANES  # a descent's tables, beside the vectors
_NEAR_MARGIN = 0.1  # a document further outside every margin than this waits for the next full pass
_AHEAD = 4  # documents


@dataclass(frozen=True)
class Svm:
    weights: np.ndarray  # terms × classes
    intercepts: np.ndarray
    duals: sparse.csr_array  # documents × classes: α, which is above 0 only inside the class's margin


def fit_svm(
    vectors: sparse.csr_array,
    members: sparse.csr_array,
    cost: float,
    tolerance: float = 0.01,
    start: Svm | None = None,
) -> Svm:
    """Each class against the rest, with scales of 1. `start` is a fit to the same documents, with any terms."""
    vectors, rows, n_classes = single_precision(vectors), vectors.shape[1] + 1, members.shape[1]
    solution, duals = np.empty((rows, n_classes), np.float32), []
    for classes in in_lanes(np.arange(n_classes)):
        descent = Descent(vectors, members[:, classes].toarray(), np.ones((rows, 1)), cost)
        if start is not None:
            descent.move_to(start.duals[:, classes])
        descent.run(tolerance)
        solution[:, classes] = descent.weights
        duals.append(descent.duals)
    return Svm(solution[:-1], solution[-1], sparse.hstack(duals, format="csr"))


def in_lanes(problems: np.ndarray) -> Iterator[np.ndarray]:
    """As many at a time as one `Descent` takes."""
    return (problems[first : first + LANES] for first in range(0, len(problems), LANES))


def single_precision(vectors: sparse.csr_array) -> sparse.csr_array:
    """In the types that the loops are compiled for."""
    places = (array.astype(np.int32, copy=False) for array in (vectors.indices, vectors.indptr))
    return sparse.csr_array((vectors.data.astype(np.float32, copy=False), *places), shape=vectors.shape)


class Descent:
    """Up to `LANES` problems on the same documents. Tables of terms have a last row for the intercept."""

    def __init__(
        self,
        vectors: sparse.csr_array,
        members: np.ndarray,
        squared_scales: np.ndarray,
        cost: float,
        weights: np.ndarray | None = None,
        duals: sparse.sparray | None = None,
        offsets: np.ndarray | None = None,
    ) -> None:
        """`members` says where y is 1, and `offsets` are added to the scores: both are documents × problems.

        Each change in the `duals` is added to the `weights`, whatever those start as.
        """
        n_documents, self._width = members.shape
        self._rows = tuple(map(_read_only, (vectors.indptr, vectors.indices, vectors.data)))
        self._cost = np.float32(cost)
        self._signs = lane_table(n_documents, np.where(members, np.int8(1), np.int8(-1)))  # 0 in a spare lane
        self._offsets = lane_table(n_documents, offsets)
        self._scales = lane_table(len(squared_scales))
        self._scales[:, : self._width] = squared_scales
        self._weights = lane_table(len(squared_scales), weights)
        self._duals = lane_table(n_documents, None if duals is None else duals.toarray())

    @property
    def weights(self) -> np.ndarray:
        return self._weights[:, : self._width]

    @property
    def duals(self) -> sparse.csr_array:
        return sparse.csr_array(self._duals[:, : self._width])

    def move_to(self, duals: sparse.csr_array) -> None:
        wanted = lane_table(len(self._duals), duals.toarray())
        _add_documents(self._rows, (wanted - self._duals) * self._signs, self._scales, self._weights)
        self._duals = wanted

    def run(self, tolerance: float, max_passes: int = MAX_PASSES) -> None:
        """Until each duality gap, as a pass over all the documents finds it, is within this share of the objective."""
        random = np.random.default_rng(0)
        tables = self._signs, self._offsets, self._scales, self._weights, self._duals
        everything = near = np.arange(len(self._duals), dtype=np.int32)
        for _ in range(max_passes):
            order = random.permutation(near)
            kept, gaps, objectives = _descend(self._rows, order, *tables, self._cost)
            if (gaps > tolerance * objectives).any():
                near = order[:kept]
            elif len(near) == len(everything):
                return
            else:
                near = everything


def _read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile again for arrays that differ only in this."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@inlined
def _add_document(rows: Any, document: Integer, amounts: Any, scales: np.ndarray, weights: np.ndarray) -> None:
    starts, terms, values = rows
    for entry in range(np.uint32(starts[document]), np.uint32(starts[document + 1])):
        term = terms[entry]
        store(weights, term, load(weights, term) + load(scales, term) * amounts * values[entry])
    last = len(weights) - 1
    store(weights, last, load(weights, last) + load(scales, last) * amounts)


@compiled
def _add_documents(rows: Any, amounts: np.ndarray, scales: np.ndarray, weights: np.ndarray) -> None:
    for document in range(len(amounts)):
        _add_document(rows, document, load(amounts, document), scales, weights)


@compiled
def _descend(
    rows: Any,
    order: np.ndarray,
    signs: np.ndarray,
    offsets: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    duals: np.ndarray,
    cost: np.float32,
) -> tuple[int, np.ndarray, np.ndarray]:
    """A step for each document of `order`. Those near a margin move to its front, and their number is returned,
    with each problem's duality gap and Σ α / 2, which is the least objective where there are no offsets."""
    starts, terms, values = rows
    last, ridge, kept = len(weights) - 1, 0.5 / cost, 0
    totals = np.zeros((2, LANES), np.float32)
    for place in range(len(order)):
        document, soon = order[place], order[min(place + _AHEAD, len(order) - 1)]
        prefetch(starts, order[min(place + 2 * _AHEAD, len(order) - 1)])
        prefetch(terms, starts[soon])
        prefetch(values, starts[soon])
        prefetch(signs, soon)
        prefetch(offsets, soon)
        prefetch(duals, soon)

        entries = range(np.uint32(starts[document]), np.uint32(starts[document + 1]))
        score = load(weights, last) + load(offsets, document)
        for entry in entries:
            score = score + load(weights, terms[entry]) * values[entry]
        sign, dual = load(signs, document), load(duals, document)
        shortfall = sign * (sign - score)
        if any_above(dual, 0) or any_above(shortfall, 0):
            curvature = load(scales, last) + ridge
            for entry in entries:
                curvature = curvature + load(scales, terms[entry]) * (values[entry] * values[entry])
            better = larger(dual + (shortfall - dual * ridge) / curvature, 0)
            store(duals, document, better)
            _add_document(rows, document, (better - dual) * sign, scales, weights)

            loss = larger(shortfall, 0)
            error = loss - dual * ridge
            store(totals, 0, load(totals, 0) + error * error * cost + dual * (loss - shortfall))
            store(totals, 1, load(totals, 1) + better * 0.5)
        if any_above(dual, 0) or any_above(shortfall + sign * sign * _NEAR_MARGIN, 0):
            order[kept] = document
            kept += 1
    return kept, totals[0], totals[1]
