"""Runs that a release wrote must open in every later one. Never rewrite tests/stored/: add a folder to it."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import ROOT, SAMPLE, frame, snapshot, stored_counts, table

from textcat_spark import UserError, count, load_model, open_run, select, train
from textcat_spark.runs.schemas import DOCUMENTS

VERSIONS = pytest.mark.parametrize("stored", sorted((ROOT / "tests" / "stored").iterdir()), ids=lambda path: path.name)


@VERSIONS
def test_every_model_gives_the_answers_that_it_gave_when_it_was_stored(spark, stored):
    expected = json.loads((stored / "answers.json").read_text("utf-8"))
    texts = expected.pop("texts")
    assert expected.keys() >= {"nb", "knn", "c45", "linear"}
    for name, answers in expected.items():
        for answer, then in zip(load_model(stored / name).predict(texts, explain=True), answers, strict=True):
            chances = {key: pytest.approx(value, abs=1e-6) for key, value in then.items() if key.startswith("probab")}
            assert answer == then | chances


def test_a_count_run_of_several_labels_still_selects_and_trains(spark, tmp_path):
    stored = ROOT / "tests" / "stored" / "format-2"
    chosen = select(stored / "count-tags", tmp_path / "terms", top_k=40)
    assert table(chosen, "vocabulary") == table(stored / "select-tags", "vocabulary")
    run = train(stored / "count-tags", tmp_path / "run", vocabulary=chosen.path, test_fraction=0)
    assert stored_counts(run) == stored_counts(stored / "count-tags")


@VERSIONS
def test_a_count_run_still_selects_and_trains(spark, stored, tmp_path):
    chosen = select(stored / "count", tmp_path / "terms", top_k=40)
    assert table(chosen, "vocabulary") == table(stored / "select", "vocabulary")
    run = train(stored / "count", tmp_path / "run", vocabulary=stored / "select", test_fraction=0)
    assert stored_counts(run) == stored_counts(stored / "count")
    assert open_run(stored / "nb").table("vocabulary").count() == 40


@VERSIONS
def test_old_runs_are_overwritten_pruned_and_mended_like_new_ones(spark, stored, tmp_path):
    for name in ("2027-01-01", "2027-01-02", "2027-01-03"):
        shutil.copytree(stored / "count", tmp_path / name)
    (tmp_path / "2027-01-01" / "counts" / "mine.txt").write_text("mine")
    (tmp_path / "2027-01-02" / "_staging-20270102T020000Z-0123abcd" / "counts").mkdir(parents=True)
    (tmp_path / "2027-01-03" / "manifest.json").write_text("")
    run = count(SAMPLE, tmp_path / "2027-01-03", overwrite=True, keep_runs=1)
    left = {str(path.relative_to(tmp_path)) for path, data in snapshot(tmp_path).items() if data is not False}
    ours = {"manifest.json", f"_textcat-spark-count-{run.run_id}", *run.manifest["files"]}
    assert left == {"2027-01-01/counts/mine.txt", *(f"2027-01-03/{path}" for path in ours)}


@VERSIONS
def test_zeroed_bytes_in_an_old_runs_documents_never_reach_the_compiled_loops(spark, stored, tmp_path):
    file = next((shutil.copytree(stored / "count", tmp_path / "count") / "documents").iterdir())
    data = file.read_bytes()
    for column in ("text_hash", "terms", "starts", "rows", "counts"):
        chunk = pq.read_metadata(pa.BufferReader(data)).row_group(0).column(DOCUMENTS.names.index(column))
        end = chunk.data_page_offset + chunk.total_compressed_size - 8
        file.write_bytes(data[: end - 400] + bytes(400) + data[end:])
        with pytest.raises(UserError, match=f"is damaged: documents/{file.name}"):
            train(tmp_path / "count", tmp_path / "run")


def test_a_nightly_job_goes_on_with_its_stored_days_and_their_older_rules(spark, tmp_path):
    stored = ROOT / "tests" / "stored" / "format-1"
    shutil.copytree(stored / "count", tmp_path / "days" / "2027-01-01")
    rows = [(str(n), ["体育", "财经"][n % 2], f"when <b>C++</b> 12306 day{n}") for n in range(20)]
    today = count(frame(spark, rows), tmp_path / "days" / "2027-01-02", stopwords="default")
    assert "the rules for terms" in today.manifest["notes"][0] and "2027-01-01" in today.manifest["notes"][0]
    assert {term for term, _ in stored_counts(today) if not term.startswith("day")} == {"b", "c"}
    run = train(tmp_path / "days", tmp_path / "run", test_fraction=0, stopwords="default")
    assert stored_counts(run) == stored_counts(stored / "count") | stored_counts(today)
    elsewhere = count(frame(spark, rows), tmp_path / "new" / "2027-01-02")
    assert {term for term, _ in stored_counts(elsewhere) if not term.startswith("day")} == {"when", "c++", "12306"}
    with pytest.raises(UserError, match="different rules for terms"):
        train([stored / "count", elsewhere], tmp_path / "mixed")
