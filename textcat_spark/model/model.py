"""A trained model, and how it scores blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from textcat_spark.classifiers.base import Classifier, ShardedClassifier
from textcat_spark.classifiers.calibration import Calibration
from textcat_spark.classifiers.label_calibration import LabelCalibration
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.arrays import largest
from textcat_spark.core.labels import membership
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.counts.terms import Classes
from textcat_spark.model.thresholds import Thresholds
from textcat_spark.text.block import Block, vectors_of_texts
from textcat_spark.text.recipe import Recipe

Query = tuple[pa.Table, sparse.csr_array]

_SCORES_AT_ONCE = 2_000_000  # documents × classes
_NO_COLUMNS = pa.table({})


@dataclass(frozen=True)
class Model:
    classes: Classes
    terms: pa.StringArray
    weights: Weights
    classifier: Classifier
    calibration: Calibration | LabelCalibration = field(default_factory=Calibration)
    thresholds: Thresholds | None = None

    @cached_property
    def lowest_accepted(self) -> np.ndarray:
        assert self.thresholds
        return np.array([self.thresholds.lowest.get(label, np.inf) for label in self.classes.as_dict()])

    def in_memory(self) -> "Model":
        """A copy that `score` can use without Spark, even if its classifier keeps its training documents."""
        if not isinstance(self.classifier, ShardedClassifier):
            return self
        return replace(self, classifier=replace(self.classifier, shards=LocalParts(self.classifier.shards.collect())))

    def score(self, block: Block) -> Iterator["Scored"]:
        for documents, vectors in self.queries(block):
            yield Scored(self, documents, vectors, self.classifier.scores(vectors))

    def score_texts(self, texts: pa.StringArray, recipe: Recipe) -> Iterator["Scored"]:
        """For bare strings, of which the results' `documents` say nothing."""
        for counts in vectors_of_texts(texts, recipe, self.terms):
            for _, vectors in self._weighted_pieces(counts):
                yield Scored(self, _NO_COLUMNS, vectors, self.classifier.scores(vectors))

    def score_all(self, blocks: Parts[Block]) -> Parts["Scored"]:
        classifier = self.classifier
        if not isinstance(classifier, ShardedClassifier):
            return blocks.flat_map(self.score)
        light = replace(self, classifier=replace(classifier, shards=LocalParts([])))
        queries = blocks.flat_map(light.queries).map(lambda query: (query, query[1]))
        return classifier.score_parts(queries).map(lambda done: Scored(light, *done[0], done[1]))

    def queries(self, block: Block) -> Iterator[Query]:
        if not len(block):
            return
        documents = block.documents.take(block.chosen)
        for rows, vectors in self._weighted_pieces(block.vectors(self.terms)):
            yield documents[rows], vectors

    def _weighted_pieces(self, counts: sparse.csr_array) -> Iterator[tuple[slice, sparse.csr_array]]:
        size, step = counts.shape[0], max(1, _SCORES_AT_ONCE // len(self.classes))
        for rows in (slice(start, start + step) for start in range(0, size, step)):
            yield rows, self.weights(counts if size <= step else counts[rows])


@dataclass(frozen=True)
class Scored:
    """A model's view of some documents. One without a selected term gets the largest class, if it must have one."""

    model: Model
    documents: pa.Table
    vectors: sparse.csr_array
    scores: np.ndarray

    @cached_property
    def known_terms(self) -> np.ndarray:
        return self.vectors.indptr[1:] - self.vectors.indptr[:-1]

    @cached_property
    def probabilities(self) -> np.ndarray:
        probabilities = self.model.calibration(self.scores)
        if not (classes := self.model.classes).multi_label:  # there, to have no term is evidence against every label
            probabilities[self.known_terms == 0] = classes.sizes / classes.documents
        return probabilities

    @cached_property
    def _given(self) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(calibration := self.model.calibration, LabelCalibration):
            return calibration.choose(self.probabilities)
        best = np.where(self.known_terms > 0, self.scores.argmax(axis=1), self.model.classes.sizes.argmax())
        return np.arange(len(best)), best

    @property
    def rows(self) -> np.ndarray:
        """The document of each prediction. With several labels a document has any number, the most probable first."""
        return self._given[0]

    @property
    def winners(self) -> np.ndarray:
        """The class of each prediction."""
        return self._given[1]

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities[self._given]

    @cached_property
    def accepted(self) -> np.ndarray:
        """An answer without a term is no judgement of the document, so it never is."""
        return (self.confidence >= self.model.lowest_accepted[self.winners]) & (self.known_terms[self.rows] > 0)

    @cached_property
    def labels(self) -> pa.StringArray:
        return self.documents["label"].combine_chunks().cast(pa.string())

    @cached_property
    def truth(self) -> np.ndarray:
        """Documents × classes. A document may also have labels that the model lacks."""
        return membership(self.labels, self.model.classes.labels).toarray()

    @property
    def right(self) -> np.ndarray:
        """Of each prediction."""
        return self.truth[self._given]

    def ranking(self, n: int) -> np.ndarray:
        """Each document's n best classes."""
        if self.model.classes.multi_label:
            return largest(self.probabilities, n)
        return largest(np.where(self.known_terms[:, None] > 0, self.scores, self.model.classes.sizes), n)

    def take(self, rows: np.ndarray) -> "Scored":
        return Scored(self.model, self.documents.take(rows), self.vectors[rows], self.scores[rows])
