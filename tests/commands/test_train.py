"""train, predict and evaluate, end to end."""

import datetime
import json
import random
from collections import Counter

import duckdb
import pandas as pd
import pytest
from pyspark.ml.classification import NaiveBayesModel
from pyspark.ml.linalg import Vectors
from samples import (
    SEGMENTED,
    TEXTBOOK,
    corpus,
    frame,
    manifest,
    parquet,
    plain_counts,
    snapshot,
    stored_counts,
    table,
    verdicts,
)
from sklearn.metrics import accuracy_score, f1_score

import textcat_spark
from textcat_spark import UserError, evaluate, load_model, predict, train
from textcat_spark.engine.rdd import from_frame


def test_everything_learnt_comes_from_training_documents(trained):
    tested = verdicts(trained)
    training = [row for row in corpus() if row[0] not in tested]
    assert 55 < len(tested) < 105
    assert stored_counts(trained) == plain_counts(training)
    assert {row["label"]: row["documents"] for row in table(trained, "classes")} == Counter(r[1] for r in training)
    ranked = sorted(table(trained, "scores"), key=lambda row: (-row["chi"], -row["df"], row["term"]))[:60]
    vocabulary = table(trained, "vocabulary")
    assert [(row["rank"], row["term"], row["score"]) for row in vocabulary] == [
        (rank, row["term"], row["chi"]) for rank, row in enumerate(ranked, 1)
    ]
    assert all(row["term"].startswith(row["label"]) for row in vocabulary[:20])


def test_metrics_describe_the_predictions_and_other_tools_read_them(trained):
    predictions, metrics = pd.read_parquet(trained / "predictions"), json.loads((trained / "metrics.json").read_text())
    assert metrics["accuracy"] == pytest.approx(accuracy_score(predictions.label, predictions.prediction))
    assert metrics["macro_f1"] == pytest.approx(f1_score(predictions.label, predictions.prediction, average="macro"))
    assert metrics["reduction_rate"] == pytest.approx(1 - 60 / len({term for term, _ in stored_counts(trained)}))
    assert set(predictions.run_id) == {manifest(trained)["run_id"]}
    assert duckdb.sql(f"select count(*) from '{trained}/predictions/*.parquet'").fetchall() == [(len(predictions),)]


def test_plain_pyspark_loads_the_model_and_agrees(spark, trained):
    model = NaiveBayesModel.load(str(trained / "model" / "mllib"))
    labels = json.loads((trained / "model" / "model.json").read_text())["labels"]
    terms, tested = [row["term"] for row in table(trained, "vocabulary")], verdicts(trained)
    for name, _, text in corpus():
        vector = [text.split().count(term) for term in terms]
        if name in tested and any(vector):
            assert labels[int(model.predict(Vectors.dense(vector)))] == tested[name][0]


def test_neither_partitioning_nor_order_changes_the_run(spark, trained, tmp_path):
    train(frame(spark, corpus()[::-1], 7), tmp_path / "run", **SEGMENTED, **TEXTBOOK)
    assert table(tmp_path / "run", "vocabulary") == table(trained, "vocabulary")
    assert verdicts(tmp_path / "run") == verdicts(trained)


def test_copies_stay_on_one_side_and_random_labels_score_at_chance(spark, tmp_path):
    rng = random.Random(0)
    rows = [(name, rng.choice("ab"), text) for name, _, text in corpus(1200, words=4000, signal=0)]
    run = train(frame(spark, rows + [(f"{name}c", label, text) for name, label, text in rows[:600]]), tmp_path / "run")
    tested = verdicts(run)
    assert all((name in tested) == (f"{name}c" in tested) for name, _, _ in rows[:600])
    assert run.manifest["documents"]["copies"] == 600
    assert run.metrics["accuracy"] == pytest.approx(0.5, abs=0.08)
    assert max(probability for _, probability in tested.values()) < 0.9


