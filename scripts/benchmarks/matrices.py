"""Matrices of term counts, for benchmarks of single algorithms."""

import re

import numpy as np
import pyarrow as pa
import rjieba
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2

from textcat_spark.core.arrays import one_hot
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import LocalParts
from textcat_spark.settings import TextSettings
from textcat_spark.storage.decoding import read_text
from textcat_spark.text.block import Block
from textcat_spark.text.recipe import Recipe

SELECTION_SAMPLE = 20_000


def segmented(labels: list[str], texts: list[str], **settings: object) -> Block:
    """The product's own terms, so that a peer can be given the same."""
    recipe = Recipe.from_settings(TextSettings.parse(settings), read_text)
    return Block.from_texts(pa.array(texts, pa.string()), pa.table({"label": labels}), recipe)


def top_term_counts(
    texts: list[str], labels: np.ndarray, training: int, terms: int, english: bool = False
) -> sparse.csr_array:
    """The counts in all `texts` of the terms with the highest χ² in the first `training`, best first."""

    def words(text: str) -> list[str]:
        return re.findall(r"\w\w+", text.lower()) if english else list(filter(str.isalnum, rjieba.cut(text)))

    sample = min(training, SELECTION_SAMPLE)
    vectorizer = CountVectorizer(analyzer=words, min_df=2, binary=True)
    scores, _ = chi2(vectorizer.fit_transform(texts[:sample]), labels[:sample])
    best = vectorizer.get_feature_names_out()[np.argsort(-scores, kind="stable")[:terms]]
    return sparse.csr_array(CountVectorizer(analyzer=words, vocabulary=best, dtype=float).transform(texts))


def training_set(vectors: sparse.csr_array, labels: np.ndarray) -> TrainingSet:
    """The documents as one task would hold them."""
    part = Examples(vectors, one_hot(labels, labels.max() + 1, bool), np.arange(len(labels), dtype=np.uint64))
    return TrainingSet(LocalParts([part]), np.bincount(labels), vectors.shape[1], vectors.nnz)
