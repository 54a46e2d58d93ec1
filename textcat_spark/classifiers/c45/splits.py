"""How C4.5 chooses a node's split, from counts of its documents by term, class and value.

Only values above zero are counted: the documents that lack a term are the rest of the node. So the work is
proportional to the counts that exist, however many terms and classes there are.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textcat_spark.classifiers.c45.tree import Condition, Value
from textcat_spark.core.arrays import run_bounds
from textcat_spark.core.examples import Examples

MIN_LEAF = 2
SAME_VALUE = 1e-5  # no threshold falls between values as close as this
NO_GAIN = 1e-6
AVERAGE_SLACK = 1e-3  # a gain this little under the average still counts as average

# The bits of a positive 32-bit float, read as an integer, sort as the float does.
VALUE_BITS = 31
VALUE_MASK = (1 << VALUE_BITS) - 1
# Information is summed in whole units of 2⁻²⁴ bits. Sums are then exact, and the same in any order.
UNITS = 1 << 24


def entry_keys(part: Examples, n_classes: int) -> np.ndarray:
    """For each stored value, one integer that sorts by term, then class, then falling value."""
    vectors = part.vectors
    cells = vectors.indices.astype(np.int64) * n_classes + np.repeat(part.labels, np.diff(vectors.indptr))
    return cells << VALUE_BITS | VALUE_MASK - vectors.data.astype(Value, copy=False).view(np.int32)


@dataclass(frozen=True)
class Histogram:
    keys: np.ndarray  # distinct entry keys, ascending
    counts: np.ndarray  # the documents with each

    @staticmethod
    def of(keys: np.ndarray) -> "Histogram":
        return Histogram(*np.unique(keys, return_counts=True))

    @staticmethod
    def total(pieces: list["Histogram"]) -> "Histogram":
        keys, places = np.unique(np.concatenate([piece.keys for piece in pieces]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([piece.counts for piece in pieces]))
        return Histogram(keys, counts.astype(np.int64))

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.counts.nbytes

    def terms(self, n_classes: int) -> np.ndarray:
        return (self.keys >> VALUE_BITS) // n_classes

    def take(self, kept: np.ndarray) -> "Histogram":
        return Histogram(self.keys[kept], self.counts[kept])

    def without(self, subset: "Histogram") -> "Histogram":
        counts = self.counts.copy()
        counts[np.searchsorted(self.keys, subset.keys)] -= subset.counts
        return Histogram(self.keys, counts).take(counts > 0)


class Candidates(NamedTuple):
    """The best threshold of each term that gains anything."""

    terms: np.ndarray
    thresholds: np.ndarray
    gains: np.ndarray
    ratios: np.ndarray


def can_split(class_sizes: np.ndarray) -> bool:
    return bool(class_sizes.sum() >= 2 * MIN_LEAF and np.count_nonzero(class_sizes) > 1)


def candidates(histogram: Histogram, class_sizes: np.ndarray) -> Candidates:
    """Try every threshold of the terms in `histogram`, which must hold all the counts of those terms."""
    n = int(class_sizes.sum())
    terms, values, n_high, class_information = _cuts(histogram, class_sizes)
    below = np.where(_ends(terms), 0, np.roll(values, -1))
    min_side = min(max(0.1 * n / len(class_sizes), MIN_LEAF), 25) - 1e-9
    allowed = np.flatnonzero((n_high >= min_side) & (n - n_high >= min_side) & (values - below > SAME_VALUE))
    terms, n_high = terms[allowed], n_high[allowed]
    split_information = _n_log_n(np.array(n)) - _n_log_n(n_high) - _n_log_n(n - n_high)
    gains = split_information + class_information[allowed]

    # Values fall within a term, so the last of its equal gains has the lowest threshold.
    starts, tried = _runs(terms)
    tops = np.flatnonzero(gains == np.repeat(np.maximum.reduceat(gains, starts), tried))
    best = tops[_ends(terms[tops])]
    # Choosing among many thresholds flatters a term, so it pays for the choice.
    bits = gains[best] / UNITS - np.log2(tried)
    useful = bits / n > NO_GAIN
    best, bits = best[useful], bits[useful]
    midpoints = (values[allowed[best]].astype(float) + below[allowed[best]]) / 2
    return Candidates(terms[best], midpoints, bits / n, bits * UNITS / split_information[best])


def choose(pieces: list[Candidates]) -> Condition | None:
    """The highest gain ratio among the terms with at least the average gain; ties go to the earlier term."""
    if not any(len(piece.terms) for piece in pieces):
        return None
    terms, thresholds, gains, ratios = (np.concatenate(column) for column in zip(*pieces, strict=True))
    ratios = np.where(gains >= gains.mean() - AVERAGE_SLACK, ratios, -1)
    tied = np.flatnonzero(ratios >= ratios.max() - NO_GAIN)
    best = tied[terms[tied].argmin()]
    return Condition(int(terms[best]), float(thresholds[best]))


def _cuts(histogram: Histogram, class_sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """For a cut just under each value of each term: the term, the value, the documents above the cut, and
    Σ_c [f(high_c) + f(low_c) − f(size_c)], where f(n) = n log₂ n."""
    keys, counts = histogram.keys, histogram.counts
    cells = keys >> VALUE_BITS
    terms = cells // len(class_sizes)
    labels = cells - terms * len(class_sizes)
    # Lowering a cut past a count moves documents of one class, so it changes one class's share of the sum.
    starts, lengths = _runs(cells)
    high = _running_sums(counts, starts, lengths)
    shares = _n_log_n(high) + _n_log_n(class_sizes[labels] - high) - _n_log_n(class_sizes)[labels]
    changes = shares.copy()
    changes[1:] -= shares[:-1]
    changes[starts] = shares[starts]

    cuts = terms << VALUE_BITS | keys & VALUE_MASK
    order = np.argsort(cuts, kind="stable")
    cuts = cuts[order]
    whole = np.flatnonzero(_ends(cuts))
    starts, lengths = _runs(terms)
    return (
        terms[whole],
        (VALUE_MASK - (cuts[whole] & VALUE_MASK)).astype(np.int32).view(Value),
        _running_sums(counts[order], starts, lengths)[whole],
        _running_sums(changes[order], starts, lengths)[whole],
    )


def _n_log_n(n: np.ndarray) -> np.ndarray:
    return (np.log2(np.maximum(n, 1)) * n * UNITS).astype(np.int64)


def _ends(values: np.ndarray) -> np.ndarray:
    """Marks the last of each run of equal values."""
    ends = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=ends[:-1])
    return ends


def _runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the length of each run of equal values."""
    bounds = run_bounds(values)
    return bounds[:-1], bounds[1:] - bounds[:-1]


def _running_sums(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Cumulative sums that start again with each run."""
    sums = values.cumsum()
    return sums - (sums[starts] - values[starts]).repeat(lengths)