@pytest.mark.parametrize("nb_type", ["complement", "bernoulli"])
def test_odd_test_documents(spark, tmp_path, nb_type):
    """The test set has the middle class, which training lacks, and a document with no selected term."""
    training = corpus(120, labels=("cat", "ant"), signal=0.6)
    tests = [
        ("1", "cat", "cat1 cat2"),
        ("2", "bee", "ant1 ant2"),
        ("3", "cat", "unheard"),
        ("5", "bee", "ant3"),
        ("4", "ant", " "),
        training[0],
    ]
    settings = TEXTBOOK | {"nb_type": nb_type, "weighting": "binary", "max_rejected": 0.5}
    run = train(frame(spark, training), tmp_path / "run", test=frame(spark, tests), **SEGMENTED, **settings)
    found, prior = verdicts(run), sum(row[1] == "cat" for row in training) / 120
    assert [found[name][0] for name in "123"] == ["cat", "ant", "cat"]
    assert found["3"][1] == pytest.approx(prior, abs=1e-6)
    assert (run.metrics["accuracy"], run.metrics["documents_without_terms"]) == (0.5, 1)
    assert run.metrics["seen"] == {"documents": 1, "accuracy": 1, "macro_f1": 1, "micro_f1": 1}
    assert "no class bee" in run.manifest["notes"][0]
    assert "1 test documents are also training documents" in run.manifest["notes"][-1]
    assert [run.manifest["documents"][key] for key in ("read", "used", "rejected")] == [126, 125, 1]
    assert table(run, "rejected") == [{"source": "dataframe", "id": "4", "reason": "empty text"}]


@pytest.mark.parametrize(
    "settings", [{"classifier": "knn"}, {"classifier": "c45", "reduce": True}, {"classifier": "linear"}]
)
def test_other_classifiers_are_saved_and_reproduce_their_predictions(spark, tmp_path, settings):
    data = parquet(tmp_path / "corpus.parquet", corpus(signal=0.4))
    run = train(data, tmp_path / "run", **SEGMENTED, **settings)
    assert run.metrics["accuracy"] > 0.75  # the largest class has half
    tested = verdicts(run)
    rows = predict(run, data, explain=True).collect()
    assert {row.id: (row.prediction, round(row.probability, 6)) for row in rows if row.id in tested} == tested
    explained = [row for row in rows if row.explanation]
    assert sum(row.explanation[0].startswith(row.prediction) for row in explained) > 0.7 * len(explained) > 100
    assert load_model(run).predict("bee1 bee2 bee3 bee4")[0]["prediction"] == "bee"
    if "reduce" in settings:
        assert "bee" in (tmp_path / "run" / "model" / "rules.txt").read_text()
        reduct = table(run, "reduct")
        assert {row["term"] for row in reduct} == {row["term"] for row in table(run, "vocabulary")}
        assert sum(row["pairs"] for row in reduct) == run.manifest["reduction"]["discernible_pairs"]


def test_ngrams_are_switched_on_where_only_word_order_tells(spark, tmp_path):
    rows = [
        (name, "ab"[i % 2], ("dog bites man ", "man bites dog ")[i % 2] + text)
        for i, (name, _, text) in enumerate(corpus(800, signal=0))
    ]
    run = train(frame(spark, rows), tmp_path / "run", **SEGMENTED)
    assert run.manifest["chosen"]["ngrams"] is True
    assert run.metrics["accuracy"] > 0.97
    assert load_model(run).predict("man bites dog")[0]["prediction"] == "b"


