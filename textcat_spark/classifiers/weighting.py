"""From term counts to the weights that classifiers see."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import unit_rows, with_values
from textcat_spark.settings import FitSettings


@dataclass(frozen=True)
class Weights:
    scheme: str
    idf: np.ndarray

    @staticmethod
    def fit(frequencies: np.ndarray, documents: int, settings: FitSettings) -> "Weights":
        assert settings.weighting
        if settings.weighting == "tfidf":
            idf = 1 + np.log((1 + documents) / (1 + frequencies))
        elif settings.weighting == "tfidf_classic":
            # A listed word that no training document holds has no weight.
            idf = np.log(documents / np.maximum(frequencies, 1) + settings.idf_offset) * (frequencies > 0)
        else:
            idf = np.ones(len(frequencies))
        return Weights(settings.weighting, idf)

    def __call__(self, counts: sparse.csr_array) -> sparse.csr_array:
        if self.scheme == "binary":
            return with_values(counts, np.ones(counts.nnz))
        tf = counts.data.astype(float)
        if self.scheme == "tf":
            return with_values(counts, tf)
        if self.scheme == "tfidf":
            tf = 1 + np.log(tf)
        return unit_rows(with_values(counts, tf * self.idf.take(counts.indices)))
