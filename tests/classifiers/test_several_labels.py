import math

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import f1_score
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from training_sets import partitioned

from textcat_spark.classifiers.label_bayes import label_weights
from textcat_spark.classifiers.label_calibration import LabelCalibration
from textcat_spark.classifiers.linear import Linear
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import LocalParts
from textcat_spark.settings import FitSettings


def documents(size=300, n_labels=20, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random((size, n_labels)) < 0.15
    values = (rng.random((size, 60)) < 0.05 + truth @ (rng.random((n_labels, 60)) < 0.05) * 0.5).astype(float)
    part = Examples(sparse.csr_array(values), sparse.csr_array(truth), np.arange(size, dtype=np.uint64))
    return values, truth, TrainingSet(LocalParts([part]), truth.sum(axis=0), 60, part.vectors.nnz, size)


@pytest.mark.parametrize("peer", [MultinomialNB, BernoulliNB])
def test_a_weight_is_the_two_class_log_ratio_times_the_correlation(peer):
    values, truth, data = documents()
    weights, intercepts = label_weights(data, 0.3, peer is BernoulliNB)
    rows, terms = values.nonzero()
    for label in (0, 19):
        logs = peer(alpha=0.3).fit(values, truth[:, label]).feature_log_prob_
        logs -= np.log1p(-np.exp(logs)) * (peer is BernoulliNB)
        expected = np.diff(logs, axis=0)[0] * [
            abs(np.corrcoef(terms == t, truth[rows, label])[0, 1]) for t in range(60)
        ]
        own = weights[:, label]
        assert own / np.linalg.norm(own) == pytest.approx(expected / np.linalg.norm(expected), abs=1e-5)
        assert (values @ own + intercepts[label])[~truth[:, label]].mean() == pytest.approx(-0.5, abs=1e-5)


def test_the_linear_model_is_nearly_the_same_over_shards(monkeypatch):
    values, _, data = documents(2000)
    settings, vectors = FitSettings(regularisation=2), sparse.csr_array(values)
    whole = Linear.fit(data, settings).scores(vectors)
    in_shards = Linear.fit(partitioned(data, monkeypatch, 300_000), settings).scores(vectors)
    assert 0 < np.abs(whole - in_shards).mean() < 0.1 * whole.std()


def test_each_label_is_calibrated_and_the_threshold_is_the_best():
    rng, offsets = np.random.default_rng(0), np.array([-3, -2, -1.5, 0, -1, 1])
    scores = rng.normal(size=(20_000, 6))
    chances = expit(2 * scores + offsets)
    truth = rng.random(scores.shape) < chances
    fitted = LabelCalibration.fit([(scores, sparse.csr_array(truth))], truth.mean(axis=0), at_least_one=False)
    probabilities = fitted(scores)
    assert np.abs(probabilities - chances).mean(axis=0).max() < 0.01
    given = np.zeros_like(truth)
    given[fitted.choose(probabilities)] = True
    others = [f1_score(truth.ravel(), probabilities.ravel() >= at) for at in np.linspace(0.2, 0.6, 9)]
    assert f1_score(truth.ravel(), given.ravel()) >= max(others) and not given.any(axis=1).all()


def test_validation_without_a_mistake_proves_no_certainty():
    truth = np.eye(3, dtype=bool)[np.arange(30) % 3]
    fitted = LabelCalibration.fit([(truth - 0.5, sparse.csr_array(truth))], np.full(3, 1 / 3), at_least_one=True)
    assert 0.8 < fitted(truth - 0.5).max() < 0.9999 and math.isclose(fitted.threshold, 0.5, abs_tol=0.1)
