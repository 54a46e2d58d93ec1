"""A run is complete or visibly not, whatever happens to its job."""

import json
import shutil

import pytest
from parents import abandon, begin, current, finish, publish
from samples import SEGMENTED, TEXTBOOK, corpus, frame, manifest, snapshot, verdicts

from textcat_spark import GateError, UserError, evaluate, load_model, predict, train
from textcat_spark.runs import lock
from textcat_spark.runs.history import prune
from textcat_spark.runs.publication import Publication
from textcat_spark.storage.locations import LocalPath, locate


class Killed(BaseException):
    pass


@pytest.mark.parametrize("earlier", [True, False])
def test_a_kill_at_any_step_leaves_a_whole_run_and_the_retry_succeeds(tmp_path, monkeypatch, earlier):
    outcomes = set()
    for steps in range(1000):
        folder = tmp_path / str(steps)
        if earlier:
            publish(folder, "old")
        publication, left = begin(folder, "new"), iter(range(steps))
        with monkeypatch.context() as patch:
            for name in ("write", "delete", "move", "copy"):
                real = getattr(LocalPath, name)

                def mortal(*arguments, real=real, left=left):
                    if next(left, None) is None:
                        raise Killed
                    return real(*arguments)

                patch.setattr(LocalPath, name, mortal)
            try:
                finish(publication, "new")
                break
            except Killed:
                abandon(publication)
        try:
            outcome = current(folder)
        except UserError as error:
            assert not earlier and "incomplete" in str(error)
            outcome = None
        if (folder / "manifest.json").exists():  # what other tools read is whole too
            assert (folder / "model" / "b").read_text() == manifest(folder)["run_id"]
        outcomes.add(outcome)
        publish(folder, "retry", overwrite=outcome is not None)
        assert current(folder) == "retry"
        assert sorted(path.name for path in folder.iterdir()) == [
            "_textcat-spark-train-retry",
            "manifest.json",
            "metrics.json",
            "model",
        ]
    assert outcomes == {"old" if earlier else None, "new"}


def test_two_jobs_cannot_share_an_output(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 0.05)
    first = begin(tmp_path / "run", "first")
    late = Publication(locate(tmp_path / "run"), "train", "late", overwrite=False)
    with pytest.raises(UserError, match="Another job is writing"):
        begin(tmp_path / "run", "second")
    finish(first, "first")
    with pytest.raises(UserError, match="already exists"):
        _ = late.staging
    late.close()
    assert current(tmp_path / "run") == "first"


def test_a_stalled_job_that_lost_its_output_publishes_nothing(tmp_path):
    stalled = begin(tmp_path, "stalled")
    abandon(stalled)
    publish(tmp_path, "second")
    with pytest.raises(RuntimeError, match="took over"):
        finish(stalled, "stalled")
    stalled.close()
    assert current(tmp_path) == "second"


@pytest.mark.parametrize("overwrite", [False, True])
def test_only_our_own_folders_are_replaced(trained, tmp_path, overwrite):
    shutil.copytree(trained, tmp_path / "models" / "run")
    (tmp_path / "data" / "model").mkdir(parents=True)
    (tmp_path / "data" / "manifest.json").write_text('{"name": "an app"}')
    (tmp_path / "data" / "a.tsv").write_text("label\ttext\na\tx\nb\ty\n")
    data, before = tmp_path / "data" / "a.tsv", snapshot(tmp_path)
    for inputs, output in [
        (data, data),
        (data, data.parent),
        (trained.parent / "corpus.parquet", data.parent),
        (data, tmp_path / "models"),
        (data.parent, data.parent / "run"),
    ]:
        with pytest.raises(UserError, match=r"Choose another|not a file"):
            train(inputs, output, overwrite=overwrite)
    for model in (trained, tmp_path / "models" / "run"):
        with pytest.raises(UserError, match="Choose another"):
            predict(model, data, tmp_path / "models" / "run", overwrite=overwrite)
    assert snapshot(tmp_path) == before


