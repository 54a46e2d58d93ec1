"""From training blocks to a model: the same on Spark's partitions and inside one task."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from textcat_spark.classifiers.base import Classifier
from textcat_spark.classifiers.naive_bayes import NaiveBayes, equivalent_rows
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.arrays import one_hot, positions
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import Parts
from textcat_spark.counts.census import Census
from textcat_spark.counts.terms import Classes, TermCounts, count_terms
from textcat_spark.engine.mllib import WeightedRows, fit_naive_bayes
from textcat_spark.errors import UserError
from textcat_spark.model.model import Model
from textcat_spark.selection.roughset import Reduct, reduce_terms
from textcat_spark.selection.vocabulary import Selector, Vocabulary
from textcat_spark.settings import FitSettings, ReductionSettings, ThresholdSettings
from textcat_spark.text.block import Block

MAX_WEIGHTS = 100_000_000  # terms × classes
PLAIN_WEIGHTINGS = {"tf": "tf", "binary": "df"}  # each with the statistic of the table that is its class sums

Fit = Callable[[type[Classifier], TrainingSet, FitSettings], Classifier]


@dataclass(frozen=True)
class Labelled:
    """Usable documents, such as those for training."""

    blocks: Parts[Block]
    census: Census


class Learner:
    """It sees training documents only, so nothing that it learns can leak. Consecutive fits share their vectors."""

    def __init__(self, blocks: Parts[Block], selector: Selector) -> None:
        self.blocks, self.selector, self.classes = blocks, selector, selector.totals.classes
        self._counts: tuple[Vocabulary, TrainingSet] | None = None
        self._weighted: dict[tuple[str | None, float], tuple[Weights, TrainingSet]] = {}

    def counts(self, vocabulary: Vocabulary) -> TrainingSet:
        terms, labels = vocabulary.terms, self.classes.labels
        if len(terms) * len(labels) > MAX_WEIGHTS:
            raise UserError(
                f"{len(terms):,} terms × {len(labels):,} classes is over the limit of {MAX_WEIGHTS:,} weights."
                f" Set --top-k to {MAX_WEIGHTS // len(labels):,} or less."
            )
        if self._counts is None or self._counts[0] is not vocabulary:
            parts = self.blocks.map(
                lambda block: Examples(block.vectors(terms), block.class_numbers(labels), block.chosen_hashes)
            )
            counts = TrainingSet(parts, self.classes.sizes, len(terms), int(vocabulary.frequencies.sum()))
            self._counts, self._weighted = (vocabulary, counts), {}
        return self._counts[1]

    def weighted(self, vocabulary: Vocabulary, settings: FitSettings) -> tuple[Weights, TrainingSet]:
        counts, key = self.counts(vocabulary), (settings.weighting, settings.idf_offset)
        if key not in self._weighted:
            weights = Weights.fit(vocabulary.frequencies, counts.n_documents, settings)
            parts = counts.parts.map(lambda part: replace(part, vectors=weights(part.vectors)))
            self._weighted = {key: (weights, replace(counts, parts=parts))}
        return self._weighted[key]

    def reduce(self, vocabulary: Vocabulary, settings: ReductionSettings) -> tuple[Vocabulary, Reduct]:
        reduct = reduce_terms(self.counts(vocabulary), settings)
        return vocabulary.take(np.sort(np.asarray(reduct.terms, int))), reduct

    def fit(
        self, vocabulary: Vocabulary, kind: type[Classifier], settings: FitSettings, how: Fit | None = None
    ) -> Model:
        weights, data = self.weighted(vocabulary, settings)
        if how and kind is NaiveBayes and settings.weighting in PLAIN_WEIGHTINGS:  # saves a pass over the documents
            data = replace(data, parts=self._class_sums(vocabulary.terms, PLAIN_WEIGHTINGS[settings.weighting]))
        if data.n_terms:
            classifier = how(kind, data, settings) if how else kind.fit(data, settings)
        else:  # every document will get the prior's answer
            classifier = NaiveBayes(np.zeros((0, data.n_classes)), np.zeros(data.n_classes))
        return Model(self.classes, vocabulary.terms, weights, classifier)

    def _class_sums(self, terms: pa.StringArray, statistic: str) -> Parts[Examples]:
        """A row for each class, which is all that naive Bayes needs of its documents."""
        classes = np.arange(len(self.classes))

        def sums(shard: TermCounts) -> Examples:
            places = positions(shard.terms, terms)
            held = np.flatnonzero(places >= 0)
            vectors = shard.take(held).statistic(statistic).T @ one_hot(places[held], len(terms))
            return Examples(vectors.tocsr(), classes, classes)

        return self.selector.table.map(sums)


def count_for_learning(documents: Labelled, thresholds: ThresholdSettings, caches: ExitStack) -> Learner:
    classes = Classes.of(documents.census.class_sizes)
    table = caches.enter_context(count_terms(documents.blocks, classes, documents.census.block_terms).cached())
    return Learner(documents.blocks, Selector(table, classes, thresholds))


def fit_classifier(kind: type[Classifier], data: TrainingSet, settings: FitSettings, save_at: str | None) -> Classifier:
    """The fit of a model that is kept: by MLlib where the classifier is its own. `save_at` is a URI for its copy."""
    if kind is not NaiveBayes:
        return kind.fit(data, settings)
    assert settings.nb_type and settings.smoothing
    sums, sizes = data.class_sums, data.class_sizes.tolist()

    def rows() -> WeightedRows:
        for label, size in enumerate(sizes):
            yield from ((label, *row) for row in equivalent_rows(sums[:, label], size, settings.nb_type))

    return NaiveBayes.from_mllib(*fit_naive_bayes(rows, settings.nb_type, settings.smoothing, save_at), settings)


def fit_settings(classifier: type[Classifier], given: FitSettings, **tried: object) -> FitSettings:
    """A value for all that the classifier reads: the user's, else the one tried, else its first choice."""
    values = {name: choices[0] for name, choices in classifier.choices.items()} | tried
    values |= {name: value for name in classifier.choices if (value := getattr(given, name)) is not None}
    if values.get("nb_type") == "bernoulli":
        values["weighting"] = "binary"
    return FitSettings.parse(values | {"idf_offset": given.idf_offset})
