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
        self, cells: list[np.ndarray], sizes: np.ndarray, tokens: np.ndarray, vocabulary_size: int, multi_label: bool
    ) -> None:
        """`cells` are as in `TermCounts`. With `multi_label`, the last class of each array is all the documents."""
        self._whole, self._tokens = [each[:, -1:] for each in cells], tokens[..., -1]
        self.multi_label, self.vocabulary_size = multi_label, vocabulary_size
        self.N = float(sizes[-1] if multi_label else np.atleast_2d(sizes)[0].sum())
        self.m = sizes.shape[-1] - multi_label
        self._cells = [each[:, : self.m] for each in cells]
        self.n = _read_only(sizes[..., : self.m])  # documents in each class
        self.class_tokens = _read_only(tokens[..., : self.m])

    @cached_property
    def two_class_problems(self) -> "Contingency | None":
        """A row for each label and term, with that label against the other documents. None if all have every label."""
        labels, terms = np.flatnonzero(self.n < self.N), len(self.A)

        def sides(inside: np.ndarray, whole: np.ndarray | float) -> np.ndarray:
            inside = np.broadcast_to(inside[..., labels], (terms, len(labels)))
            return np.array([inside.ravel("F"), (whole - inside).ravel("F")]).T

        if not len(labels):
            return None
        cells, tokens = list(map(sides, self._cells, self._whole)), sides(self.class_tokens, self._tokens)
        return Contingency(cells, sides(self.n, self.N), tokens, self.vocabulary_size, multi_label=False)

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
        return self._whole[0] if self.multi_label else self.A.sum(axis=1, keepdims=True)

    @property
    def occurrences(self) -> np.ndarray:
        """The term's frequency in all the documents, as a column."""
        return self.d + self._whole[1] if self.multi_label else self.S.sum(axis=1, keepdims=True)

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
    for start in range(0, len(counts), step):
        # With each class's column in one piece, NumPy's loops run along the terms, and not along a few classes.
        cells = np.split(counts.cells[start : start + step].toarray().astype(float, order="F"), 3, axis=1)
        yield Contingency(cells, sizes, totals.class_tokens.astype(float), totals.n_terms, classes.multi_label)
