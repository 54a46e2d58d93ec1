"""What the commands make of their inputs together: remembered columns, and labels across files and runs."""

import itertools
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import ROOT, SEGMENTED, TEXTBOOK, corpus, frame, manifest, parquet, stored_counts, table, verdicts

from textcat_spark import UserError, count, evaluate, predict, select, train
from textcat_spark.cli import main

SETTINGS = SEGMENTED | TEXTBOOK
TYPED = {"ant": ["ANT", "ant.", "ａｎｔ"], "bee": ["Bee"], "cat": ["cat。"]}


def mistyped(rows):
    return [
        (name, TYPED[label][n // 9 % len(TYPED[label])] if n % 9 == 0 else label, text)
        for n, (name, label, text) in enumerate(rows)
    ]


def test_a_model_reads_the_columns_that_it_was_trained_on(spark, tmp_path):
    def saved(name, **names):
        ids, labels, texts = zip(*corpus(), strict=True)
        columns = {"id": ids, "kind": labels, "label": ["x", "y"] * 200, "title": texts, "body": ["w1 w2"] * 400}
        pq.write_table(pa.table({names.get(key, key): values for key, values in columns.items()}), tmp_path / name)
        return tmp_path / name

    data = saved("a.parquet")
    counted = count(data, tmp_path / "counted", text_column="title,body", label_column="kind", **SEGMENTED)
    run = train(counted, tmp_path / "run", **TEXTBOOK)
    predict(run, data, tmp_path / "predicted")
    measured = evaluate(run, data, tmp_path / "measured")
    for output in (measured, tmp_path / "predicted"):
        assert verdicts(run).items() <= verdicts(output).items()
    assert set(measured.manifest["classes"]) == {"ant", "bee", "cat"}
    with pytest.raises(UserError, match=r"(?s)headline.*title,body"):
        predict(run, saved("b.parquet", title="headline"), tmp_path / "refused")


def test_a_blank_feed_is_refused_by_name(spark, trained, tmp_path):
    feed = parquet(tmp_path / "feed.parquet", [(name, label, " ") for name, label, _ in corpus(50)])
    with pytest.raises(UserError, match=r"feed\.parquet are blank"):
        predict(trained, feed, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_typed_labels_and_a_total_give_the_clean_files_run(spark, trained, tmp_path, capsys):
    odd = [("t", "Total", "7765"), ("m", "N/A", "w1 w2"), ("n", "-", "w3"), ("o", "owl", "hoot")]
    data = parquet(tmp_path / "data.parquet", mistyped(corpus()) + odd)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]
    assert main(["train", str(data), "-o", str(tmp_path / "run"), *options]) == 0
    assert stored_counts(tmp_path / "run") == stored_counts(trained)
    assert verdicts(tmp_path / "run") == verdicts(trained)
    assert {row["id"] for row in table(tmp_path / "run", "rejected")} == set("tmno")
    summary = capsys.readouterr().out
    assert "404 read, 400 used, 4 rejected" in summary and "'ANT' as 'ant'" in summary and "'owl'" in summary
    labelled = predict(trained, data).collect()
    assert {row.id: row.label for row in labelled if row.id[0] == "d"} == {name: label for name, label, _ in corpus()}


def test_spellings_meet_across_count_runs_and_test_inputs(spark, trained, tmp_path):
    tested = [row for row in corpus() if row[0] in verdicts(trained)]
    first, late = (
        [row for row in corpus() if row not in tested][:-12],
        [row for row in corpus() if row not in tested][-12:],
    )
    count(frame(spark, first), tmp_path / "days" / "1", **SEGMENTED)
    shouted = [(name, label.upper(), text) for name, label, text in [*late, ("o", "owl", "hoot")]]
    count(frame(spark, shouted), tmp_path / "days" / "2", **SEGMENTED)
    assert "OWL" in manifest(tmp_path / "days" / "2")["classes"]  # another day may bring more
    run = train(tmp_path / "days", tmp_path / "run", test=frame(spark, mistyped(tested)), **TEXTBOOK)
    assert (stored_counts(run), verdicts(run)) == (stored_counts(trained), verdicts(trained))
    chosen = select(tmp_path / "days", tmp_path / "terms", method="chi", top_k=60)
    assert table(chosen, "vocabulary") == table(trained, "vocabulary")


def test_two_common_spellings_stop_the_job(spark, tmp_path):
    rows = [(name, label.upper() if n % 2 else label, text) for n, (name, label, text) in enumerate(corpus())]
    with pytest.raises(UserError, match="both are common"):
        train(frame(spark, rows), tmp_path / "run", **SETTINGS)


def test_classes_that_no_test_document_measures_are_named(spark, trained, tmp_path):
    run = evaluate(trained, frame(spark, [row for row in corpus(seed=3) if row[1] == "bee"]), tmp_path / "run")
    assert run.manifest["notes"] == [
        "These classes have no test document, so no score or gate measures them: ant, cat."
    ]


def test_text_that_a_count_run_already_holds_is_refused(spark, tmp_path):
    counted = count(frame(spark, corpus()), tmp_path / "counted", **SEGMENTED)
    with pytest.raises(UserError, match=r"texts of the text input are also in the run .*counted"):
        train([counted, frame(spark, corpus()[:50])], tmp_path / "run", **TEXTBOOK)


def test_a_model_that_learnt_raw_mail_still_reads_it_raw(spark, tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox" / "a.eml").write_text("X-Mailer: desk\nSubject: hello\n\nthe body")
    old = shutil.copytree(ROOT / "tests" / "stored" / "format-1" / "nb", tmp_path / "old")
    for inputs, raw in (([{"format": "folder"}], True), ([{"format": "tsv"}], False)):
        (old / "manifest.json").write_text(json.dumps(manifest(old) | {"inputs": inputs}))
        assert ("X-Mailer" in predict(old, tmp_path / "inbox", keep_columns="text").first().text) is raw


def test_a_negation_outweighs_a_word_that_training_met_in_one_class(spark, tmp_path):
    def rows(verbs):
        fillers = itertools.product(["today", "again", "now"], repeat=2)
        return [
            (label, label, f"I {modal} {verb} it {' '.join(more)}")
            for more in fillers
            for label, modal in (("no", "can't"), ("yes", "can"))
            for verb in verbs[label]
        ]

    usual = ["open", "use", "trust", "sell"]
    training, tests = rows({"no": [*usual, "finish"], "yes": usual}), rows({"no": ["use"], "yes": ["finish"]})
    assert train(frame(spark, training), tmp_path / "run", test=frame(spark, tests)).metrics["accuracy"] == 1
