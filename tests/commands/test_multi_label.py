"""Several labels for a document, from counting to serving."""

import math
from collections import Counter

import numpy as np
import openpyxl
import pytest
from samples import SEGMENTED, TAGS, corpus, parquet, plain_counts, stored_counts, table, tagged
from scipy.stats import chi2_contingency
from sklearn import metrics as oracle
from sklearn.preprocessing import MultiLabelBinarizer

import textcat_spark as tc
from textcat_spark.cli import main
from textcat_spark.ml import TextClassifier
from textcat_spark.training import tuning

FIXED = {"method": "chi", "top_k": 100, "weighting": "tfidf"}
ROWS = tagged(600)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tagged")


@pytest.fixture(scope="module")
def run(spark, folder):
    tests = [*tagged(300, seed=1), ("new", ["ant", "fox"], "ant1 ant2"), ("blank", ["bee"], "nothing known")]
    data, test = parquet(folder / "train.parquet", ROWS), parquet(folder / "test.parquet", tests)
    options = {"min_precision": 0.9, "explain": True, "top_n": 3, "ngrams": False}
    return tc.train(data, folder / "run", test=test, multi_label=True, **SEGMENTED, **options)


@pytest.fixture(scope="module")
def days(spark, folder):
    """Two count runs, one with unlabelled documents and one with a single label for each, and all their rows."""
    several, single = tagged(300, least=0), corpus(100, seed=3)
    tc.count(parquet(folder / "1.parquet", several), folder / "days" / "1", multi_label=True, **SEGMENTED)
    tc.count(parquet(folder / "2.parquet", single), folder / "days" / "2")
    return folder / "days", several + [(name, [label], text) for name, label, text in single]


