import numpy as np
import pytest
from samples import blocks, corpus

from textcat_spark.counts.census import Census
from textcat_spark.counts.copies import count_copies
from textcat_spark.settings import TrainSettings
from textcat_spark.text.block import Block
from textcat_spark.training.comparison import summarise
from textcat_spark.training.splits import held_out, stratified_folds
from textcat_spark.training.tuning import Space, tune


def test_the_hold_out_has_its_share_and_follows_the_seed():
    hashes = np.arange(20_000, dtype=np.uint64)
    first, second = held_out(hashes, 0.2, 0), held_out(hashes, 0.2, 1)
    assert first.mean() == pytest.approx(0.2, abs=0.01)
    assert (first & second).mean() == pytest.approx(0.04, abs=0.01)


def test_folds_are_stratified_and_keep_copies_together():
    rows = corpus(200)
    merged = Block.merge(blocks(rows + [(name, "zebra", text) for name, _, text in rows[:30]], 3).collect())
    folds, labels = stratified_folds(merged, 5, 0), np.array(merged.column("label").to_pylist())
    assert len(set(zip(merged.hashes, folds, strict=True))) == len(set(merged.hashes))
    for label in ("ant", "bee", "cat"):
        assert np.ptp(np.bincount(folds[labels == label], minlength=5)) <= 1


def test_copies_and_conflicts_are_counted():
    rows = [("", label, text) for label, text in ["ax", "ax", "ax", "ay", "by", "by", "bz"]]
    assert count_copies(blocks(rows, 3), 20_000_000) == {"copies": 4, "conflicting_texts": 1}


def tuned(rows, pieces=1, **given):
    parts = blocks(rows, pieces)
    census = parts.map(Census.of).reduce(Census.__add__)
    return tune(parts, census, Space(TrainSettings(**given), len(census.class_sizes)), 1.0)


def test_tuning_keeps_given_values_and_ignores_partitioning():
    one, seven = (tuned(corpus(), pieces, method="ece", weighting="tf") for pieces in (1, 7))
    assert (one.trial.method, one.trial.settings.weighting) == ("ece", "tf")
    assert one.trial.settings.nb_type != "bernoulli"
    assert (one.trial, one.curves) == (seven.trial, seven.curves)


def test_tuning_does_not_abandon_a_small_class():
    rows = corpus(900, labels=("ant", "bee"), signal=0.12) + corpus(30, seed=1, labels=("rare",), signal=0.25)
    fixed = {"method": "chi", "top_k": 500, "weighting": "tfidf"}
    textbook, chosen = tuned(rows, **fixed, nb_type="multinomial", smoothing=3), tuned(rows, **fixed)
    assert chosen.curves[0]["macro_f1"] > textbook.curves[0]["macro_f1"] + 0.15


def test_the_summary_marks_the_best_and_the_smallest_within_noise():
    folds = {10: [0.5, 0.52], 100: [0.87, 0.89], 1000: [0.86, 0.92]}
    figures = ("accuracy", "macro_precision", "macro_recall", "macro_f1", "fit_seconds", "predict_seconds")
    rows = [
        {"method": "ig", "top_k": size, "terms": size, "reduced": False, "classifier": "nb"}
        | dict.fromkeys(figures, f1)
        for size, values in folds.items()
        for f1 in values
    ]
    marks = [(row["best"], row["smallest"]) for row in summarise(rows, 100)]
    assert marks == [(False, False), (False, True), (True, False)]


def test_thresholds_are_fitted_out_of_fold_even_where_a_fold_lacks_a_class():
    found = tuned(corpus() + corpus(1, seed=1, labels=("alone",)), method="chi", top_k=500, min_precision=0.9)
    assert set(found.thresholds.lowest) == {"ant", "bee", "cat"}
    assert tuned(corpus(10), min_precision=0.9).thresholds.lowest == {}
