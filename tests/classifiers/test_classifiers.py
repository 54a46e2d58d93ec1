"""Weights, naive Bayes, kNN and calibration. C4.5 and the linear model have files of their own."""

import numpy as np
import pytest
from pyspark.ml.classification import NaiveBayes as MLlibNaiveBayes
from pyspark.ml.linalg import Vectors
from scipy import sparse
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import KNeighborsClassifier

from textcat_spark.classifiers import knn
from textcat_spark.classifiers.calibration import Calibration
from textcat_spark.classifiers.knn import NearestNeighbours
from textcat_spark.classifiers.naive_bayes import NaiveBayes, class_sums, equivalent_rows
from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.arrays import one_hot
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import LocalParts
from textcat_spark.engine.rdd import spread
from textcat_spark.settings import FitSettings
from textcat_spark.training.mllib_fit import fit_sums


def training_set(matrix, labels, pieces=1, parts=LocalParts):
    labels = np.array(labels)
    whole = Examples(
        sparse.csr_array(np.array(matrix, float)),
        one_hot(labels, labels.max() + 1, bool),
        np.arange(len(labels), dtype=np.uint64),
    )
    divided = [whole.take(np.arange(start, len(labels), pieces)) for start in range(pieces)]
    return TrainingSet(parts(divided), np.bincount(labels), whole.vectors.shape[1], whole.vectors.nnz)


def test_weightings():
    counts = np.array([[3, 0, 1], [1, 2, 0], [1, 0, 0], [0, 0, 0]])

    def weighted(scheme, offset=0):
        settings = FitSettings(weighting=scheme, idf_offset=offset)
        return Weights.fit((counts > 0).sum(axis=0), 4, settings)(sparse.csr_array(counts.astype(np.uint8))).toarray()

    assert (weighted("tf") == counts).all()
    assert (weighted("binary") == (counts > 0)).all()
    assert weighted("tfidf") == pytest.approx(TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray())
    first = np.array([3 * np.log(4 / 3 + 0.1), 0, np.log(4.1)])
    assert weighted("tfidf_classic", 0.1)[0] == pytest.approx(first / np.linalg.norm(first))


def test_the_china_example():
    # Chinese, Beijing, Shanghai, Macao, Tokyo, Japan: Manning, Raghavan and Schütze, chapter 13.
    counts = np.array([[2, 1, 0, 0, 0, 0], [2, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0], [1, 0, 0, 0, 1, 1]])
    query = np.array([[3, 0, 0, 0, 1, 1]])
    book_prior = np.array([3 / 4, 1 / 4]) / np.array([4 / 6, 2 / 6])  # MLlib smooths the prior too

    def joint(nb_type, counts, query):
        model = NaiveBayes.fit(training_set(counts, [0, 0, 0, 1]), FitSettings(nb_type=nb_type, smoothing=1))
        return np.exp(model.scores(sparse.csr_array(query.astype(float))))[0] * book_prior

    assert joint("multinomial", counts, query) == pytest.approx([0.000301214, 0.000135481], rel=1e-5)
    assert joint("bernoulli", counts > 0, query > 0) == pytest.approx([0.005184, 0.0219479], rel=1e-5)


@pytest.mark.parametrize("nb_type", ["multinomial", "complement", "bernoulli"])
def test_class_sums_and_the_closed_form_both_equal_mllib_on_documents(spark, nb_type):
    rng = np.random.default_rng(1)
    matrix, labels = rng.poisson(0.6, (70, 9)) * rng.random((70, 9)), rng.choice(3, 70, p=[0.6, 0.3, 0.1])
    matrix = np.sign(matrix) if nb_type == "bernoulli" else matrix
    rows = [(float(label), Vectors.dense(row)) for label, row in zip(labels, matrix, strict=True)]
    oracle = MLlibNaiveBayes(modelType=nb_type, smoothing=0.3).fit(spark.createDataFrame(rows, ["label", "features"]))
    expected = softmax([oracle.predictRaw(vector).toArray() for _, vector in rows[:15]], axis=1)
    settings, data = FitSettings(nb_type=nb_type, smoothing=0.3), training_set(matrix, labels, 3)
    for model in (NaiveBayes.fit(data, settings), fit_sums(class_sums(data, settings), settings, None)):
        assert softmax(model.scores(sparse.csr_array(matrix[:15])), axis=1) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("size", [1, 2, 3, 8, 37])
def test_bernoulli_rows_spell_every_count(size):
    rows = list(equivalent_rows(np.arange(size + 1.0), size, "bernoulli"))
    assert sum(weight for _, weight in rows) == size
    assert sum(row * weight for row, weight in rows).tolist() == list(range(size + 1))


@pytest.mark.parametrize("k", [1, 7, 500])
def test_knn_equals_brute_force_in_any_shards(monkeypatch, k):
    monkeypatch.setattr(knn, "_SHARD_DOCUMENTS", 40)
    rng = np.random.default_rng(2)
    matrix, labels = rng.random((260, 20)) * (rng.random((260, 20)) < 0.4), rng.integers(0, 4, 260)
    oracle = KNeighborsClassifier(
        min(k, 200), metric="cosine", algorithm="brute", weights=lambda distance: 1 - distance
    )
    expected = oracle.fit(matrix[:200], labels[:200]).predict_proba(matrix[200:])
    model = NearestNeighbours.fit(training_set(matrix[:200], labels[:200], 3), FitSettings(neighbours=k))
    assert np.exp(model.scores(sparse.csr_array(matrix[200:]))) - 0.01 == pytest.approx(expected, abs=1e-6)


def test_knn_breaks_ties_the_same_way_in_any_partitioning(spark):
    rng = np.random.default_rng(3)
    matrix, labels = np.tile([[1, 1, 0], [0, 1, 1]], (100, 1)), rng.integers(0, 5, 200)
    queries, settings = sparse.csr_array(np.eye(3)), FitSettings(neighbours=3)
    local = NearestNeighbours.fit(training_set(matrix, labels), settings).scores(queries)
    first_by_hash = np.bincount(labels[[0, 2, 4]], minlength=5) / 3
    assert np.exp(local[0]) - 0.01 == pytest.approx(first_by_hash, abs=1e-6)
    on_spark = NearestNeighbours.fit(training_set(matrix, labels, 7, spread), settings)
    found = on_spark.score_parts(spread([(0, queries), (0, queries[:2])]).flat_map(lambda query: [query, query]))
    for (_, scores), size in zip(found.collect(), (3, 3, 2, 2), strict=True):
        assert scores == pytest.approx(local[:size])


def test_calibration_undoes_overconfidence_that_grows_with_length():
    rng = np.random.default_rng(4)
    logits = rng.normal(0, 1.5, (8000, 5))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = logits * rng.uniform(5, 60, (8000, 1))
    probabilities = Calibration.fit([(scores[:4000], truth[:4000])])(scores[4000:])
    assert (probabilities.argmax(axis=1) == scores[4000:].argmax(axis=1)).all()
    right, top = scores[4000:].argmax(axis=1) == truth[4000:], probabilities.max(axis=1)
    assert softmax(scores, axis=1).max(axis=1).mean() - right.mean() > 0.3
    assert np.abs(np.bincount((top * 10).astype(int), top - right)).sum() / 4000 < 0.04