def test_a_parent_stands_for_its_newest_good_run_and_keeps_the_last_n(tmp_path):
    for name in "dcb":
        publish(tmp_path / name, name)
    publish(tmp_path / "failed", "failed", passed=False)
    abandon(begin(tmp_path / "crashed", "crashed"))
    (tmp_path / "mine").mkdir()
    (tmp_path / "d" / "notes.txt").write_text("mine")
    assert (current(tmp_path), current(tmp_path / "d")) == ("b", "d")
    assert prune(locate(tmp_path / "b"), "train", keep=2) == ["d", "crashed"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "c", "d", "failed", "mine"]
    assert [path.name for path in (tmp_path / "d").iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("name", ["2027-01-{:02}", "day=202701{:02}", "news_2027.1.{}"])
def test_doing_an_old_day_again_costs_no_later_day(tmp_path, name):
    for day in (11, 10, 9, 2, 1):
        publish(tmp_path / name.format(day), str(day))
    assert prune(locate(tmp_path / name.format(1)), "train", keep=2) == [name.format(9), name.format(2)]
    assert {path.name for path in tmp_path.iterdir()} == {name.format(day) for day in (11, 10, 1)}


def test_a_failed_gate_keeps_its_report_and_the_earlier_model(spark, trained, tmp_path):
    shutil.copytree(trained, tmp_path / "run")
    with pytest.raises(GateError, match=r"accuracy is 0\.\d+, below --min-accuracy 0\.99") as failure:
        train(
            frame(spark, corpus(signal=0)), tmp_path / "run", overwrite=True, min_accuracy=0.99, **SEGMENTED, **TEXTBOOK
        )
    assert failure.value.run.part("report.html").exists()
    assert load_model(tmp_path).run.run_id == manifest(trained)["run_id"]


def test_damaged_and_newer_runs_are_refused_by_name(trained, tmp_path):
    def flip(path):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 255
        path.write_bytes(data)

    newer = json.dumps(manifest(trained) | {"format_version": 3})
    for name, harm, message in [
        ("newer", lambda run: (run / "manifest.json").write_text(newer), "has format version 3"),
        ("cut", lambda run: (run / "manifest.json").write_text("{"), "is damaged: manifest.json"),
        ("lost", lambda run: (run / "model" / "text.json").unlink(), "is damaged: model/text.json is missing"),
        ("flipped", lambda run: flip(run / "model" / "classifier.npz"), "is damaged: model/classifier.npz"),
    ]:
        harm(shutil.copytree(trained, tmp_path / name))
        with pytest.raises(UserError, match=f"{name} {message}"):
            load_model(tmp_path / name)


def test_everything_works_on_another_hadoop_file_system(spark, trained, tmp_path):
    spark.sparkContext._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.runs.link./data", tmp_path.as_uri())
    shutil.copy(trained.parent / "corpus.parquet", tmp_path)
    shutil.copytree(trained, tmp_path / "m [1] 100%" / "01")
    (tmp_path / "stop.txt").write_text("unheard\n")
    root = "viewfs://runs/data"
    settings = TEXTBOOK | {"segmenter": "whitespace", "stopwords": f"{root}/stop.txt", "keep_runs": 1}
    run = train(f"{root}/corpus.parquet", f"{root}/m [1] 100%/01", overwrite=True, **settings)
    assert run.run_id != manifest(trained)["run_id"]
    assert verdicts(tmp_path / "m [1] 100%" / "01") == verdicts(trained)
    measured = evaluate(f"{root}/m [1] 100%", f"{root}/corpus.parquet", f"{root}/out")
    assert measured.table("predictions").where(f"run_id = '{run.run_id}'").count() == 400


def test_a_large_run_is_copied_by_tasks(viewfs, tmp_path, monkeypatch):
    publish(f"{viewfs}/run", "old")
    monkeypatch.setattr("textcat_spark.storage.tasks.DRIVER_REMOTE_BYTES", 0)
    monkeypatch.setattr("textcat_spark.storage.hadoop.HadoopPath.copy", None)  # on the driver alone
    publish(f"{viewfs}/run", "new")
    assert current(tmp_path / "run") == "new" and not list((tmp_path / "run").glob("_staging*"))


def test_overwriting_keeps_the_users_files_and_never_writes_over_one(tmp_path):
    publish(tmp_path, "old")
    mine = ["model/mine.txt", "report.html", "results/mine.csv"]
    for name in mine:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    publish(tmp_path, "new")
    assert current(tmp_path) == "new"
    before, clashing = snapshot(tmp_path), begin(tmp_path, "clash")
    (clashing.staging / "report.html").write(b"ours")
    with pytest.raises(UserError, match="html is in the way"):
        finish(clashing, "clash")
    clashing.close()
    assert snapshot(tmp_path) == before and all(before[tmp_path / name] == b"mine" for name in mine)


def test_a_link_inside_a_run_is_not_followed(tmp_path):
    publish(tmp_path / "run", "old")
    (tmp_path / "run" / "model").rename(tmp_path / "moved")
    (tmp_path / "run" / "model").symlink_to(tmp_path / "moved")
    before, publication = snapshot(tmp_path / "moved"), begin(tmp_path / "run", "new")
    with pytest.raises(UserError, match="model is in the way"):
        finish(publication, "new")
    publication.close()
    assert snapshot(tmp_path / "moved") == before and current(tmp_path / "run") == "old"


def test_failed_gates_replace_each_other_and_a_good_run_clears_them(tmp_path):
    publish(tmp_path, "good")
    (tmp_path / "metrics.json").unlink()  # its model is still good
    for name in ("bad", "worse"):
        publish(tmp_path, name, passed=False)
        assert (current(tmp_path), manifest(tmp_path / "_failed")["run_id"]) == ("good", name)
    publish(tmp_path, "better")
    assert len(list(tmp_path.iterdir())) == 4 and current(tmp_path) == "better"
