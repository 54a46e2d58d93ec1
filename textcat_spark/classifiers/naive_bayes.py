"""MLlib's naive Bayes, from class sums alone.

MLlib fits the model that a run saves (`training.mllib_fit`), on the few rows of `equivalent_rows`. Tuning and
`compare` fit inside tasks, where MLlib cannot run, with its closed form; a test holds the two equal.

Reweighting gives more say to the documents that the model gets wrong, as Su and others' discriminative frequency
estimate does. A pass only adds to their weights, so it adds to the class sums, and no weight is ever stored.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textcat_spark.classifiers.base import Classifier, linear_scores, linear_support
from textcat_spark.classifiers.label_bayes import label_weights
from textcat_spark.core.compiled import compiled
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.settings import FitSettings

STEP = 2.0  # the weight that a pass adds to a document that is surely wrong
SHARPNESS = 3.0  # the log-odds that a document with the mean lead has for its own class
_BERNOULLI_UNITS = 1 << 32  # of a class's weight, where the sums are not whole numbers


class ClassSums(NamedTuple):
    """All that naive Bayes needs of its documents, each of which counts by its weight."""

    terms: np.ndarray  # terms × classes
    documents: np.ndarray

    def add(self, other: "ClassSums") -> "ClassSums":
        return ClassSums(self.terms + other.terms, self.documents + other.documents)

    def parameters(self, settings: FitSettings) -> tuple[np.ndarray, np.ndarray]:
        """MLlib's pi, and its theta as terms × classes."""
        sizes, smoothing, is_complement = self.documents, settings.smoothing, settings.nb_type == "complement"
        assert smoothing is not None
        pi = np.log(sizes + smoothing) - np.log(sizes.sum() + smoothing * len(sizes))
        # In place from here on, as a model may take much of the memory.
        theta = _row_sums(self.terms)[:, None] - self.terms if is_complement else self.terms.astype(float)
        theta += smoothing
        theta /= sizes + 2 * smoothing if settings.nb_type == "bernoulli" else np.ones(len(theta)) @ theta
        np.log(theta, out=theta)
        return pi, np.negative(theta, out=theta) if is_complement else theta


@dataclass(frozen=True)
class NaiveBayes(Classifier):
    weights: np.ndarray  # terms × classes
    bias: np.ndarray

    choices = {  # noqa: RUF012
        "weighting": ("tfidf", "tf", "binary", "tfidf_classic"),
        "nb_type": ("multinomial", "complement", "bernoulli"),
        "smoothing": (0.1, 0.003, 0.01, 0.03, 0.3, 1.0, 3.0),
        "reweight": (0, 4, 1, 2, 8, 16),
    }
    multi_label_choices = {  # noqa: RUF012
        "weighting": ("tfidf", "binary"),
        "nb_type": ("multinomial",),
        "smoothing": (0.1, 0.01, 0.03, 0.3, 1.0),
        "reweight": (0,),
    }
    sizes = (200_000, 50_000, 20_000, 5_000, 2_000, 500, 100)
    methods = ("chi", "ig", "cdw", "mi", "rfe")

    @classmethod
    def fit(cls, data: TrainingSet, settings: FitSettings) -> Self:
        if data.multi_label:
            assert settings.smoothing
            return cls(*label_weights(data, settings.smoothing, settings.nb_type == "bernoulli"))
        return cls.from_sums(class_sums(data, settings), settings)

    @classmethod
    def from_sums(cls, sums: ClassSums, settings: FitSettings) -> Self:
        return cls.from_mllib(*sums.parameters(settings), settings)

    @classmethod
    def from_mllib(cls, pi: np.ndarray, theta: np.ndarray, settings: FitSettings) -> Self:
        """Every type scores a document by one product and one sum."""
        if settings.nb_type == "complement":
            return cls(theta, np.zeros(theta.shape[1]))
        if settings.nb_type == "bernoulli":
            absent = np.log1p(-np.exp(theta))
            return cls(theta - absent, pi + absent.sum(axis=0))
        return cls(theta, pi)

    def scores(self, vectors: sparse.csr_array) -> np.ndarray:
        return linear_scores(self.weights, self.bias, vectors)

    def support(self, vectors: sparse.csr_array, winners: np.ndarray, rivals: np.ndarray) -> sparse.csr_array:
        return linear_support(self.weights, vectors, winners, rivals)


