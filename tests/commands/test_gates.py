"""Honest measurement: seen documents, --refit and --baseline."""

import random
import shutil
from collections import Counter

import pytest
from samples import ROOT, SAMPLE, SEGMENTED, TEXTBOOK, corpus, frame, parquet, plain_counts, stored_counts, table
from samples import verdicts as verdicts_of
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score

from textcat_spark import GateError, UserError, count, evaluate, load_model, open_run, train
from textcat_spark.cli import main

FIXED = SEGMENTED | TEXTBOOK


def test_evaluate_counts_seen_documents_apart_and_gates_on_the_rest(spark, tmp_path):
    rng = random.Random(0)
    rows = [(f"d{n}", rng.choice("ab"), f"own{n} own{n} w{n % 3}") for n in range(300)]
    run = train(frame(spark, rows[:240]), tmp_path / "run", **FIXED | {"top_k": 999}, min_df=1, test_fraction=0)
    with pytest.raises(GateError, match="accuracy is") as failure:
        evaluate(run, frame(spark, rows + rows[:9], 5), tmp_path / "out", min_accuracy=0.8, top_n=2)
    metrics, predictions = failure.value.run.metrics, table(tmp_path / "out", "predictions")
    assert Counter(row["id"] for row in predictions if row["seen"]) == Counter(row[0] for row in rows[:240] + rows[:9])
    unseen = [(row["label"], row["prediction"]) for row in predictions if not row["seen"]]
    assert (metrics["documents"], metrics["accuracy"]) == (
        60,
        pytest.approx(accuracy_score(*zip(*unseen, strict=True))),
    )
    assert metrics["seen"] == {"documents": 249, "accuracy": 1, "macro_f1": 1, "micro_f1": 1}
    assert metrics["top_n"] == {"n": 2, "accuracy": 1}
    with pytest.raises(GateError, match="could not be measured on unseen documents"):
        evaluate(run, frame(spark, rows[:240]), tmp_path / "none", min_accuracy=0.1)


def test_copies_do_not_narrow_the_interval(spark, trained, tmp_path):
    rows = [row for row in corpus(150, seed=5) if row[2] not in {text for *_, text in corpus()}]
    metrics = evaluate(trained, frame(spark, rows * 10, 3), tmp_path / "out").metrics
    expected = binomtest(round(metrics["accuracy"] * len(rows)), len(rows)).proportion_ci(method="wilson")
    assert metrics["intervals"]["accuracy"] == pytest.approx(list(expected))


def test_a_refit_is_measured_like_a_hold_out_and_published_like_a_fit_on_everything(spark, trained, tmp_path):
    data = parquet(tmp_path / "corpus.parquet", corpus())
    run = train(data, tmp_path / "refit", **FIXED, refit=True, min_accuracy=0.5)
    whole = train(data, tmp_path / "whole", **FIXED, test_fraction=0)
    assert verdicts_of(run) == verdicts_of(trained)
    assert run.manifest["refit"] == {"documents": 400} and stored_counts(run) == plain_counts(corpus())
    assert table(run, "vocabulary") == table(whole, "vocabulary")
    for name in ("classifier.npz", "text.json"):
        assert (tmp_path / "refit" / "model" / name).read_bytes() == (tmp_path / "whole" / "model" / name).read_bytes()
    assert evaluate(run, data, tmp_path / "again").metrics["seen"]["documents"] == 400

    with pytest.raises(GateError) as failure:
        train(data, tmp_path / "failed", **FIXED, refit=True, min_accuracy=1)
    assert "refit" not in failure.value.run.manifest and stored_counts(tmp_path / "failed") == stored_counts(trained)


def test_a_worse_model_is_stopped_by_a_baseline_with_other_text_settings(spark, tmp_path, capsys):
    """Tonight's stop list takes the telling words away, and its labels are spelt another way."""
    yesterday, new = corpus(300, signal=0.4), corpus(900, seed=1, signal=0.4)
    (tmp_path / "stop.txt").write_text("\n".join(f"{name}{n}" for name in ("bee", "cat") for n in range(12)))
    models = tmp_path / "models"
    first = train(frame(spark, yesterday), models / "2027-01-01", **FIXED, baseline=models, refit=True)
    assert "holds no model yet" in first.manifest["notes"][0]

    rows = [(name, label.upper(), text) for name, label, text in yesterday + new + new[:300]]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in (TEXTBOOK | {"segmenter": "whitespace"}).items()]
    command = ["train", parquet(tmp_path / "all.parquet", rows), "-o", models / "2027-01-02", "--baseline", models]
    assert main([*map(str, command), *flags, f"--stopwords={tmp_path / 'stop.txt'}"]) == 3
    assert "recall − baseline's" in capsys.readouterr().out
    assert load_model(models).run_id == first.run_id

    ours, known = verdicts_of(models / "2027-01-02"), {text for *_, text in yesterday}
    tested = {(text, label): ours[name][0].lower() for name, label, text in new if name in ours and text not in known}
    theirs = load_model(first).predict([text for text, _ in tested])
    pairs = [
        (said == key[1], old["prediction"] == key[1]) for (key, said), old in zip(tested.items(), theirs, strict=True)
    ]
    wins, losses = pairs.count((True, False)), pairs.count((False, True))
    with pytest.raises(GateError, match="--baseline") as failure:
        evaluate(models / "2027-01-02", tmp_path / "all.parquet", tmp_path / "evaluated", baseline=models)
    for paired in (failure.value.run.metrics["baseline"], open_run(models / "2027-01-02").metrics["baseline"]):
        assert [paired[name] for name in ("texts", "wins", "losses")] == [len(pairs), wins, losses]
        assert paired["p_value"] == pytest.approx(binomtest(wins, wins + losses).pvalue)
        assert paired["per_class"]["CAT"]["recall"] < paired["per_class"]["CAT"]["baseline_recall"] - 0.2


def test_an_equal_model_passes_and_may_replace_its_baseline(spark, trained, tmp_path):
    shutil.copytree(trained, tmp_path / "model")
    data = frame(spark, corpus())
    run = train(data, tmp_path / "model", **FIXED, baseline=tmp_path / "model", overwrite=True)
    assert [run.metrics["baseline"][name] for name in ("wins", "losses", "worse")] == [0, 0, False]
    assert run.metrics["baseline"]["baseline_accuracy"] == pytest.approx(run.metrics["accuracy"])


def test_a_baseline_that_cannot_be_used_is_refused(spark, trained, tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        train(SAMPLE, tmp_path / "models" / "today", baseline=tmp_path / "modles")
    counted = count(SAMPLE, tmp_path / "counts" / "today")
    for no_parent_of_models in (tmp_path / "counts", SAMPLE):
        with pytest.raises(UserError, match="holds no complete run"):
            train(SAMPLE, tmp_path / "run", baseline=no_parent_of_models)
    with pytest.raises(UserError, match="other text settings than the count runs"):
        train(counted, tmp_path / "run", baseline=trained)


def test_a_run_without_hashes_says_that_it_may_be_flattered(spark, tmp_path):
    run = evaluate(ROOT / "tests" / "stored" / "format-1" / "nb", SAMPLE, tmp_path / "out")
    assert "does not list its training documents" in " ".join(run.manifest["notes"])
