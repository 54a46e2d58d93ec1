"""A linear support vector machine for each class against the rest, which starts from naive Bayes and corrects it.

`prior.py` says what each class's weights are held near, and how firmly. `solving.py` finds the weights.
MLlib's optimisers take no penalty for each term and class, and cannot run where tuning fits its models.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from textcat_spark.classifiers.base import Classifier, linear_scores, linear_support
from textcat_spark.classifiers.label_bayes import label_weights
from textcat_spark.classifiers.linear.solving import solve
from textcat_spark.core.examples import TrainingSet
from textcat_spark.settings import FitSettings

# With several labels. They were chosen by cross-validation on the training documents of two corpora.
_WIDER = 2.0  # a label's few documents must clear a wider margin than the many others
_BAYES_SMOOTHING = 0.05
_ALL_OF_BAYES = 3.0  # the regularisation from which naive Bayes is added whole


@dataclass(frozen=True)
class Linear(Classifier):
    choices = {"weighting": ("tfidf",), "regularisation": (1.0, 0.3, 3.0)}  # noqa: RUF012
    multi_label_choices = {"regularisation": (3.0, 0.3, 1.0, 10.0)}  # noqa: RUF012
    sizes = (500_000, 100_000, 20_000)

    weights: np.ndarray  # terms × classes, in single precision to halve a model of many classes
    intercepts: np.ndarray

    @classmethod
    def fit(cls, data: TrainingSet, settings: FitSettings) -> Self:
        assert settings.regularisation is not None
        if data.multi_label:
            return cls._for_each_label(data, settings.regularisation)
        solution = np.zeros((data.n_terms + 1, data.n_classes), np.float32)
        present = np.flatnonzero(data.class_sizes)
        if len(present) > 1:
            for classes, weights in solve(data, present if len(present) > 2 else present[1:], settings.regularisation):
                solution[:, classes] = weights
        if len(present) == 2:
            solution[:, present[0]] = -solution[:, present[1]]
        # A class without documents scores below the mean of the others, so it never wins.
        absent = data.class_sizes == 0
        solution[:, absent] = solution.sum(axis=1, keepdims=True) / max(len(present), 1)
        solution[-1, absent] -= 2
        return cls(solution[:-1], solution[-1].astype(float))

    @classmethod
    def _for_each_label(cls, data: TrainingSet, regularisation: float) -> Self:
        """Naive Bayes is added: it is the steadier where labels are noisy, as a high regularisation says they are."""
        weights, intercepts = label_weights(data, _BAYES_SMOOTHING)
        say = min(1.0, regularisation / _ALL_OF_BAYES)
        is_open = (data.class_sizes > 0) & (data.class_sizes < data.n_documents)
        weights *= say
        intercepts = np.where(is_open, say * intercepts - _WIDER / 2, np.sign(intercepts) * (2 + _WIDER / 2))
        for classes, own in solve(data, np.flatnonzero(is_open), regularisation, _WIDER):
            weights[:, classes] += own[:-1]
            intercepts[classes] += own[-1]
        return cls(weights, intercepts)

    def scores(self, vectors: sparse.csr_array) -> np.ndarray:
        return linear_scores(self.weights, self.intercepts, vectors)

    def support(self, vectors: sparse.csr_array, winners: np.ndarray, rivals: np.ndarray) -> sparse.csr_array:
        return linear_support(self.weights, vectors, winners, rivals)