def class_sums(data: TrainingSet, settings: FitSettings) -> ClassSums:
    """After the passes of reweighting that the settings ask for."""
    if not settings.reweight:
        return ClassSums(data.class_sums, data.class_sizes)
    return data.iterate(partial(_reweighted, settings=settings))


def _reweighted(data: TrainingSet, settings: FitSettings) -> ClassSums:
    plain = sums = ClassSums(data.class_sums, data.class_sizes)
    for _ in range(settings.reweight or 0):
        model = NaiveBayes.from_sums(sums, settings)
        added = data.parts.map(partial(_doubted, model=model, scale=_common_scale(model, plain))).reduce(ClassSums.add)
        sums = sums.add(added)
        for array in sums:  # the mean weight stays 1, so the smoothing keeps its meaning
            array *= data.n_documents / (data.n_documents + added.documents.sum())
    return sums


def _common_scale(model: NaiveBayes, plain: ClassSums) -> float:
    """Scores run from tenths to thousands with the settings, and one step has to suit them all."""
    documents, rivals = plain.documents.sum(), max(len(model.bias) - 1, 1)
    own = np.vdot(plain.terms, model.weights) + plain.documents @ model.bias
    others = _row_sums(plain.terms) @ _row_sums(model.weights) + documents * model.bias.sum() - own
    lead = (own - others / rivals) / documents  # the mean lead of a document's own class over the mean of the others
    return float((SHARPNESS + np.log(rivals)) / lead) if lead > 1e-9 else 0.0


def _row_sums(table: np.ndarray) -> np.ndarray:
    return table @ np.ones(table.shape[1])  # several times as fast as `sum` over a few columns


def _doubted(part: Examples, model: NaiveBayes, scale: float) -> ClassSums:
    """What a pass adds to the sums."""
    added, vectors = ClassSums(np.zeros(model.weights.shape), np.zeros(len(model.bias))), part.vectors
    starts, terms, labels = (_as(np.int32, array) for array in (vectors.indptr, vectors.indices, part.labels))
    values, weights, bias = (_as(float, array) for array in (vectors.data, model.weights, model.bias))
    _add_doubted(starts, terms, labels, values, weights, bias, scale, added.terms, added.documents)
    return added


def _as(kind: type, array: np.ndarray) -> np.ndarray:
    """In the one form that the loop is compiled for."""
    return np.require(array, kind, ["C", "W"])


@compiled
def _add_doubted(
    starts: np.ndarray,
    terms: np.ndarray,
    labels: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    scale: float,
    term_sums: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Add each document, times `STEP` and the probability of the classes that are not its own."""
    scores = bias.copy()
    for document in range(len(labels)):
        label, entries = labels[document], range(np.uint32(starts[document]), np.uint32(starts[document + 1]))
        for other in range(len(bias)):
            scores[other] = bias[other]
        for entry in entries:
            term, value = np.uint32(terms[entry]), values[entry]
            for other in range(len(bias)):
                scores[other] += value * weights[term, other]
        odds = 0.0  # where this overflows, the probability is rightly 0
        for score in scores:
            odds += np.exp(scale * (score - scores[label]))
        weight = STEP * (1 - 1 / odds)
        sizes[label] += weight
        for entry in entries:
            term_sums[np.uint32(terms[entry]), label] += weight * values[entry]


def equivalent_rows(sums: np.ndarray, size: float, nb_type: str | None) -> Iterator[tuple[np.ndarray, float]]:
    """Weighted rows that give MLlib the same sums and total weight, `size`, as a class's documents."""
    if nb_type != "bernoulli":
        yield sums / size, size
        return
    # Bernoulli rows must be 0 or 1. Halving the weight each time spells any count in log₂(units) rows.
    unit = 1.0 if size % 1 == 0 and not (sums % 1).any() else size / _BERNOULLI_UNITS
    left, units = np.rint(sums / unit), round(size / unit)
    while units:
        weight = (units + 1) // 2
        row = left >= weight
        yield row.astype(float), weight * unit
        left, units = left - weight * row, units - weight