def test_counts_equal_a_plain_count(run):
    pairs = [(name, label, text) for name, labels, text in ROWS for label in labels]
    assert stored_counts(run.path) == plain_counts(pairs)
    totals = {(row["term"], ""): (row["df"], row["tf"], row["tf_squares"]) for row in table(run.path, "totals")}
    assert totals == plain_counts([(name, "", text) for name, _, text in ROWS])
    assert run.manifest["classes"] == Counter(label for _, label, _ in pairs)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_metrics_equal_scikit_learn(run):
    rows, found = table(run.path, "predictions"), run.metrics
    binarizer = MultiLabelBinarizer(classes=[*TAGS, "fox"])
    truth, given = (binarizer.fit_transform(row[name] for row in rows) for name in ("labels", "predictions"))
    for average in ("micro", "macro", "weighted"):
        expected = oracle.precision_recall_fscore_support(truth, given, average=average, zero_division=0)[:3]
        assert [found[f"{average}_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
    per_label = np.array([list(figures.values()) for figures in found["per_class"].values()])
    expected = oracle.precision_recall_fscore_support(truth, given, average=None, zero_division=0)
    assert pytest.approx(np.array(expected)) == per_label.T
    assert found["accuracy"] == pytest.approx(oracle.accuracy_score(truth, given))
    for k in (1, 3):
        hits = sum(len(set(row["top_labels"][:k]) & set(row["labels"])) for row in rows)
        assert (found[f"precision_at_{k}"], found[f"recall_at_{k}"]) == (hits / k / len(rows), hits / truth.sum())
    low, high = found["intervals"]["micro_f1"]
    assert 0.8 < low < found["micro_f1"] < high < low + 0.08 and found["calibration_error"] < 0.06


def test_every_document_gets_a_label_and_each_label_its_own_reasons(run):
    rows = table(run.path, "predictions")
    for row in rows:
        assert row["predictions"][0] == row["top_labels"][0]
        assert row["probabilities"] == sorted(row["probabilities"], reverse=True)
        assert row["accepted"] == (row["accepted_labels"] == row["predictions"])
    reasons = [pair for row in rows for pair in zip(row["predictions"], row["explanations"], strict=True) if pair[1]]
    assert np.mean([terms[0].startswith(label) for label, terms in reasons]) > 0.97
    accepted = [label in row["labels"] for row in rows for label in row["accepted_labels"]]
    assert run.metrics["thresholds"]["precision"] == pytest.approx(np.mean(accepted)) and np.mean(accepted) > 0.88
    [blank] = (row for row in rows if row["id"] == "blank")
    assert blank["probabilities"][0] < 0.7 and not blank["accepted_labels"]


def test_all_the_ways_of_serving_agree_without_the_flag(spark, run, folder):
    expected = {row["id"]: (row["predictions"], row["probabilities"]) for row in table(run.path, "predictions")}
    documents = spark.read.parquet(str(folder / "test.parquet"))
    texts = {row.id: row.text for row in documents.collect()}
    ways = [
        [row.asDict() for row in tc.predict(run, folder / "test.parquet").collect()],
        [row.asDict() for row in documents.select("id", tc.udf(run)("text").alias("v")).select("id", "v.*").collect()],
        [{"id": name} | tc.load_model(run).predict(texts[name])[0] for name in ("new", "blank")],
    ]
    for row in (row for rows in ways for row in rows):
        assert (row["predictions"], pytest.approx(row["probabilities"], rel=1e-5)) == expected[row["id"]]
    assert {row["id"]: row["labels"] for row in ways[0]}["new"] == ["ant", "fox"]
    assert tc.evaluate(run, folder / "test.parquet", folder / "again").metrics["micro_f1"] == run.metrics["micro_f1"]


def test_a_pipeline_stage_predicts_arrays(spark):
    documents = spark.createDataFrame(ROWS, "id string, label array<string>, text string")
    stage = TextClassifier(multiLabel=True, classifier="linear", method="chi", topK=100, regularisation=1, **SEGMENTED)
    rows = stage.fit(documents).transform(documents).collect()
    assert np.mean([sorted(row.prediction) == row.label for row in rows]) > 0.6
    assert all(len(row.confidence) == len(row.prediction) for row in rows)


def test_the_report_and_the_workbook_show_the_labels(run, folder):
    page = (folder / "run" / "report.html").read_text()
    assert f"<span>Micro-F1</span><strong>{run.metrics['micro_f1']:.1%}" in page and "was given" in page
    heading, *rows = openpyxl.load_workbook(tc.export(run, folder / "run.xlsx"))["predictions"].values
    assert {row[1]: row[heading.index("labels")] for row in rows}["new"] == "ant, fox"


def test_scores_from_count_runs_are_those_of_two_class_problems(days, folder):
    parent, rows = days
    scores = {row["term"]: row for row in table(tc.select(parent, folder / "terms").path, "scores")}
    for term in ("ant1", "eel3", "w0", "w40"):
        holds = np.array([term in text.split() for *_, text in rows])
        sides = [np.array([label in labels for _, labels, _ in rows]) for label in TAGS]
        chi = [chi2_contingency(oracle.confusion_matrix(holds, side), correction=False).statistic for side in sides]
        expected = {
            "df": holds.sum(),
            "chi": max(chi),
            "chi_avg": sum(value * side.mean() for value, side in zip(chi, sides, strict=True)),
            "ig": max(oracle.mutual_info_score(holds, side) for side in sides) / math.log(2),
            "tfidf": sum(text.split().count(term) for *_, text in rows) * math.log2(len(rows) / holds.sum()),
        }
        assert {name: scores[term][name] for name in expected} == pytest.approx(expected)
    for name in ("cdw", "ece", "mi", "bns"):
        assert scores["eel3"][name] > scores["w0"][name], name


def test_a_count_run_remembers_and_documents_may_then_get_no_label(days, folder):
    parent, rows = days
    matrix = tc.open_run(parent / "1").to_scipy()
    assert dict(zip(matrix.ids, map(list, matrix.labels), strict=True)) == {row[0]: row[1] for row in rows[:300]}
    run = tc.train(parent, folder / "from-days", classifier="linear", method="rfe", top_k=100, refit=True)
    assert run.manifest["classes"] == Counter(label for _, labels, _ in rows for label in labels)
    answers = tc.load_model(run).predict([text for _, labels, text in tagged(300, seed=2, least=0) if not labels])
    assert np.mean([not answer["predictions"] for answer in answers]) > 0.25
    with pytest.raises(tc.UserError, match="c45 gives each document one label"):
        tc.train(parent, folder / "tree", classifier="c45")


def test_a_day_without_any_label_is_counted_and_measured(run, days, folder):
    quiet = parquet(folder / "quiet.parquet", [(name, [""], text) for name, _, text in tagged(20, seed=7)])
    day = tc.count(quiet, folder / "quiet", multi_label=True, **SEGMENTED)
    assert day.manifest["classes"] == {}
    assert tc.select([day, folder / "days" / "1"], folder / "with-quiet").manifest["documents"]["used"] == 320
    assert tc.evaluate(run, quiet, folder / "on-quiet").metrics["micro_f1"] == 0


def test_a_weak_model_fails_both_gates(run, folder):
    weak = SEGMENTED | FIXED | {"top_k": 4, "smoothing": 0.1, "multi_label": True, "test": folder / "test.parquet"}
    with pytest.raises(tc.GateError, match=r"micro_f1 is .* of --baseline") as failure:
        tc.train(folder / "train.parquet", folder / "weak", baseline=run.path, **weak)
    figures = failure.value.run.metrics
    paired = [figures["baseline"][name] for name in ("micro_f1", "baseline_micro_f1", "baseline_accuracy")]
    assert paired == pytest.approx([figures["micro_f1"], run.metrics["micro_f1"], run.metrics["accuracy"]])
    with pytest.raises(tc.GateError, match=r"below --min-micro-f1 0\.8"):
        tc.evaluate(folder / "weak", folder / "test.parquet", folder / "weaker", min_micro_f1=0.8)


def test_a_large_corpus_is_calibrated_on_a_fit_of_its_own_size(run, folder, monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_DOCUMENTS", 100)
    rows = [(name, [*labels, "all"], text) for name, labels, text in tagged(3000)]  # one label is on every document
    large = tc.train(parquet(folder / "large.parquet", rows), folder / "large", multi_label=True, **SEGMENTED)
    assert large.metrics["per_class"]["all"]["f1"] > 0.99
    assert large.metrics["macro_f1"] > 0.85 and large.metrics["calibration_error"] < 0.04


def test_compare_finds_that_more_terms_are_better(run, folder):
    options = {"methods": ["ig"], "top_k": [3, 40], "classifiers": ["nb", "linear"], "folds": 2}
    compared = tc.compare(folder / "train.parquet", folder / "grid", multi_label=True, **SEGMENTED, **options)
    for row in compared.metrics["settings"]:
        assert (row["micro_f1"] > 0.8) == (row["top_k"] == 40) and (row["worse"] or row["top_k"] == 40)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train --classifier c45", "c45 gives each document one label"),
        ("compare --classifiers nb,knn", "knn gives each document one label"),
        ("train --reduce", "--reduce needs one label"),
        ("train --reweight 2", "--reweight needs one label"),
        ("audit", "cannot take --multi-label"),
    ],
)
def test_what_needs_one_label_is_refused_before_spark_starts(arguments, cause, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("textcat_spark.pipeline.job.using_spark", None)
    assert main([*arguments.split(), "missing.csv", "--multi-label", "--output", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err


def test_a_model_of_one_label_is_not_measured_on_several(trained, run, folder):
    with pytest.raises(tc.UserError, match="gives each document one label"):
        tc.evaluate(trained, folder / "test.parquet", folder / "mixed", multi_label=True)
    with pytest.raises(tc.UserError, match="--multi-label"):
        tc.train(folder / "train.parquet", folder / "plain")
