"""Whatever happens to a run's files, a job gives the same result or says which file is at fault."""

import os
import random
import shutil
import threading

import pytest
from samples import SEGMENTED, TEXTBOOK, corpus, frame, manifest, parquet, table, verdicts

from textcat_spark import UserError, count, load_model, open_run, predict, select, train
from textcat_spark.cli import main
from textcat_spark.runs import files

TEXTS = [text for _, _, text in corpus(30, seed=7)]
KNN = {"classifier": "knn", "neighbours": 5, "top_k": 60, **SEGMENTED}


def flips(run, names, number):
    """Flip one bit at a time, taking the files in turn. Gives the file's path within the run."""
    rng = random.Random(0)
    paths = [path for path in sorted(run.rglob("*")) if path.is_file() and path.relative_to(run).parts[0] in names]
    for turn in range(number):
        path = paths[turn % len(paths)]
        whole = path.read_bytes()
        if whole:
            place = rng.randrange(len(whole))
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << rng.randrange(8)]) + whole[place + 1 :])
            yield str(path.relative_to(run))
            path.write_bytes(whole)


def same_or_named(job, expected, name):
    try:
        assert job() == expected, name
    except UserError as error:
        assert f"is damaged: {name}" in str(error) or "format version" in str(error)
        return True
    return False


def test_flipped_bits_in_a_model(trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")

    def job():
        return load_model(run).predict(TEXTS, explain=True)

    expected = job()
    noticed = {name for name in flips(run, ["model", "manifest.json"], 300) if same_or_named(job, expected, name)}
    assert len(noticed) == 5


def test_flipped_bits_in_a_count_run(spark, tmp_path):
    """FLIPS=200 is the full test."""
    for day in (1, 2):
        count(frame(spark, corpus(60, seed=day), 1), tmp_path / "days" / str(day), **SEGMENTED)
    days = [tmp_path / "days" / name for name in "12"]

    def selected():
        return table(select(days, tmp_path / "terms", overwrite=True), "vocabulary")

    def trained():
        return verdicts(train(days, tmp_path / "run", overwrite=True, classifier="c45", top_k=20, weighting="tf"))

    expected = {job: job() for job in (selected, trained)}
    names = ["counts", "documents", "hashes", "manifest.json", "text.json"]
    for name in flips(days[0], names, int(os.environ.get("FLIPS", 5))):
        noticed = [same_or_named(job, result, name) for job, result in expected.items()]
        assert any(noticed) or name == "manifest.json"


def test_a_parent_passes_over_a_model_with_a_flipped_bit(trained, tmp_path, caplog):
    for name in ("2027-01-01", "2027-01-02"):
        shutil.copytree(trained, tmp_path / name)
    name = next(flips(tmp_path / "2027-01-02", ["model"], 1))
    assert load_model(tmp_path).run.path.endswith("01")
    assert f"2027-01-02 is damaged: {name}" in caplog.text


def test_tables_of_many_files_are_checked_on_another_file_system(spark, viewfs, tmp_path, monkeypatch):
    data = frame(spark, corpus(), 3)
    run = count(data, f"{viewfs}/day=1", **SEGMENTED)
    assert run.manifest["checksums"] == {
        path: files.checksum((tmp_path / "day=1" / path).read_bytes()) for path in run.manifest["files"]
    }
    assert train(run, tmp_path / "run", **TEXTBOOK).manifest["documents"]["used"] == 400
    for checks in tmp_path.rglob(".*.crc"):
        checks.unlink()
    name = next(flips(tmp_path / "day=1", ["documents"], 1))
    with pytest.raises(UserError, match=f"is damaged: {name}"):
        train(run, tmp_path / "again", **TEXTBOOK)


def test_a_lazy_result_belongs_to_one_model(spark, trained, tmp_path):
    data = parquet(tmp_path / "data.parquet", corpus(signal=0.5))
    shutil.copytree(trained, tmp_path / "nb")
    old = train(data, tmp_path / "knn", **KNN)
    by_knn, by_nb, vocabulary = predict(old, data), predict(tmp_path / "nb", data), old.table("vocabulary")
    answers = by_nb.collect()
    train(frame(spark, corpus(seed=1, signal=0)), tmp_path / "knn", overwrite=True, **KNN)
    shutil.rmtree(tmp_path / "nb")
    assert by_nb.collect() == answers
    with pytest.raises(Exception, match=r"model/examples/.* is missing"):
        by_knn.collect()
    with pytest.raises(Exception, match=r"does not exist|FILE_NOT_EXIST"):
        vocabulary.collect()
    with pytest.raises(UserError, match="being replaced"):
        _ = old.metrics


@pytest.mark.parametrize("change", ["overwritten", "pruned"])
def test_predicting_while_the_model_changes(spark, tmp_path, change):
    data, models = parquet(tmp_path / "data.parquet", corpus(100)), tmp_path / "models"
    answers = {}

    def fit(seed):
        name = "run" if change == "overwritten" else f"2027-01-0{seed}"
        run = train(frame(spark, corpus(100, seed)), models / name, overwrite=True, keep_runs=1, **KNN)
        answers[run.run_id] = [each["prediction"] for each in load_model(run).predict([row[2] for row in corpus(100)])]

    fit(1)
    trainer = threading.Thread(target=lambda: [fit(seed) for seed in (2, 3)])
    trainer.start()
    seen = []
    while trainer.is_alive():
        try:
            predict(models, data, tmp_path / "out", overwrite=True)
            seen.append(table(tmp_path / "out", "predictions"))
        except UserError as error:
            assert "being replaced" in str(error)
    assert seen and len(answers) == 3
    for rows in seen:
        assert [row["prediction"] for row in rows] == answers[rows[0]["run_id"]]


def test_labels_stay_text(spark, tmp_path, capsys):
    forged = 'bee\x1b[2J\x9b\u202e\nelif "x" > 0: cat'
    rows = [(name, forged if label == "bee" else label, text) for name, label, text in corpus(signal=0.5)]
    data = parquet(tmp_path / "data.parquet", rows)
    unseen = [(name, f"{label}\x1b]0;\n!", f"{text} new") for name, label, text in rows]
    tests = parquet(tmp_path / "tests.parquet", unseen)
    options = ["--classifier", "c45", "--top-k", "30", "--weighting", "tf"]
    assert main(["train", str(data), "--test", str(tests), "-o", str(tmp_path / "run"), *options]) == 0
    assert main(["predict", str(tmp_path / "run"), "--text", "bee1 bee2 bee3"]) == 0
    shown = "".join(capsys.readouterr()) + (tmp_path / "run" / "model" / "rules.txt").read_text()
    assert "has no class" in shown and not set(shown) & set("\x1b\x9b\u202e")
    assert not any(line.startswith(('elif "x"', "!")) for line in shown.splitlines())
    assert forged in manifest(tmp_path / "run")["classes"] and open_run(tmp_path / "run").metrics["accuracy"] == 0
