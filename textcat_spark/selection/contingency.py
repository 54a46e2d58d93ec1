"""What a score is computed from: a slice of the term × class table as dense floats."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from textcat_spark.core.parts import Parts
from textcat_spark.counts.cells import dense_third
from textcat_spark.counts.terms import Classes, TermCounts

# Slices of this many cells stay in the processor's cache, whatever the number of classes.
_CELLS_PER_SLICE = 1 << 16

Cells = Callable[[int], np.ndarray]  # terms × classes, for each third of `TermCounts.cells`; few scores need all


@dataclass(frozen=True)
class Totals:
    """The margins of the whole table."""

    classes: Classes
    class_tokens: np.ndarray  # for each column of the table
    n_terms: int

    @staticmethod
    def of(table: Parts[TermCounts], classes: Classes) -> "Totals":
        margins = table.map(lambda shard: np.append(shard.class_tokens, len(shard)))
        sums = margins.fold(np.zeros(len(classes.columns) + 1, np.int64), np.add)
        return Totals(classes, sums[:-1], int(sums[-1]))


def _read_only(values: np.ndarray) -> np.ndarray:
    values.flags.writeable = False
    return values


def _shared(compute: Callable[["Contingency"], np.ndarray]) -> cached_property[np.ndarray]:
    """Computed once for all the scores, so none of them may change it."""
    return cached_property(lambda table: _read_only(compute(table)))


class Contingency:
    """Arrays broadcast to terms × classes. Floats, because products of counts overflow integers."""

    def __init__(
        self, cells: Cells, sizes: np.ndarray, tokens: np.ndarray, vocabulary_size: int, multi_label: bool
    ) -> None:
        """With `multi_label`, the last class of each array is all the documents."""
        self._cells, self._tokens = cache(cells), tokens[..., -1]
        self.multi_label, self.vocabulary_size = multi_label, vocabulary_size
        self.N = float(sizes[-1] if multi_label else np.atleast_2d(sizes)[0].sum())
        self.m = sizes.shape[-1] - multi_label
        self.n = _read_only(sizes[..., : self.m])  # documents in each class
        self.class_tokens = _read_only(tokens[..., : self.m])

    @cached_property
    def two_class_problems(self) -> tuple["Contingency | None", np.ndarray]:
        """Rows of a term and one label against the other documents, and each row's term. None if there are none.

        Most labels never occur with a term. Of those, the largest is the one that its absence says most about.
        """
        cells, can_differ = self._cells, self.n < self.N
        paired = (self.A > 0) & can_differ
        paired[np.arange(len(paired)), np.where(paired, 0, self.n * can_differ).argmax(axis=1)] = True
        terms, labels = np.nonzero(paired & can_differ)

        def sides(inside: np.ndarray, whole: np.ndarray | float) -> np.ndarray:
            return np.array([inside, whole - inside]).T

        def both(statistic: int) -> np.ndarray:
            return sides(cells(statistic)[terms, labels], cells(statistic)[terms, -1])

        sizes, tokens = sides(self.n[labels], self.N), sides(self.class_tokens[labels], self._tokens)
        return Contingency(both, sizes, tokens, self.vocabulary_size, False) if len(terms) else None, terms

    @_shared
    def A(self) -> np.ndarray:
        """Documents of the class that hold the term."""
        return self._cells(0)[:, : self.m]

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
        return self.A + self._cells(1)[:, : self.m]

    @_shared
    def Q(self) -> np.ndarray:
        """The sum of its squares."""
        return self.A + self._cells(2)[:, : self.m]

    @_shared
    def d(self) -> np.ndarray:
        """Documents that hold the term, as a column."""
        return self._cells(0)[:, -1:] if self.multi_label else self.A.sum(axis=1, keepdims=True)

    @property
    def occurrences(self) -> np.ndarray:
        """The term's frequency in all the documents, as a column."""
        return self.d + self._cells(1)[:, -1:] if self.multi_label else self.S.sum(axis=1, keepdims=True)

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
    classes, step = totals.classes, max(1, _CELLS_PER_SLICE // counts.n_classes)
    sizes = np.append(classes.sizes, [classes.documents] * classes.multi_label).astype(float)
    tokens = totals.class_tokens.astype(float)
    for start in range(0, len(counts), step):
        cells = partial(dense_third, counts.cells, start, start + step)
        yield Contingency(cells, sizes, tokens, totals.n_terms, classes.multi_label)
