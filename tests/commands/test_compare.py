import importlib
import random

import pytest
from samples import SEGMENTED, TEXTBOOK, blocks, corpus, frame, table

from textcat_spark import compare, register_score, select, train
from textcat_spark.counts.census import Census
from textcat_spark.selection.scores import SCORES
from textcat_spark.settings import CompareSettings
from textcat_spark.training import comparison

FIT = {name: TEXTBOOK[name] for name in ("weighting", "nb_type", "smoothing")}


def test_random_labels_score_at_chance_with_every_classifier(spark, tmp_path):
    rng = random.Random(1)
    rows = [(name, rng.choice("ab"), text) for name, _, text in corpus(900, words=1500, signal=0)]
    grid = {"methods": "chi,rfe", "top_k": 100, "classifiers": "nb,knn,c45,linear", "reduce": True, "folds": 3}
    run = compare(frame(spark, rows + rows[:300]), tmp_path / "run", **SEGMENTED, **grid)
    assert len(table(run, "results")) == 2 * 2 * 4 * 3
    for setting in run.metrics["settings"]:
        assert setting["accuracy"] == pytest.approx(0.5, abs=0.06)
        assert setting["terms"] <= 100


def test_a_row_equals_train_in_a_task_and_over_partitions(spark, tmp_path, monkeypatch):
    data, test = frame(spark, corpus()), frame(spark, corpus(200, seed=1))
    expected = train(data, tmp_path / "train", test=test, **SEGMENTED, **TEXTBOOK).metrics
    for task_bytes in (comparison.TASK_BYTES, 0):
        monkeypatch.setattr(comparison, "TASK_BYTES", task_bytes)
        run = compare(data, tmp_path / str(task_bytes), test=test, methods="chi", top_k="60,5", **SEGMENTED, **FIT)
        small, large = table(run, "results")
        assert (large["terms"], large["accuracy"], large["macro_f1"]) == (
            60,
            expected["accuracy"],
            expected["macro_f1"],
        )
        assert small["accuracy"] < large["accuracy"]
        paired = run.metrics["settings"][0]
        assert paired["losses"] - paired["wins"] == round(200 * (large["accuracy"] - small["accuracy"]))


def test_folds_of_a_large_corpus_test_each_document_once(monkeypatch):
    monkeypatch.setattr(comparison, "TASK_BYTES", 0)
    tested = []
    monkeypatch.setattr(
        comparison,
        "averages",
        lambda confusion: tested.append(confusion.documents) or dict.fromkeys(comparison.FIGURES, 0),
    )
    comparison.run_grid(blocks(corpus(), 3), None, Census(entries=1), CompareSettings(methods="ig", top_k=9, folds=4))
    assert (len(tested), sum(tested)) == (4, 400)


def test_a_score_in_the_users_own_module_reaches_the_executors(spark, tmp_path, request, monkeypatch):
    request.addfinalizer(lambda: SCORES.pop("rarest"))
    (tmp_path / "my_scores.py").write_text("def flip(x): return -x\ndef rarest(table): return flip(table.d)\n")
    monkeypatch.syspath_prepend(tmp_path)
    register_score("rarest")(importlib.import_module("my_scores").rarest)
    run = compare(frame(spark, corpus()), tmp_path / "run", methods=["rarest", "ig"], top_k=30, **SEGMENTED)
    rarest, ig = run.metrics["settings"]
    assert (rarest["method"], ig["best"]) == ("rarest", True)
    assert rarest["accuracy"] < ig["accuracy"] - 0.15
    assert (rarest["worse"], ig["worse"], ig["p_value"]) == (True, False, None)


def test_rfe_and_reweighting_in_a_row_equal_train_and_select(spark, tmp_path):
    data, test = frame(spark, corpus()), frame(spark, corpus(200, seed=1))
    trained = train(data, tmp_path / "train", test=test, method="rfe", top_k=30, reweight=3, **SEGMENTED, **FIT)
    run = compare(data, tmp_path / "run", test=test, methods="rfe", top_k="30,90", reweight=3, **SEGMENTED, **FIT)
    assert table(run, "results")[0]["macro_f1"] == trained.metrics["macro_f1"]
    selected = select(data, tmp_path / "select", method="rfe", top_k=30, **SEGMENTED)
    assert table(selected, "vocabulary") == table(trained, "vocabulary")
