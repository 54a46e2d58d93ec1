"""Runs that a release wrote must open in every later one. Never rewrite tests/stored/: add a folder to it."""

import json

import pytest
from samples import ROOT, stored_counts, table

from textcat_spark import load_model, open_run, select, train

VERSIONS = pytest.mark.parametrize("stored", sorted((ROOT / "tests" / "stored").iterdir()), ids=lambda path: path.name)


@VERSIONS
@pytest.mark.parametrize("classifier", ["nb", "knn", "c45", "linear"])
def test_a_model_gives_the_answers_that_it_gave_when_it_was_stored(spark, stored, classifier):
    expected = json.loads((stored / "answers.json").read_text("utf-8"))
    found = load_model(stored / classifier).predict(expected["texts"], explain=True)
    for answer, then in zip(found, expected[classifier], strict=True):
        assert answer == then | {"probability": pytest.approx(then["probability"], abs=1e-6)}


@VERSIONS
def test_a_count_run_still_selects_and_trains(spark, stored, tmp_path):
    chosen = select(stored / "count", tmp_path / "terms", top_k=40)
    assert table(chosen, "vocabulary") == table(stored / "select", "vocabulary")
    run = train(stored / "count", tmp_path / "run", vocabulary=stored / "select", test_fraction=0)
    assert stored_counts(run) == stored_counts(stored / "count")
    assert open_run(stored / "nb").table("vocabulary").count() == 40
