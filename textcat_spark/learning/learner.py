"""The steps from training blocks to weighted vectors: the same on Spark's partitions and inside one task."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from textcat_spark.classifiers.base import Classifier
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import Parts
from textcat_spark.counts.census import Census
from textcat_spark.counts.terms import Classes, count_terms
from textcat_spark.errors import UserError
from textcat_spark.selection.roughset import Reduct, reduce_terms
from textcat_spark.selection.vocabulary import Selector, Vocabulary
from textcat_spark.settings import FitSettings, ReductionSettings, ThresholdSettings
from textcat_spark.text.block import Block

MAX_WEIGHTS = 100_000_000  # terms × classes


class Learner:
    """It sees training documents only, so nothing that it learns can leak."""

    def __init__(self, blocks: Parts[Block], census: Census, thresholds: ThresholdSettings, keep: ExitStack) -> None:
        self.blocks = blocks
        self.classes = Classes.of(census.class_sizes)
        table = keep.enter_context(count_terms(blocks, self.classes, census.block_terms).cached())
        self.selector = Selector(table, self.classes, thresholds)

    def counts(self, vocabulary: Vocabulary) -> TrainingSet:
        terms, labels = vocabulary.terms, self.classes.labels
        if len(terms) * len(labels) > MAX_WEIGHTS:
            raise UserError(
                f"{len(terms):,} terms × {len(labels):,} classes is over the limit of {MAX_WEIGHTS:,} weights."
                f" Set --top-k to {MAX_WEIGHTS // len(labels):,} or less."
            )
        parts = self.blocks.map(
            lambda block: Examples(block.vectors(terms), block.class_numbers(labels), block.chosen_hashes)
        )
        return TrainingSet(parts, self.classes.sizes, len(terms), int(vocabulary.frequencies.sum()))

    def reduce(self, vocabulary: Vocabulary, settings: ReductionSettings) -> tuple[Vocabulary, Reduct]:
        reduct = reduce_terms(self.counts(vocabulary), settings)
        return vocabulary.take(np.sort(np.asarray(reduct.terms, int))), reduct


def weigh(counts: TrainingSet, vocabulary: Vocabulary, settings: FitSettings) -> tuple[Weights, TrainingSet]:
    weights = Weights.fit(vocabulary.frequencies, counts.n_documents, settings)
    parts = counts.parts.map(lambda part: replace(part, vectors=weights(part.vectors)))
    return weights, replace(counts, parts=parts)


def fit_settings(classifier: type[Classifier], given: FitSettings, **tried: object) -> FitSettings:
    """A value for all that the classifier reads: the user's, else the one tried, else its first choice."""
    values = {name: choices[0] for name, choices in classifier.choices.items()} | tried
    values |= {name: value for name in classifier.choices if (value := getattr(given, name)) is not None}
    if values.get("nb_type") == "bernoulli":
        values["weighting"] = "binary"
    return FitSettings.parse(values | {"idf_offset": given.idf_offset})
