import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from training_sets import in_task, partitioned

from textcat_spark.classifiers import linear
from textcat_spark.classifiers.linear import Linear
from textcat_spark.settings import FitSettings


def corpus(n_classes, documents=200, terms=40):
    random = np.random.default_rng(n_classes)
    labels = np.minimum(random.geometric(0.4, documents), n_classes) - 1
    counts = random.poisson(random.gamma(1, 0.3, (n_classes, terms))[labels]).astype(float)
    counts[:3] = counts[:, -1:] = 0
    return counts, labels


def fit(data, regularisation=1.0):
    return Linear.fit(data, FitSettings(regularisation=regularisation))


def liblinear_scores(values, labels, regularisation):
    """For each class, scikit-learn's SVM on vectors scaled by its naive Bayes's log-count ratios."""
    columns = []
    for label in np.unique(labels):
        outside, inside = MultinomialNB(alpha=0.5).fit(values > 0, labels == label).feature_log_prob_
        scaled = values * (1 + np.abs(inside - outside))
        scaled /= np.sqrt(np.square(scaled).sum(axis=1).mean())
        svm = LinearSVC(C=1 / regularisation, tol=1e-10, dual=False).fit(scaled, labels == label)
        columns.append(svm.decision_function(scaled))
    return np.column_stack(columns)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("regularisation", [0.1, 3])
@pytest.mark.parametrize("unit_length", [False, True])
def test_agrees_with_liblinear(n_classes, regularisation, unit_length, monkeypatch):
    values, labels = corpus(n_classes)
    values = normalize(values) if unit_length else values
    data, vectors = in_task(values, labels), sparse.csr_array(values)
    expected = liblinear_scores(values, labels, regularisation)
    assert np.abs(fit(data, regularisation).scores(vectors) - expected).mean() < 0.05
    monkeypatch.setattr(linear, "TOLERANCE", 1e-12)
    assert fit(data, regularisation).scores(vectors) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("n_classes", [1, 2, 4])
def test_classes_without_documents_change_nothing_and_never_win(n_classes):
    values, labels = corpus(n_classes)
    queries = sparse.csr_array(np.vstack([values, 100 * np.eye(values.shape[1])]))
    scores = fit(in_task(values, 2 * labels + 1, n_classes=2 * n_classes + 1)).scores(queries)
    assert np.isfinite(scores).all()
    assert (scores.argmax(axis=1) % 2 == 1).all()
    assert scores[:, 1::2] == pytest.approx(fit(in_task(values, labels)).scores(queries))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 1, 1], [0, 1, 2, 2]])
def test_documents_that_are_all_alike_get_the_largest_class(value, labels):
    values = np.full((len(labels), 3), value)
    [scores] = fit(in_task(values, labels)).scores(sparse.csr_array(values[:1]))
    assert scores[labels[-1]] == pytest.approx(scores.max(), abs=0.05)


def test_support_adds_up_to_the_lead():
    values, labels = corpus(4)
    model, vectors = Linear(**fit(in_task(values, labels)).arrays()), sparse.csr_array(values)
    scores, rows = model.scores(vectors), np.arange(len(labels))
    rivals, winners = np.argsort(scores, axis=1)[:, -2:].T
    leads = model.support(vectors, winners, rivals).sum(axis=1)
    leads += model.intercepts[winners] - model.intercepts[rivals]
    assert leads == pytest.approx(scores[rows, winners] - scores[rows, rivals], abs=1e-4)


def test_many_classes_need_little_more_memory_than_the_model():
    labels = np.arange(200) % 100
    vectors = sparse.csr_array((np.ones(200), (np.arange(200), labels)), shape=(200, 5000))
    data = in_task(vectors, labels)
    tracemalloc.start()
    model = fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * model.weights.nbytes  # one more terms × classes table of doubles would exceed this
    assert (model.scores(vectors).argmax(axis=1) == labels).all()


def test_partitions_reach_the_same_minimum(monkeypatch):
    monkeypatch.setattr(linear, "TOLERANCE", 1e-12)
    monkeypatch.setattr(linear, "BATCH_CLASSES", 3)
    data = in_task(*corpus(5))
    assert fit(partitioned(data, monkeypatch, 0)).weights == pytest.approx(fit(data).weights, abs=1e-5)


def test_spark_gives_the_same_model(spark, monkeypatch):
    data = in_task(*corpus(2, documents=40, terms=6))
    cached = spark.sparkContext._jsc.getPersistentRDDs().size()
    model = fit(partitioned(data, monkeypatch, 0, spark), 30)
    assert model.weights == pytest.approx(fit(data, 30).weights, abs=1e-6)
    assert spark.sparkContext._jsc.getPersistentRDDs().size() <= cached
