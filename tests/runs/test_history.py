"""Which run a parent stands for, and what pruning may delete."""

import datetime
import random
import shutil

import pytest
from parents import abandon, begin, current, finish, publish
from samples import snapshot

from textcat_spark import UserError
from textcat_spark.runs.history import prune
from textcat_spark.storage.locations import locate


def pruned(parent, written, keep):
    """The names that are left, and the notes."""
    notes = []
    prune(locate(f"{parent}/{written}"), "train", keep, notes.append)
    return {entry.location.name for entry in locate(parent).entries()}, " ".join(notes)


@pytest.mark.parametrize("hadoop", [False, True])
def test_links_are_never_followed_counted_or_deleted(tmp_path, request, hadoop):
    publish(tmp_path / "elsewhere", "elsewhere")
    for name in ("old", "new"):
        publish(tmp_path / "models" / name, name)
    publish(tmp_path / "later", "later")
    for name, target in {"production": "elsewhere", "latest": "models/new", "next": "later"}.items():
        (tmp_path / "models" / name).symlink_to(tmp_path / target)
    left, notes = pruned(f"{request.getfixturevalue('viewfs') if hadoop else tmp_path}/models", "new", keep=1)
    assert left == {"new", "production", "latest", "next"} and "production" in notes
    assert [current(tmp_path / name) for name in ("models", "elsewhere", "later")] == ["new", "elsewhere", "later"]


@pytest.mark.parametrize(
    "names",
    [
        ["2027-11", "2027-12", "2027-13", "2027-14"],
        ["2026-W52", "2026-W53", "2027-W01", "2027-W02"],
        ["27-02-2027_0215", "28-02-2027_0215", "01-03-2027_0215", "03-03-2027_0215"],
        ["12-30-2026-02-15", "12-31-2026-02-15", "01-01-2027-01-15", "01-02-2027-01-05"],
        ["30122026", "31122026", "01012027", "02012027"],
        ["v8", "v9", "v10", "v11"],
        ["zebra", "yak", "x", "walrus"],
    ],
    ids=lambda names: names[0],
)
def test_the_newest_stay_whatever_their_names(tmp_path, names):
    for name in names:
        publish(tmp_path / name, name)
    assert current(tmp_path) == names[-1]
    assert pruned(tmp_path, names[-1], keep=2) == (set(names[2:]), "")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2026-12-01", "2027-01-09"),
        ("2026-12", "2027-01"),
        ("v2_20270109T0215", "v2_20270109T1400"),
        ("2027年1月9日", "2027年1月10日"),
    ],
)
def test_retraining_an_old_date_changes_neither_the_model_nor_what_is_kept(tmp_path, old, new):
    publish(tmp_path / new, "new")
    publish(tmp_path / old, "old")
    assert current(tmp_path) == "new"
    assert pruned(tmp_path, old, keep=1)[0] == {old, new}
    assert pruned(tmp_path, new, keep=1)[0] == {new}


def test_where_the_order_is_in_doubt_only_what_is_old_by_every_reading_goes(tmp_path):
    for name in ("2027-10", "2027-14", "2027-11", "2027-12", "2027-01-05"):
        publish(tmp_path / name, name)
    left, notes = pruned(tmp_path, "2027-01-05", keep=1)
    assert left == {"2027-14", "2027-12", "2027-01-05"} and "2027-14" in notes


def test_a_running_job_is_no_abandoned_attempt(tmp_path):
    running = begin(tmp_path / "running", "running")
    publish(tmp_path / "run", "run")
    assert pruned(tmp_path, "run", keep=1)[0] == {"run", "running"}
    finish(running, "running")
    assert current(tmp_path) == "running"


def test_another_programs_folder_is_untouched(tmp_path):
    for name in ("_staging-2027/a", "results/a", "manifest.json", "_lock-mine", "model/text.json"):
        (tmp_path / "other" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "other" / name).write_text("{}")
    before = snapshot(tmp_path / "other")
    publish(tmp_path / "run", "run")
    assert "other" in pruned(tmp_path, "run", keep=5)[1]
    with pytest.raises(UserError, match="no job of ours wrote it"):
        publish(tmp_path / "other", "other")
    assert snapshot(tmp_path / "other") == before


