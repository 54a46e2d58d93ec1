"""What a score is computed from: a slice of the term × class table as dense floats."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textcat_spark.core.parts import Parts
from textcat_spark.counts.terms import Classes, TermCounts

# Slices of this many cells stay in the processor's cache, whatever the number of classes.
_CELLS_PER_SLICE = 1 << 16


@dataclass(frozen=True)
class Totals:
    """The margins of the whole table."""

    classes: Classes
    class_tokens: np.ndarray
    n_terms: int

    @staticmethod
    def of(table: Parts[TermCounts], classes: Classes) -> "Totals":
        margins = table.map(lambda shard: np.append(shard.class_tokens, len(shard)))
        sums = margins.fold(np.zeros(len(classes) + 1, np.int64), np.add)
        return Totals(classes, sums[:-1], int(sums[-1]))


def _read_only(values: np.ndarray) -> np.ndarray:
    values.flags.writeable = False
    return values


def _shared(compute: Callable[["Contingency"], np.ndarray]) -> cached_property[np.ndarray]:
    """Computed once for all the scores, so none of them may change it."""
    return cached_property(lambda table: _read_only(compute(table)))


class Contingency:
    """Arrays broadcast to terms × classes. Floats, because products of counts overflow integers."""

    def __init__(self, counts: TermCounts, totals: Totals) -> None:
        self._counts = counts
        self.n = _read_only(totals.classes.sizes.astype(float))  # documents in each class
        self.N = float(self.n.sum())
        self.m = len(self.n)
        self.class_tokens = _read_only(totals.class_tokens.astype(float))
        self.vocabulary_size = totals.n_terms

    @cached_property
    def _cells(self) -> list[np.ndarray]:
        # With each class's column in one piece, NumPy's loops run along the terms, and not along a few classes.
        return np.split(self._counts.cells.toarray().astype(float, order="F"), 3, axis=1)

    @_shared
    def A(self) -> np.ndarray:
        """Documents of the class that hold the term."""
        return self._cells[0]

    @_shared
    def B(self) -> np.ndarray:
        """Documents of other classes that hold the term."""
        return self.d - self.A

    @_shared
    def C(self) -> np.ndarray:
        """Documents of the class without the term."""
        return self.n - self.A

    @_shared
    def D(self) -> np.ndarray:
        """Documents of other classes without the term."""
        return self.N - self.n - self.B

    @_shared
    def S(self) -> np.ndarray:
        """The sum of the term's frequency over the class's documents."""
        return self.A + self._cells[1]

    @_shared
    def Q(self) -> np.ndarray:
        """The sum of its squares."""
        return self.A + self._cells[2]

    @_shared
    def d(self) -> np.ndarray:
        """Documents that hold the term, as a column."""
        return self.A.sum(axis=1, keepdims=True)

    @property
    def p_class(self) -> np.ndarray:
        return self.n / self.N

    @property
    def p_term(self) -> np.ndarray:
        """A column."""
        return self.d / self.N

    @_shared
    def p_class_given_term(self) -> np.ndarray:
        return self.A / self.d

    @_shared
    def p_term_given_class(self) -> np.ndarray:
        return self.A / self.n


def slices(counts: TermCounts, totals: Totals) -> Iterator[Contingency]:
    step = max(1, _CELLS_PER_SLICE // counts.n_classes)
    for start in range(0, len(counts), step):
        yield Contingency(TermCounts(counts.terms[start : start + step], counts.cells[start : start + step]), totals)
