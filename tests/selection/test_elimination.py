from contextlib import ExitStack

import numpy as np
import pytest
from samples import blocks, corpus
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from training_sets import in_task

from textcat_spark.core.arrays import one_hot
from textcat_spark.core.svm import fit_svm
from textcat_spark.counts.census import Census
from textcat_spark.selection.elimination import COST, eliminate, saliency
from textcat_spark.settings import ThresholdSettings
from textcat_spark.training import learner


def test_saliency_follows_its_formula_on_liblinears_model():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 20, 400)
    vectors = normalize(rng.poisson(0.3 + np.eye(20, 30)[labels]))
    oracle = LinearSVC(C=COST, tol=1e-8).fit(vectors, labels)
    inside = np.where(labels[:, None] == np.arange(20), 1, -1) * oracle.decision_function(vectors) < 1
    expected = np.linalg.norm(oracle.coef_.T**2 * (1 + 2 * COST * (vectors**2).T @ inside), axis=1)
    vectors = sparse.csr_array(vectors)
    assert saliency(fit_svm(vectors, one_hot(labels, 20, bool), COST, 1e-7), vectors) == pytest.approx(
        expected, rel=0.02
    )


def test_a_weak_term_of_its_own_beats_the_echoes_of_a_strong_one():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 900, p=[0.6, 0.3, 0.1])
    echoes = np.repeat((labels == 0)[:, None], 20, axis=1) & (rng.random((900, 20)) < 0.9)
    own = (labels == 2) & (rng.random(900) < 0.7)
    ranking = eliminate(in_task(np.column_stack([echoes, rng.random((900, 20)) < 0.3, own]), labels))
    assert ranking.terms[0] == 40
    assert sorted(ranking.terms) == list(range(41))
    assert (np.diff(ranking.scores) <= 0).all()


def learner_of(pieces=1, **thresholds):
    parts = blocks(corpus(900), pieces)
    documents = learner.Labelled(parts, parts.map(Census.of).reduce(Census.__add__))
    return learner.count_for_learning(documents, ThresholdSettings(**thresholds), ExitStack())


def test_the_ranking_is_the_same_for_any_size_and_partitioning_even_from_a_sample(monkeypatch):
    unsampled = learner_of().choose("rfe", 30)
    monkeypatch.setattr(learner, "RANKING_DOCUMENTS", 400)
    monkeypatch.setattr(learner, "RANKED_TERMS", 100)
    small, large, by_gain = (
        learner_of().choose("rfe", 30),
        learner_of(5).choose("rfe", 150),
        learner_of().choose("ig", 150),
    )
    assert unsampled.terms != small.terms == large.terms[:30]
    assert large.terms[100:] == by_gain.terms[100:]
    assert (np.diff(large.scores) <= 0).all()
    assert sum(term[0] != "w" for term in small.terms.to_pylist()) >= 27


def test_classes_can_take_turns():
    assert np.bincount(learner_of(round_robin=True).choose("rfe", 12).classes).tolist() == [4, 4, 4]
