import random

import numpy as np
import pytest
from samples import TEXTBOOK, blocks, corpus
from scipy.stats import binomtest

from textcat_spark.counts.census import Census
from textcat_spark.counts.copies import count_copies
from textcat_spark.settings import TrainSettings
from textcat_spark.text.block import Block
from textcat_spark.training import tuning
from textcat_spark.training.comparison import against_the_best, summarise
from textcat_spark.training.space import Space
from textcat_spark.training.splits import held_out, stratified_folds
from textcat_spark.training.tuning import best_in_brief, tune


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
    textbook = Space(TrainSettings(**fixed, nb_type="multinomial", smoothing=3), 3)
    assert (
        tuned(rows, **fixed).curves[0]["macro_f1"] > best_in_brief(*blocks(rows).collect(), textbook, 1).macro_f1 + 0.15
    )


def test_the_summary_marks_the_best_and_the_smallest_within_noise():
    folds = {10: [0.5, 0.52], 100: [0.87, 0.89], 1000: [0.86, 0.92]}
    figures = ("accuracy", "macro_precision", "macro_recall", "macro_f1", "micro_f1", "fit_seconds", "predict_seconds")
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
    assert set(found.calibrated.thresholds.lowest) == {"ant", "bee", "cat"}
    assert tuned(corpus(10), min_precision=0.9).calibrated.thresholds.lowest == {}


def test_settings_pasted_from_an_earlier_release_stay_fixed():
    pasted = tuned(corpus(), **TEXTBOOK)
    assert (pasted.chosen, pasted.trial.settings.reweight, pasted.trial.min_df) == ([], 0, None)
    assert tuned(corpus(), **TEXTBOOK | {"smoothing": None}).chosen == ["smoothing", "reweight"]
    assert "min_df" in tuned(corpus(), method="chi").chosen
    given = tuned(corpus(), min_df=2, reweight=3)
    assert (given.trial.settings.reweight, given.trial.min_df) == (3, None)
    assert not {"reweight", "min_df"} & set(given.chosen)


def with_echoes(size=600):
    """One unreliable sign is said six times over, which misleads naive Bayes. A single word is seldom wrong."""
    rng, rows = random.Random(0), []
    for number in range(size):
        label, other = rng.sample(["ant", "bee"], 2)
        hint, sure = (label if rng.random() < share else other for share in (0.8, 0.97))
        rows.append(("", label, " ".join([f"{sure}sure", f"n{number}", *(f"{hint}{echo}" for echo in range(6))])))
    return rows


def test_reweighting_is_chosen_where_it_gains_and_must_earn_its_time_on_a_large_corpus(monkeypatch):
    fixed = {"method": "chi", "top_k": 14, "weighting": "binary", "nb_type": "multinomial"}
    textbook, chosen = tuned(with_echoes(), **fixed, reweight=0), tuned(with_echoes(), **fixed)
    assert chosen.trial.settings.reweight > 0
    assert textbook.curves[0]["accuracy"] < 0.85 < 0.93 < chosen.curves[0]["accuracy"]
    monkeypatch.setattr(tuning, "LARGE_ENTRIES", 0)
    monkeypatch.setattr("textcat_spark.training.search.PRICE_OF_A_PASS", 0.3)
    assert tuned(with_echoes(), **fixed).trial.settings.reweight == 0


@pytest.mark.parametrize("given", [{}, {"classifier": "linear"}, {"method": "ig"}])
def test_max_loss_takes_the_smallest_vocabulary_within_the_loss(given):
    sizes = []
    for loss in (0, 0.03, 0.2):
        found = tuned(corpus(), max_loss=loss, **given)
        floor = max(row["accuracy"] for row in found.curves) - loss
        sizes.append(min(row["top_k"] for row in found.curves if row["accuracy"] >= floor))
        assert min(found.trial.top_k, max(row["top_k"] for row in found.curves)) == sizes[-1]
    assert sizes[0] >= sizes[1] > sizes[2]


def test_with_many_classes_only_the_size_is_chosen_on_all_of_them(monkeypatch):
    monkeypatch.setattr(tuning, "MANY_CLASSES", 8)
    monkeypatch.setattr(tuning, "VALIDATED_SCORES", 30 * 150)
    found = tuned(corpus(1500, labels=[f"c{number}x" for number in range(30)], signal=0.6))
    assert found.validated == 150
    assert len({row["method"] for row in found.curves}) == 1
    assert found.trial.top_k > 100
    assert max(row["accuracy"] for row in found.curves) > 0.9


def test_the_paired_test_is_exact_and_corrected_for_the_number_of_settings():
    best = np.arange(100) < 70

    def marked(*changes):
        answers = [best] + [(np.arange(100) >= losses) & (np.arange(100) < 70 + wins) for wins, losses in changes]
        rows = [
            {"method": "ig", "top_k": size, "reduced": False, "classifier": "nb", "right": np.packbits(fold)}
            for size, right in enumerate(answers)
            for fold in np.split(right, [37])
        ]
        return against_the_best([{"best": right is best} for right in answers], rows)[1:]

    [alone] = marked((2, 10))
    assert (alone["wins"], alone["losses"], alone["worse"]) == (2, 10, True)
    assert alone["p_value"] == pytest.approx(binomtest(2, 12).pvalue)
    assert [row["worse"] for row in marked((2, 10), (0, 0), (0, 20), (20, 0))] == [False, False, True, False]