def test_the_dictionary_travels_in_the_model(spark, tmp_path):
    (tmp_path / "words.txt").write_bytes("酸汤鱼火锅\n".encode("gbk") * 20)
    rows = [("1", "吃", "酸汤鱼火锅"), ("2", "玩", "酸汤 鱼 火锅"), ("3", "玩", "酸 汤鱼 火锅")]
    run = train(frame(spark, rows), tmp_path / "run", user_dict=tmp_path / "words.txt", min_df=1, test_fraction=0)
    (tmp_path / "words.txt").unlink()
    assert run.metrics["accuracy"] is None
    assert table(run, "predictions") == []
    assert predict(run, frame(spark, rows[:1]), explain=True).first().explanation == ["酸汤鱼火锅"]


def test_predict_answers_every_record_and_carries_columns(spark, trained, tmp_path):
    day = datetime.datetime(2027, 1, 2, 3, 4)
    rows = [("x", "bee1 bee2 w0", day, [1]), ("x", "", None, []), ("y", None, day, None)]
    data = spark.createDataFrame(rows, "id string, text string, seen timestamp, tags array<int>")
    found = predict(trained, data, tmp_path / "out", keep_columns="seen,tags,text", top_n=2, explain=True)
    first, *empty = sorted(found.collect(), key=lambda row: (-row.known_terms, row.id))
    assert (first.prediction, first.label, first.seen, first.tags, first.text) == ("bee", None, day, [1], rows[0][1])
    assert (first.top_labels[0], first.top_probabilities[0]) == ("bee", first.probability)
    assert set(first.explanation[:2]) == {"bee1", "bee2"}
    assert [(row.id, row.prediction, row.known_terms) for row in empty] == [("x", "ant", 0), ("y", "ant", 0)]
    written = manifest(tmp_path / "out")
    assert written["documents"] == {"read": 3, "used": 3, "rejected": 0}
    assert written["predicted"] == {"class_shares": {"ant": 2 / 3, "bee": 1 / 3}, "without_terms_share": 2 / 3}
    assert written["model"]["predicted"] == manifest(trained)["predicted"]


def test_evaluate_reproduces_the_runs_own_metrics(spark, trained, tmp_path):
    tested = verdicts(trained)
    run = evaluate(trained, frame(spark, [row for row in corpus() if row[0] in tested]), tmp_path / "out")
    expected = json.loads((trained / "metrics.json").read_text())
    assert run.metrics == expected | {"calibration_error": pytest.approx(expected["calibration_error"])}
    assert verdicts(run) == tested


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([("1", "a", "x"), ("2", "a", "y")], {}, "class"),
        ([("1", "a", ""), ("2", "b", " ")], {}, "empty text|usable"),
        (corpus(40), {"min_df": 1000}, "--min-df 1000"),
        (corpus(40), {"text_column": "body"}, "body"),
        (corpus(40), {"topk": 5}, "Did you mean 'top_k'"),
        (corpus(40), {"method": "chi2"}, "Unknown method 'chi2'"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(spark, tmp_path, rows, settings, message):
    data = parquet(tmp_path / "corpus.parquet", rows)
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match=message):
        train(data, tmp_path / "new" / "run", **settings)
    assert snapshot(tmp_path) == before


def test_long_documents_cross_into_python_in_bounded_batches(spark):
    documents = spark.range(0, 600, 1, 1).selectExpr("'a' as label", "repeat('x', 200000) || id as text")
    sizes = from_frame(documents).map(lambda batch: batch.nbytes).collect()
    assert sum(sizes) > 120e6 > 4 * max(sizes)


@pytest.mark.parametrize("keep", [[], ["number"]], ids=["written by Arrow", "written by Spark"])
def test_empty_partitions_are_accounted_for(spark, trained, tmp_path, keep):
    documents = spark.range(0, 2, 1, 5).selectExpr("id as number", "'some words' as text")
    assert textcat_spark.predict(trained, documents, tmp_path / "run", keep_columns=keep).count() == 2
    assert textcat_spark.open_run(tmp_path / "run").manifest["documents"]["read"] == 2
    assert (
        textcat_spark.evaluate(trained, documents.selectExpr("*", "'a' as label"), tmp_path / "b").metrics["documents"]
        == 2
    )
