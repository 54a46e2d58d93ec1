import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.stats import entropy
from sklearn.preprocessing import normalize
from training_sets import Partitions, in_task, partitioned

from textcat_spark.classifiers.linear import Linear, solving
from textcat_spark.classifiers.linear.prior import Counts
from textcat_spark.settings import FitSettings


def corpus(n_classes, documents=200, terms=40):
    random = np.random.default_rng(n_classes)
    labels = np.minimum(random.geometric(0.4, documents), n_classes) - 1
    counts = random.poisson(random.gamma(1, 0.3, (n_classes, terms))[labels]).astype(float)
    counts[:3] = counts[:, -1:] = 0
    return counts, labels


def fit(data, regularisation=1.0):
    return Linear.fit(data, FitSettings(regularisation=regularisation))


def scores_by_the_book(values, labels, regularisation):
    """The formulas of docs/methods.md, with each document really left out in turn, and SciPy's minimiser."""
    held, classes = values > 0, np.unique(labels)
    rates = np.array([(held[labels == c].sum(axis=0) + 0.1) / (np.sum(labels == c) + 1) for c in classes])
    concentration = 1 - entropy(rates) / np.log(len(classes))
    frequencies = held.sum(axis=0)
    common = frequencies > frequencies[frequencies > 0].min()
    usual, mean_squares = values.sum(axis=0) / np.maximum(frequencies, 1), np.square(values).mean(axis=0)
    with_ones = np.column_stack([values, np.ones(len(values))])

    def column(member):
        share = held[member].sum() / held.sum()

        def ratios(counted):
            inside, outside = held[counted & member].sum(axis=0), held[counted & ~member].sum(axis=0)
            return np.log((1 + inside / share) / (1 + outside / (1 - share)))

        r, rows = ratios(np.ones(len(values), bool)), np.arange(len(values))
        lead = (usual * r) @ (held[member].mean(axis=0) - held[~member].mean(axis=0))
        factor = 1 / (max(lead, 0) + np.sqrt(mean_squares @ r**2 * 4).clip(np.sqrt(mean_squares.sum())))
        offsets = factor * np.array([values[row] @ (ratios(rows != row) * common) for row in rows])
        scales = (1 + np.abs(r)) * np.sqrt(concentration + 0.02)
        scaled, signs = with_ones * np.sqrt(np.append(scales / (mean_squares @ scales), 0.05)), 2 * member - 1

        def objective(point):
            losses = np.maximum(0, 1 - signs * (scaled @ point + offsets))
            value = losses @ losses + regularisation * point @ point / 2
            return value, regularisation * point - 2 * (losses * signs) @ scaled

        best = minimize(objective, np.zeros(scaled.shape[1]), jac=True, method="L-BFGS-B", tol=1e-14).x
        return values @ (factor * r) + scaled @ best

    return np.column_stack([column(labels == c) for c in classes])


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("regularisation", [0.1, 3])
@pytest.mark.parametrize("unit_length", [False, True])
def test_finds_the_minimum_of_the_documented_objective(n_classes, regularisation, unit_length, monkeypatch):
    values, labels = corpus(n_classes)
    values = normalize(values) if unit_length else values
    data, vectors = in_task(values, labels), sparse.csr_array(values)
    expected = scores_by_the_book(values, labels, regularisation)
    assert np.abs(fit(data, regularisation).scores(vectors) - expected).mean() < 0.05
    monkeypatch.setattr(solving, "TOLERANCE", 1e-9)
    assert fit(data, regularisation).scores(vectors) == pytest.approx(expected, abs=2e-3)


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
    labels = np.arange(2000) % 1000
    vectors = sparse.csr_array((np.ones(2000), (np.arange(2000), labels)), shape=(2000, 5000))
    data = in_task(vectors, labels)
    fit(in_task(*corpus(3)))  # compiling takes memory too
    tracemalloc.start()
    model = fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * model.weights.nbytes  # one more terms × classes table of doubles would exceed this
    assert (model.scores(vectors).argmax(axis=1) == labels).all()


def many_classes(documents, terms=300):
    random = np.random.default_rng(0)
    labels = np.sort(random.integers(70, size=documents))
    return normalize(random.poisson(random.gamma(0.1, 0.3, (70, terms))[labels] + 0.03).astype(float)), labels


def test_tasks_that_share_out_the_classes_give_the_model_of_one_task(monkeypatch):
    data, counted, count = in_task(*many_classes(400)), [], Counts.of
    alone = fit(data)
    monkeypatch.setattr(Counts, "of", lambda part, classes: counted.append(len(part)) or count(part, classes))
    assert (fit(partitioned(data, monkeypatch, 1 << 30)).weights == alone.weights).all()
    assert counted == [400, 400]


@pytest.mark.parametrize("task_bytes", [40_000, 5_000])
def test_shards_reach_the_same_minimum(monkeypatch, task_bytes):
    for name, value in {"TOLERANCE": 1e-9, "ROUND_TOLERANCE": 1e-10, "MAX_ROUNDS": 500}.items():
        monkeypatch.setattr(solving, name, value)
    data = in_task(*corpus(5))
    whole, spread_out = fit(data), fit(partitioned(data, monkeypatch, task_bytes))
    assert spread_out.weights == pytest.approx(whole.weights, abs=2e-3)
    assert spread_out.intercepts == pytest.approx(whole.intercepts, abs=2e-3)


@pytest.mark.parametrize("task_bytes", [1_000_000, 100_000])
def test_a_few_rounds_are_as_accurate_as_one_task(monkeypatch, task_bytes):
    monkeypatch.setattr(solving, "BATCH_CLASSES", 48)
    values, labels = many_classes(8000)
    data, unseen, rounds = in_task(values[::2], labels[::2]), sparse.csr_array(values[1::2]), []
    exact = np.mean(fit(data).scores(unseen).argmax(axis=1) == labels[1::2])
    monkeypatch.setattr(Partitions, "zip", lambda *both, zip=Partitions.zip: rounds.append(1) or zip(*both))
    found = np.mean(fit(partitioned(data, monkeypatch, task_bytes)).scores(unseen).argmax(axis=1) == labels[1::2])
    assert 0.5 < exact < 0.95
    assert found > exact - 0.002
    assert 2 <= len(rounds) <= 2 * 7  # two batches of classes


def test_a_text_that_is_repeated_very_often_does_not_overfill_a_shard(monkeypatch):
    [part] = (data := in_task(np.ones((4000, 1)), np.arange(4000) % 2)).parts.collect()
    copies = replace(data, parts=Partitions.of([[replace(part, hashes=np.zeros(4000, np.uint64))]]))
    assert max(map(len, copies.shards(4).collect())) < 1100


@pytest.mark.parametrize("task_bytes", [1 << 30, 4000])
def test_spark_gives_the_same_model(spark, monkeypatch, task_bytes):
    data = in_task(*corpus(2, documents=40, terms=6))
    cached = spark.sparkContext._jsc.getPersistentRDDs().size()
    model = fit(partitioned(data, monkeypatch, task_bytes, spark), 30)
    assert model.weights == pytest.approx(fit(partitioned(data, monkeypatch, task_bytes), 30).weights, abs=1e-6)
    assert spark.sparkContext._jsc.getPersistentRDDs().size() <= cached
