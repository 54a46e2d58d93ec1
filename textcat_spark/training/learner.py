"""From training blocks to a model: the same on Spark's partitions and inside one task."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from textcat_spark.classifiers.base import Classifier
from textcat_spark.classifiers.label_calibration import LabelCalibration
from textcat_spark.classifiers.naive_bayes import NaiveBayes
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.counts.census import Census
from textcat_spark.counts.terms import Classes, count_terms
from textcat_spark.errors import UserError
from textcat_spark.model.model import Model
from textcat_spark.selection.methods import RANKINGS, DocumentSelector, Picked
from textcat_spark.selection.roughset import Reduct, reduce_terms
from textcat_spark.selection.vocabulary import Selector, Vocabulary
from textcat_spark.settings import FitSettings, ReductionSettings, ThresholdSettings
from textcat_spark.text.block import Block
from textcat_spark.training.splits import in_sample, sample_shares

MAX_WEIGHTS = 100_000_000  # terms × classes
PLAIN_WEIGHTINGS = {"tf": "tf", "binary": "df"}  # each with the statistic of the table that is its class sums
# A ranking that needs the documents is given information gain's best terms, and a sample that fits in one task.
RANKED_TERMS, RANKED_WEIGHTS = 200_000, 20_000_000
RANKING_DOCUMENTS, RANKING_ENTRIES = 200_000, 14_000_000


@dataclass(frozen=True)
class Labelled:
    """Usable documents, such as those for training."""

    blocks: Parts[Block]
    census: Census
    multi_label: bool = field(default=False, kw_only=True)

    @property
    def classes(self) -> Classes:
        return self.census.classes(self.multi_label)


class Learner:
    """It sees training documents only, so nothing that it learns can leak. Consecutive fits share their vectors."""

    def __init__(self, blocks: Parts[Block], selector: Selector) -> None:
        self.blocks, self.selector, self.classes = blocks, selector, selector.totals.classes
        self._counts: tuple[Vocabulary, TrainingSet] | None = None
        self._weighted: dict[tuple[str | None, float], tuple[Weights, TrainingSet]] = {}

    def with_min_df(self, min_df: int) -> "Learner":
        return Learner(self.blocks, self.selector.with_min_df(min_df))

    def counts(self, vocabulary: Vocabulary) -> TrainingSet:
        terms, labels = vocabulary.terms, self.classes.labels
        if len(terms) * len(labels) > MAX_WEIGHTS:
            raise UserError(
                f"{len(terms):,} terms × {len(labels):,} classes is over the limit of {MAX_WEIGHTS:,} weights."
                f" Set --top-k to {MAX_WEIGHTS // len(labels):,} or less."
            )
        if self._counts is None or self._counts[0] is not vocabulary:
            if self._counts and isinstance(self.blocks, LocalParts) and self._counts[0].terms[: len(terms)] == terms:
                parts = self._counts[1].parts.map(lambda part: replace(part, vectors=part.vectors[:, : len(terms)]))
            else:
                parts = self.blocks.map(
                    lambda block: Examples(block.vectors(terms), block.members(labels), block.chosen_hashes)
                )
            n_entries = int(vocabulary.frequencies.sum())
            counts = TrainingSet(parts, self.classes.sizes, len(terms), n_entries, self.classes.total)
            self._counts, self._weighted = (vocabulary, counts), {}
        return self._counts[1]

    def weighted(self, vocabulary: Vocabulary, settings: FitSettings) -> tuple[Weights, TrainingSet]:
        counts, key = self.counts(vocabulary), (settings.weighting, settings.idf_offset)
        if key not in self._weighted:
            weights = Weights.fit(vocabulary.frequencies, counts.n_documents, settings)
            parts = counts.parts.map(lambda part: replace(part, vectors=weights(part.vectors)))
            self._weighted = {key: (weights, replace(counts, parts=parts))}
        return self._weighted[key]

    def choose(self, method: str, top_k: int | None, min_score: float | None = None) -> Vocabulary:
        """By any method. A ranking puts its terms in the same order whatever the size."""
        if method not in RANKINGS:
            return self.selector.choose(method, top_k, min_score)
        assert top_k is not None
        size = min(RANKED_TERMS, RANKED_WEIGHTS // len(self.classes))
        best = self.selector.choose("ig", max(size, top_k))
        if not len(ranked := best.head(size)):
            return ranked
        share = min(1, RANKING_DOCUMENTS / self.classes.documents, RANKING_ENTRIES / ranked.frequencies.sum())
        ranking, rest = self.consult(RANKINGS[method], ranked, share), np.arange(len(ranked), len(best))
        scores = np.append(ranking.scores, best.scores[rest] / (1 + best.scores[rest]))
        vocabulary = replace(best.take(np.append(ranking.terms, rest)), scores=scores)
        return (vocabulary.in_turns() if self.selector.thresholds.round_robin else vocabulary).head(top_k)

    def reduce(self, vocabulary: Vocabulary, settings: ReductionSettings) -> tuple[Vocabulary, Reduct]:
        reduct = self.consult(partial(reduce_terms, settings=settings), vocabulary)
        return vocabulary.take(np.sort(np.asarray(reduct.terms, int))), reduct

    def consult[P: Picked](self, selector: DocumentSelector[P], vocabulary: Vocabulary, share: float = 1) -> P:
        """What a selector that needs the documents makes of these terms, in about `share` of the documents."""
        counts = self.counts(vocabulary)
        if share == 1:
            return selector(counts)
        whole = counts.class_sizes
        parts = counts.parts.map(lambda part: part.take(in_sample(part.hashes, part.members, whole, share, 0)))
        sizes = np.ceil(sample_shares(whole, share) * whole).astype(int)
        kept = sizes.sum() / whole.sum()
        total = counts.total and math.ceil(kept * counts.total)
        return selector(TrainingSet(parts, sizes, counts.n_terms, int(kept * counts.n_entries), total))

    def fit(self, vocabulary: Vocabulary, kind: type[Classifier], settings: FitSettings) -> Model:
        return self.fit_to(*self.weighted(vocabulary, settings), vocabulary, kind, settings)

    def fit_to(
        self, weights: Weights, data: TrainingSet, vocabulary: Vocabulary, kind: type[Classifier], settings: FitSettings
    ) -> Model:
        """To what `weighted` gave, or a part of it. The model is not calibrated."""
        if data.n_terms:
            classifier = kind.fit(data, settings)
        else:  # every document will get the prior's answer
            classifier = NaiveBayes(np.zeros((0, data.n_classes)), np.zeros(data.n_classes))
        model = Model(self.classes, vocabulary.terms, weights, classifier)
        return replace(model, calibration=LabelCalibration.unfitted(data.n_classes)) if data.multi_label else model


def count_for_learning(documents: Labelled, thresholds: ThresholdSettings, caches: ExitStack) -> Learner:
    classes = documents.classes
    table = caches.enter_context(count_terms(documents.blocks, classes, documents.census.block_terms).cached())
    return Learner(documents.blocks, Selector(table, classes, thresholds))


def fit_settings(classifier: type[Classifier], given: FitSettings, **tried: object) -> FitSettings:
    """A value for all that the classifier reads: the user's, else the one tried, else its first choice."""
    values = {name: choices[0] for name, choices in classifier.choices.items()} | tried
    values |= {name: value for name in classifier.choices if (value := getattr(given, name)) is not None}
    if values.get("nb_type") == "bernoulli":
        values["weighting"] = "binary"
    return FitSettings.parse(values | {"idf_offset": given.idf_offset})
