"""Rank the table's terms and keep the best. Each shard picks its own, so only those reach the driver."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.arrays import places_in_group, positions
from textcat_spark.core.parts import Parts
from textcat_spark.counts.terms import Classes, TermCounts
from textcat_spark.errors import UserError
from textcat_spark.selection.contingency import Totals, slices
from textcat_spark.selection.scores import SCORES, Score, apply, signed_chi
from textcat_spark.settings import ThresholdSettings
from textcat_spark.text.ngrams import CHARACTER_MARK

MAX_TERMS = 5_000_000
_FRAGMENT = rf"^{CHARACTER_MARK}\p{{Han}}{{1,2}}$"


@dataclass(frozen=True)
class Vocabulary:
    """Terms, best first. A term's place here is its column in every vector."""

    terms: pa.StringArray
    scores: np.ndarray  # NaN for the words of a list
    frequencies: np.ndarray  # training documents that hold the term
    classes: np.ndarray  # the class that it points to, or -1 if no training document holds it

    def __len__(self) -> int:
        return len(self.terms)

    def take(self, places: np.ndarray) -> "Vocabulary":
        return Vocabulary(self.terms.take(places), self.scores[places], self.frequencies[places], self.classes[places])

    def head(self, size: int) -> "Vocabulary":
        return self.take(np.arange(min(size, len(self))))

    def in_turns(self) -> "Vocabulary":
        """Round robin: each class's best remaining term, again and again."""
        return self.take(np.argsort(places_in_group(self.classes), kind="stable"))

    def keywords(self, per_class: int) -> "Vocabulary":
        """Each class's best whole words and phrases. Character n-grams help a model, but tell a reader little."""
        is_fragment = pc.match_substring_regex(self.terms, _FRAGMENT).to_numpy(zero_copy_only=False)
        whole = np.flatnonzero(~is_fragment & (self.classes >= 0))
        return self.take(whole[places_in_group(self.classes[whole]) < per_class])

    def rows(self, classes: Classes) -> pa.Table:
        return pa.table(
            {
                "rank": pa.array(np.arange(1, len(self) + 1), pa.int32()),
                "term": self.terms,
                "score": pa.array(self.scores, mask=np.isnan(self.scores)),
                "label": classes.labels.take(pa.array(self.classes, mask=self.classes < 0)),
            }
        )


_NO_TERMS = Vocabulary(pa.array([], pa.string()), np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64))


class Selector:
    """Chooses from one table, whose shards should be cached."""

    def __init__(self, table: Parts[TermCounts], classes: Classes, thresholds: ThresholdSettings) -> None:
        self.table, self.totals, self.thresholds = table, Totals.of(table, classes), thresholds
        self.candidates = self._within_thresholds()

    def with_min_df(self, min_df: int) -> "Selector":
        other = copy.copy(self)
        other.thresholds = self.thresholds.model_copy(update={"min_df": min_df})
        other.candidates = other._within_thresholds()
        return other

    def _within_thresholds(self) -> Parts[TermCounts]:
        thresholds, documents = self.thresholds, self.totals.classes.documents

        def within(shard: TermCounts) -> TermCounts:
            frequency = shard.document_frequency
            wanted = (frequency >= thresholds.min_df) & (frequency / documents <= thresholds.max_df)
            return shard.take(np.flatnonzero(wanted))

        return self.table.map(within)

    def choose(self, method: str, top_k: int | None, min_score: float | None = None) -> Vocabulary:
        # Tasks get the function and not its name, so that users' own scores reach the executors.
        score, totals, round_robin = {method: SCORES[method]}, self.totals, self.thresholds.round_robin
        size = min(top_k or MAX_TERMS + 1, MAX_TERMS + 1)

        def best_of(shard: TermCounts) -> Vocabulary:
            scores = _score_columns(shard, totals, score)[method]
            floor = -np.inf if min_score is None else min_score
            if size < len(shard) and not round_robin:
                floor = max(floor, np.partition(scores, -size)[-size])
            rows = np.flatnonzero(scores >= floor)
            return _best([_described(shard.take(rows), totals, scores[rows])], size, round_robin)

        vocabulary = _best_of_all(self.candidates.map(best_of), size, round_robin)
        if len(vocabulary) > MAX_TERMS:
            raise UserError(f"More than {MAX_TERMS:,} terms were selected. Lower --top-k or raise --min-score.")
        return vocabulary

    def keep_most_frequent(self, size: int) -> None:
        def best_of(shard: TermCounts) -> Vocabulary:
            frequency = shard.document_frequency
            return _best([Vocabulary(shard.terms, frequency, frequency, frequency)], size, round_robin=False)

        frequent = _best_of_all(self.candidates.map(best_of), size, round_robin=False).terms
        self.candidates = self.candidates.map(lambda shard: _among(shard, frequent))

    def look_up(self, terms: pa.StringArray, scores: np.ndarray) -> Vocabulary:
        """A vocabulary of the given terms, in their order, with what the table says of them."""
        totals = self.totals
        shards = self.table.map(lambda shard: _among(shard, terms))
        found = _joined(shards.map(lambda shard: _described(shard, totals, np.zeros(len(shard)))).collect())
        places = positions(terms, found.terms)  # -1 picks the value appended for terms that were not found
        return Vocabulary(terms, scores, np.append(found.frequencies, 0)[places], np.append(found.classes, -1)[places])

    def all_scores(self) -> Parts[pa.Table]:
        """Every candidate's score by every method."""
        scores, totals = dict(SCORES), self.totals
        return self.candidates.map(
            lambda shard: pa.table({"term": shard.terms} | _score_columns(shard, totals, scores))
        )


def _among(shard: TermCounts, terms: pa.StringArray) -> TermCounts:
    return shard.take(np.flatnonzero(positions(shard.terms, terms) >= 0))


def _score_columns(counts: TermCounts, totals: Totals, scores: Mapping[str, Score]) -> dict[str, np.ndarray]:
    distinct, places = counts.distinct()
    pieces = [apply(scores, table) for table in slices(distinct, totals)]
    return {name: np.concatenate([np.empty(0), *(piece[name] for piece in pieces)])[places] for name in scores}


def _described(counts: TermCounts, totals: Totals, scores: np.ndarray) -> Vocabulary:
    distinct, places = counts.distinct()
    pointed_to = np.concatenate(
        [np.empty(0, int), *(signed_chi(table).argmax(axis=1) for table in slices(distinct, totals))]
    )
    return Vocabulary(counts.terms, scores, counts.document_frequency, pointed_to[places])


def _joined(pieces: Sequence[Vocabulary]) -> Vocabulary:
    pieces = [_NO_TERMS, *pieces]
    arrays = (np.concatenate([getattr(each, name) for each in pieces]) for name in ("scores", "frequencies", "classes"))
    return Vocabulary(pa.concat_arrays([piece.terms for piece in pieces]), *arrays)


def _best_of_all(bests: Parts[Vocabulary], size: int, round_robin: bool) -> Vocabulary:
    def merge(*both: Vocabulary) -> Vocabulary:
        return _best(both, size, round_robin) if all(both) else max(both, key=len)

    return bests.fold(_NO_TERMS, merge)


def _best(pieces: Sequence[Vocabulary], size: int, round_robin: bool) -> Vocabulary:
    terms = _joined(pieces)
    keys = pa.table({"score": terms.scores, "d": terms.frequencies, "term": terms.terms})
    order = pc.sort_indices(keys, [("score", "descending"), ("d", "descending"), ("term", "ascending")]).to_numpy()
    return terms.take(order).in_turns().head(size) if round_robin else terms.take(order[:size])
