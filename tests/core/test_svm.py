import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from textcat_spark.core import svm
from textcat_spark.core.arrays import one_hot
from textcat_spark.core.svm import fit_svm


def corpus(n_classes, documents=300, terms=60):
    random = np.random.default_rng(n_classes)
    labels = np.arange(documents) % n_classes
    counts = random.poisson(random.gamma(0.5, 0.5, (n_classes, terms))[labels]).astype(float)
    counts[:2] = 0
    return sparse.csr_array(normalize(counts)), labels


def objectives(vectors, labels, cost, weights, intercepts):
    signs = np.where(labels[:, None] == np.arange(len(intercepts)), 1, -1)
    losses = np.square(np.maximum(0, 1 - signs * (vectors @ weights + intercepts))).sum(axis=0)
    return cost * losses + (np.square(weights).sum(axis=0) + np.square(intercepts)) / 2


@pytest.mark.parametrize("n_classes", [3, 16, 21])
@pytest.mark.parametrize("cost", [0.1, 5])
def test_agrees_with_liblinear(n_classes, cost):
    vectors, labels = corpus(n_classes)
    peer = LinearSVC(C=cost, tol=1e-10, dual=False).fit(vectors, labels)
    exact = fit_svm(vectors, one_hot(labels, n_classes, bool), cost, 1e-9)
    assert exact.weights == pytest.approx(peer.coef_.T, abs=1e-3)
    assert exact.intercepts == pytest.approx(peer.intercept_, abs=1e-3)
    shortfalls = 1 - np.where(labels[:, None] == np.arange(n_classes), 1, -1) * peer.decision_function(vectors)
    assert exact.duals.toarray() == pytest.approx(2 * cost * np.maximum(shortfalls, 0), abs=5e-3)

    rough = fit_svm(vectors, one_hot(labels, n_classes, bool), cost, 0.05)  # a pass only estimates the gap
    least = objectives(vectors, labels, cost, peer.coef_.T, peer.intercept_)
    assert (objectives(vectors, labels, cost, rough.weights, rough.intercepts) < 1.1 * least).all()


def test_a_start_from_other_terms_saves_passes_and_ends_at_the_same_weights(monkeypatch):
    vectors, labels = corpus(20)
    earlier, fewer = fit_svm(vectors, one_hot(labels, 20, bool), 0.5, 1e-9), vectors[:, :-1]
    cold = fit_svm(fewer, one_hot(labels, 20, bool), 0.5, 1e-9)
    assert fit_svm(fewer, one_hot(labels, 20, bool), 0.5, 1e-9, earlier).weights == pytest.approx(
        cold.weights, abs=1e-3
    )

    passes, descend = [], svm._descend
    monkeypatch.setattr(svm, "_descend", lambda *arguments: passes.append(1) or descend(*arguments))
    fit_svm(vectors, one_hot(labels, 20, bool), 0.5, start=earlier)
    assert len(passes) == 2  # one for each group of classes


@pytest.mark.parametrize("shape", [(0, 3), (4, 0)])
def test_no_documents_or_no_terms(shape):
    fitted = fit_svm(sparse.csr_array(shape), one_hot(np.array([0, 1, 1, 1])[: shape[0]], 2, bool), 1, 1e-9)
    assert not fitted.weights.any()
    assert fitted.intercepts == pytest.approx([-4 / 9, 4 / 9] if shape[0] else [0, 0], abs=1e-3)
