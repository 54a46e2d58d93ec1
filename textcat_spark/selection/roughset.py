"""Rough-set reduction: Johnson's algorithm by partition refinement.

The terms taken so far divide the documents into groups. Only pairs inside a group are still to be told apart,
and their number follows from the group's class counts. So no pair is ever listed, a step is one pass over the
documents, and the driver sees one number for each term.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import one_hot, row_numbers
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import TASK_BYTES, Parts
from textcat_spark.selection.groups import Coding, KeyedRows
from textcat_spark.settings import ReductionSettings

# The search for the core makes a row of every entry, so it takes the terms in batches of about this many.
CORE_ENTRIES = 4_000_000


@dataclass(frozen=True)
class Reduct:
    terms: np.ndarray  # column numbers, in the order taken
    pairs: np.ndarray  # the pairs of documents that each was the first to tell apart
    core: np.ndarray  # the columns that no reduct can lack, ascending
    discernible: int  # the pairs of different classes that all the terms together tell apart


def reduce_terms(data: TrainingSet, settings: ReductionSettings) -> Reduct:
    """Reduce vectors of raw counts whose columns are in rank order. Ties go to the earlier column."""
    return data.iterate(lambda counts: _reduce(counts, settings))


def _reduce(counts: TrainingSet, settings: ReductionSettings) -> Reduct:
    coding = Coding(counts.n_terms, settings.reduce_bins)
    table = replace(counts, parts=counts.parts.map(coding.encode))
    every_term = np.arange(table.n_terms)
    all_pairs = (table.n_documents**2 - sum(int(size) ** 2 for size in table.class_sizes)) // 2
    discernible = all_pairs - sum(_groups(table, coding, every_term).map(_conflicts).collect())
    wanted = math.ceil(Fraction(str(settings.reduce_share)) * discernible)  # in floats, 0.55 × 100 > 55
    terms, pairs = np.array(_johnson(table, coding, [], wanted), np.int64).reshape(-1, 2).T
    # Any set of terms that tells every pair apart includes the core.
    candidates = terms if pairs.sum() == discernible else every_term
    return Reduct(terms, pairs, _core(table, coding, candidates), discernible)


def _groups(table: TrainingSet, coding: Coding, terms: np.ndarray) -> Parts[KeyedRows]:
    """The summed rows of the groups that `terms` make."""
    rows = table.parts.map(lambda part: coding.rows(part, terms))
    return rows.reduce_by_key(attrgetter("keys"), KeyedRows.add, table.n_bytes)


def _conflicts(rows: KeyedRows) -> int:
    """Pairs of documents in the same group and of different classes: Σ (size² − Σ_c size_c²) / 2."""
    return int(np.square(rows.group_adder() @ rows.sizes).sum() - np.square(rows.sizes).sum()) // 2


def _conflicts_by_column(counts: sparse.csr_array, group_adder: sparse.csr_array) -> np.ndarray:
    """The same, among the documents counted in each column."""

    def squares(matrix: sparse.csr_array) -> np.ndarray:
        total = np.zeros(matrix.shape[1], np.int64)
        np.add.at(total, matrix.indices, np.square(matrix.data))
        return total

    return (squares(group_adder @ counts) - squares(counts)) // 2


class Survey(NamedTuple):
    """What one pass learns. A group is open while it holds more than one class."""

    gains: np.ndarray  # the conflicts that each term would resolve
    open_classes: np.ndarray  # documents of each class in open groups
    open_entries: int
    largest_group: int  # its documents and entries together

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            self.gains + other.gains,
            self.open_classes + other.open_classes,
            self.open_entries + other.open_entries,
            max(self.largest_group, other.largest_group),
        )


def _survey(rows: KeyedRows, coding: Coding, n_classes: int) -> Survey:
    adder = rows.group_adder()
    rivals = np.repeat(adder @ rows.sizes, np.diff(adder.indptr)) - rows.sizes
    same_value = coding.by_term(_conflicts_by_column(rows.counts, adder))
    both_hold = same_value if coding.bins == 1 else _conflicts_by_column(coding.presence(rows.counts), adder)
    # Summing the rivals of a term's holders counts a pair of two holders twice. It should count once if
    # their values differ, and otherwise not at all.
    gains = coding.by_term(rivals @ rows.counts) - both_hold - same_value
    entries, is_open = rows.counts @ np.ones(rows.counts.shape[1], np.int64), rivals > 0
    open_classes = np.bincount(rows.labels, rows.sizes * is_open, n_classes).astype(np.int64)
    largest_group = (adder @ (entries + rows.sizes)).max(initial=0)
    return Survey(gains, open_classes, int(entries[is_open].sum()), int(largest_group))


def _johnson(table: TrainingSet, coding: Coding, taken: list[int], wanted: int) -> list[tuple[int, int]]:
    """The terms that follow `taken`, each with its pairs, until `wanted` more pairs are told apart."""
    steps: list[tuple[int, int]] = []
    n_classes = table.n_classes
    while wanted > 0:
        terms = np.array(taken, np.int64)
        surveys = _groups(table, coding, terms).map(lambda rows: _survey(rows, coding, n_classes))
        survey = surveys.reduce(Survey.merge)
        best = int(survey.gains.argmax())
        steps.append((best, int(survey.gains[best])))
        taken, wanted = [*taken, best], wanted - steps[-1][1]
        # Most documents are settled after a few terms. Without them the rest soon fits in one task.
        rest = replace(table, class_sizes=survey.open_classes, n_entries=survey.open_entries)
        worth_moving = rest.n_bytes < 0.7 * table.n_bytes and 20 * survey.largest_group < TASK_BYTES
        if wanted > 0 and worth_moving:
            rest = replace(rest, parts=_without_settled(table, coding, terms))
            return steps + rest.iterate(partial(_johnson, coding=coding, taken=taken, wanted=wanted))
    return steps


def _without_settled(table: TrainingSet, coding: Coding, terms: np.ndarray) -> Parts[Examples]:
    n_classes = table.n_classes

    def still_open(documents: KeyedRows) -> Examples:
        _, groups = np.unique(documents.keys, return_inverse=True)
        lowest, highest = _ranges(groups, documents.labels, len(groups))
        kept = documents.take(np.flatnonzero((lowest < highest)[groups]))
        return Examples(kept.counts, one_hot(kept.labels, n_classes, bool), kept.keys.view(np.uint64))

    rows = table.parts.map(lambda part: coding.rows(part, terms))
    return rows.reduce_by_key(attrgetter("keys"), KeyedRows.stack, table.n_bytes).map(still_open)


def _core(table: TrainingSet, coding: Coding, candidates: np.ndarray) -> np.ndarray:
    """The candidates that are the only difference between two documents of different classes."""

    def among(terms: np.ndarray) -> list[np.ndarray]:
        variants = table.parts.map(lambda part: _variants(part, coding, terms))
        together = variants.reduce_by_key(attrgetter("keys"), KeyedRows.stack, 3 * table.n_bytes // n_batches)
        return together.map(lambda rows: _sole_differences(rows, coding.bins)).collect()

    n_batches = 1 + table.n_entries // (CORE_ENTRIES * table.parts.partitions)
    return np.unique(
        np.concatenate([found for batch in np.array_split(candidates, n_batches) for found in among(batch)])
    )


def _variants(part: Examples, coding: Coding, terms: np.ndarray) -> KeyedRows:
    """Each document's key with an empty row, then its key without each of `terms` with that one entry."""
    keys = coding.rows(part, np.arange(coding.n_terms)).keys
    wanted = np.repeat(np.isin(np.arange(coding.n_terms), terms), coding.bins)
    entries = np.flatnonzero(wanted[part.vectors.indices])
    owners = row_numbers(part.vectors.indptr)[entries]
    columns = part.vectors.indices[entries]
    bounds = np.concatenate([np.zeros(len(part), np.int64), np.arange(len(entries) + 1)])
    ones = np.ones(len(part) + len(entries), np.int8)
    return KeyedRows(
        np.concatenate([keys, keys[owners] - coding.addends.ravel()[columns]]),
        np.concatenate([part.labels, part.labels[owners]]),
        ones,
        sparse.csr_array((ones[len(part) :], columns, bounds), shape=(len(ones), coding.addends.size)),
    )