HARMS = {
    "empty manifest": lambda run: (run / "manifest.json").write_text(""),
    "no manifest": lambda run: (run / "manifest.json").unlink(),
    "half removed": lambda run: shutil.rmtree(run / "model"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_run_is_passed_over_never_counted_and_can_be_replaced(tmp_path, caplog, harm):
    for day in (1, 2, 3, 4):
        publish(tmp_path / f"2027-01-0{day}", str(day))
    for day in (2, 4):
        HARMS[harm](tmp_path / f"2027-01-0{day}")
    assert current(tmp_path) == "3"
    assert "2027-01-04 is damaged" in caplog.text and ("2027-01-02 is damaged" in caplog.text or harm == "half removed")
    assert len(pruned(tmp_path, "2027-01-03", keep=2)[0]) == 4
    with pytest.raises(UserError, match="--overwrite"):
        publish(tmp_path / "2027-01-04", "mended", overwrite=False)
    publish(tmp_path / "2027-01-04", "mended")
    assert current(tmp_path) == "mended"
    assert pruned(tmp_path, "2027-01-04", keep=2)[0] == {"2027-01-03", "2027-01-04"}


NAMINGS = ["{:%Y-%m-%d}", "dt={:%Y%m%d}", "{:%d-%m-%Y}_0215", "{:%m.%d.%Y}", "{:%G-%V}", "{:%G-W%V}", "a [1] {:%j %Y}"]


@pytest.mark.parametrize("seed", range(60))
def test_pruning_removes_nothing_but_our_own_older_runs_and_attempts(tmp_path, seed):
    """Each run is of a later week than the one before, but they are not all made in that order."""
    rng, parent = random.Random(seed), tmp_path / "parent"
    namings = rng.sample(NAMINGS, rng.choice([1, 1, 2]))
    first = datetime.date(2026, 11, 2) + datetime.timedelta(rng.randrange(200))
    names = [rng.choice(namings).format(first + datetime.timedelta(7 * week)) for week in range(rng.randint(2, 8))]
    made = names if len(namings) > 1 else rng.choice([names, rng.sample(names, len(names))])
    failed = set(rng.sample(made[:-1], 1)) if rng.random() < 0.3 else set()
    for number, name in enumerate(made):
        publish(parent / name, str(number), passed=name not in failed)
    ours = set(snapshot(parent))
    abandon(begin(parent / "attempt", "attempt"))
    attempt = set(snapshot(parent)) - ours
    for folder in (tmp_path / "outside", parent / "_hidden"):
        publish(folder, "theirs")
    for name in (
        "2020-01-01/_staging-2027/x",
        "2020-01-01/manifest.json",
        "2020-01-02",
        f"{rng.choice(names)}/model/c",
    ):
        (parent / name).parent.mkdir(parents=True, exist_ok=True)
        (parent / name).write_text("{}")
    links = {"2019-01-01": tmp_path / "outside", "latest": parent / made[-1], "gone": tmp_path / "nothing"}
    for name, target in (links | {f"{rng.choice(names)}/counts": tmp_path / "outside" / "model"}).items():
        (parent / name).symlink_to(target)
    before, serving, keep = snapshot(tmp_path), current(parent), rng.randint(1, 3)

    prune(locate(parent / made[-1]), "train", keep)
    after = snapshot(tmp_path)
    good = [name for name in names if name not in failed]
    older = {
        parent / name
        for name in names
        if name != made[-1] and sum(g in names[names.index(name) + 1 :] for g in good) >= keep
    }
    may_go = attempt | {path for path in ours if older & {path, *path.parents}}
    changed = {path for path in before if after.get(path) != before[path]}
    assert changed <= may_go and not attempt & after.keys() and after.keys() <= before.keys()
    assert current(parent) == serving
    if made == names and len(namings) == 1:
        assert not any((folder / "manifest.json").exists() for folder in older)
