"""What counting says of the weights before any are fitted: a centre for each, and how far it may move.

Both come from r, a term's log-count ratio between a class and the rest, which is its weight in naive Bayes.
The constants were chosen by cross-validation on the training documents of nine corpora.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import ratio, with_values
from textcat_spark.core.examples import Examples
from textcat_spark.core.svm import in_lanes

BAYES_LEAD = 1.0  # about how far the centre alone scores a class's documents above the rest; the margins are 2 apart
INTERCEPT_SCALE = 0.05  # squared
_RATE_SMOOTHING = 0.1
_LEAST_CONCENTRATION = 0.02


class Counts(NamedTuple):
    """They add up over shards."""

    holders: sparse.csr_array  # some classes × terms: the documents with the term
    frequencies: np.ndarray  # the same over all the documents
    sums: np.ndarray  # of each term's values
    squares: np.ndarray

    @staticmethod
    def of(part: Examples, classes: range) -> "Counts":
        vectors, everyone = part.vectors, np.ones(len(part))
        present = with_values(vectors, (vectors.data > 0).astype(np.float32))
        holders = part.members[:, classes.start : classes.stop].T.tocsr() @ present
        return Counts(holders, *(everyone @ each for each in (present, vectors, with_values(vectors, vectors.data**2))))

    def add(self, other: "Counts") -> "Counts":
        return Counts(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    @staticmethod
    def stack(pieces: list["Counts"]) -> "Counts":
        """From those of consecutive classes."""
        return pieces[0]._replace(holders=sparse.vstack([piece.holders for piece in pieces], format="csr"))


class LeftOut(NamedTuple):
    """The centre, terms × classes, as it would be without one document that holds the term.

    Naive Bayes is nearly always right about the documents that it counted, so its true scores would leave
    nothing to correct. Each training document is scored as if it were new.
    """

    member: np.ndarray  # if the document is of the class
    other: np.ndarray

    def scores(self, vectors: sparse.csr_array, members: np.ndarray) -> np.ndarray:
        scores, rows = vectors @ self.other, np.flatnonzero(members.any(axis=1))
        scores[rows] = np.where(members[rows], vectors[rows] @ self.member, scores[rows])
        return scores


class Prior(NamedTuple):
    """Tables of terms × classes, with a last row for the intercepts."""

    centre: np.ndarray
    squared_scales: np.ndarray
    left_out: LeftOut


@dataclass(frozen=True)
class Statistics:
    counts: Counts  # of every class
    class_sizes: np.ndarray
    documents: int

    @property
    def frequencies(self) -> np.ndarray:
        return self.counts.frequencies

    def prior(self, classes: np.ndarray) -> Prior:
        inside = self._holders(classes)
        outside = np.maximum(self.frequencies.astype(np.float32)[:, None] - inside, 0)
        # Each term gets one more document, which the two sides share as they do all the others.
        share = np.clip(ratio(inside.sum(axis=0, dtype=float), self.frequencies.sum()), 1e-7, 1 - 1e-7)
        per_inside, per_outside = (1 / share).astype(np.float32), (1 / (1 - share)).astype(np.float32)
        for_class, against = np.log(1 + inside * per_inside), np.log(1 + outside * per_outside)
        ratios = for_class - against
        factor = self._centre_factor(classes, inside, outside, ratios)
        left_out = LeftOut(
            factor * (np.log(1 + np.maximum(inside - 1, 0) * per_inside) - against),
            factor * (for_class - np.log(1 + np.maximum(outside - 1, 0) * per_outside)),
        )
        for table in left_out:
            table[self._rarest] = 0
        scales = (1 + np.abs(ratios)) * self._concentration[:, None]
        # With scaled documents of mean square length 1, a regularisation means the same whatever the weighting.
        lengths = self._mean_squares @ scales
        scales /= np.where(lengths > 0, lengths, 1)
        return Prior(_with_intercepts(factor * ratios, 0), _with_intercepts(scales, INTERCEPT_SCALE), left_out)

    def _holders(self, classes: np.ndarray) -> np.ndarray:
        return self.counts.holders[classes].T.toarray(order="C")

    @cached_property
    def _rarest(self) -> np.ndarray:
        """The terms that would not be in the vocabulary if they had one document fewer."""
        return np.flatnonzero(self.frequencies <= self.frequencies.min(where=self.frequencies > 0, initial=np.inf))

    @cached_property
    def _mean_squares(self) -> np.ndarray:
        return (self.counts.squares / self.documents).astype(np.float32)

    def _centre_factor(self, classes: np.ndarray, inside: np.ndarray, outside: np.ndarray, r: np.ndarray) -> np.ndarray:
        values, sizes = ratio(self.counts.sums, self.frequencies).astype(np.float32), self.class_sizes[classes]
        lead = values @ (r * inside) / sizes - values @ (r * outside) / (self.documents - sizes)
        # The scores' spread keeps the centre small where the counts hardly tell the class apart.
        spread = np.sqrt(np.maximum(4 * self._mean_squares @ np.square(r), self._mean_squares.sum()))
        return ratio(BAYES_LEAD, np.maximum(lead, 0) + spread).astype(np.float32)

    @cached_property
    def _concentration(self) -> np.ndarray:
        """Near 1 for a term of one class, and small for one that all use alike: from the entropy of its rates."""
        present = np.flatnonzero(self.class_sizes)
        total, total_of_logs = np.zeros((2, len(self.frequencies)))
        for classes in in_lanes(present):
            per_document = (1 / (self.class_sizes[classes] + 1)).astype(np.float32)
            holders = self._holders(classes) + _RATE_SMOOTHING
            total += holders @ per_document
            total_of_logs += (holders * np.log(holders * per_document)) @ per_document
        entropy = (np.log(total) - total_of_logs / total) / np.log(max(len(present), 2))
        return np.sqrt(1 - entropy + _LEAST_CONCENTRATION).astype(np.float32)


def _with_intercepts(table: np.ndarray, value: float) -> np.ndarray:
    return np.vstack([table, np.full(table.shape[1], value, np.float32)])