def _sole_differences(variants: KeyedRows, bins: int) -> np.ndarray:
    """Documents that agree on all but one term meet under one key: empty rows are those that lack it."""
    _, groups, sizes = np.unique(variants.keys, return_inverse=True, return_counts=True)
    shared = sizes[groups] > 1
    variants, groups = variants.take(np.flatnonzero(shared)), groups[shared]
    holds = np.diff(variants.counts.indptr) > 0
    lowest_without, highest_without = _ranges(groups[~holds], variants.labels[~holds], len(sizes))

    n_terms = variants.counts.shape[1] // bins
    terms, values = np.divmod(variants.counts.indices, bins)
    cases, case_of = np.unique(groups[holds] * n_terms + terms, return_inverse=True)
    case_groups, case_terms = np.divmod(cases, n_terms)
    lowest, highest = _ranges(case_of, variants.labels[holds], len(cases))
    # Where both the values and the classes vary, some pair differs in both.
    values_vary = np.less(*_ranges(case_of, values, len(cases))) | (highest_without[case_groups] >= 0)
    classes_vary = np.minimum(lowest, lowest_without[case_groups]) < np.maximum(highest, highest_without[case_groups])
    return np.unique(case_terms[values_vary & classes_vary])


def _ranges(groups: np.ndarray, values: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's lowest and highest value. An empty group's highest is −1."""
    lowest, highest = np.full(n_groups, np.iinfo(np.int64).max), np.full(n_groups, -1)
    np.minimum.at(lowest, groups, values.astype(np.int64))
    np.maximum.at(highest, groups, values.astype(np.int64))
    return lowest, highest
