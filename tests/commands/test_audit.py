"""audit finds the faults that were planted in a corpus."""

import random
import re

import pytest
from samples import ROOT, SEGMENTED, frame, parquet, table

import textcat_spark
from textcat_spark.auditing import judges
from textcat_spark.commands.audit import audit
from textcat_spark.pipeline import ordered

LABELS = ["ant", "bee", "cat"]
FLIPPED = {f"d{number}": LABELS[number % 3] for number in range(100, 400, 20)}  # each with its true class
REPOSTED = range(20, 80)


def planted():
    rng, rows = random.Random(0), []
    for number in range(450):
        label = LABELS[number % 3]
        words = [f"{label}{rng.randrange(40)}" for _ in range(8)] * 2 + [f"w{rng.randrange(900)}" for _ in range(30)]
        words += ["byline"] * (label == "bee" and number % 2)
        rows.append((f"d{number}", LABELS[(number + 1) % 3] if f"d{number}" in FLIPPED else label, " ".join(words)))
    rows += [(f"r{number}", rows[number][1], rows[number][2] + " reposted") for number in REPOSTED]
    rows += [(f"c{number}", "ant", rows[0][2]) for number in range(40)] + [("other", "cat", rows[1][2])]
    rows += [("rare1", "dog", "w1 ant1 ant2"), ("rare2", "dog", "w2 bee1 bee2"), ("blank", "ant", " ")]
    rng.shuffle(rows)
    return rows


@pytest.fixture(scope="module")
def audited(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    return audit(parquet(folder / "corpus.parquet", planted()), folder / "run", ngrams=False, **SEGMENTED)


def groups(run):
    found = {}
    for row in table(run, "duplicates"):
        found.setdefault(row["group"], {})[row["id"]] = row["exact"], row["conflict"], row["size"], row["labels"]
    return found


def test_wrong_labels_lead_the_suspects_with_their_true_class_and_its_terms(audited):
    rows, expected = table(audited, "suspects"), FLIPPED | {"other": "bee"}
    assert {row["id"]: row["suggestion"] for row in rows[: len(expected)]} == expected
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    for row in rows[: len(expected)]:
        assert row["explanation"][0].startswith((row["suggestion"], "byline")) and row["score"] > 0.8
        assert row["excerpt"].startswith(row["suggestion"])
    assert not any(row["label"] == "dog" for row in rows)  # too small a class to judge
    assert any("2 documents were not judged" in note for note in audited.manifest["notes"])


def test_copies_conflicts_and_reposts_are_grouped(audited):
    found = list(groups(audited).values())
    assert found[0] == dict.fromkeys(["d0", *(f"c{number}" for number in range(40))], (True, False, 41, 1))
    reposts = [dict.fromkeys([f"d{number}", f"r{number}"], (False, False, 2, 1)) for number in REPOSTED]
    assert sorted(found[1:], key=min) == [dict.fromkeys(["d1", "other"], (True, True, 2, 2)), *reposts]
    totals = {"groups": 62, "documents": 163, "near_copies": 60, "groups_with_several_labels": 1}
    assert audited.metrics["duplicates"] == totals


def test_the_hold_out_is_trains_and_a_listed_marker_stops_being_a_term(audited, tmp_path):
    [marker] = [row for row in table(audited, "markers")[:1] if row["term"] == "byline"]
    assert marker["label"] == "bee" and marker["coverage"] == pytest.approx(0.5, abs=0.05) and marker["repeats"] == 1
    assert not any(row["term"].startswith("w") for row in table(audited, "markers"))
    options = {"segmenter": "whitespace", "stopwords": f"{audited.path}/markers.txt", "ngrams": False}
    options |= {"method": "chi", "top_k": 900, "weighting": "tf", "nb_type": "multinomial", "smoothing": 1}
    run = textcat_spark.train(audited.manifest["inputs"][0]["path"], tmp_path / "model", **options)
    assert "byline" not in {row["term"] for row in table(run, "counts")}
    tested = {row["id"] for row in table(run, "predictions")}
    split = sum((f"d{number}" in tested) != (f"r{number}" in tested) for number in REPOSTED)
    assert split and [audited.metrics["hold_out"][key] for key in ("documents", "with_near_copy")] == [
        len(tested),
        split,
    ]


def test_the_page_shows_the_findings(audited):
    page = audited.reader.read("report.html", bytes.decode)
    assert "62 hold 163 documents" in page and "<th>byline" in page
    assert re.search(r"reads like <b>(\w+)</b>.*\n<blockquote>.*<mark>\1\d", page)


def test_reposts_of_arbitrary_labels_flatter_the_hold_out(spark, tmp_path):
    rng = random.Random(1)
    rows = [(f"{n}", rng.choice("ab"), " ".join(f"w{rng.randrange(3000)}" for _ in range(30))) for n in range(600)]
    rows += [(f"r{name}", label, f"{text} reposted") for name, label, text in rows[:300]]
    run = audit(frame(spark, rows), tmp_path / "run", report_text=False, ngrams=False, **SEGMENTED)
    test = run.metrics["hold_out"]
    assert test["accuracy"] > 0.68 and test["accuracy_without"] == pytest.approx(0.5, abs=0.12)
    assert not any(row["excerpt"] for name in ("suspects", "duplicates") for row in table(run, name))


def test_count_runs_a_sample_and_a_sort_in_buckets_give_the_same_groups(audited, spark, tmp_path, monkeypatch):
    monkeypatch.setattr(ordered, "ROWS_AT_ONCE", 50)
    monkeypatch.setattr(judges, "SAMPLE_DOCUMENTS", 300)
    monkeypatch.setattr(judges, "MAX_LINEAR_CLASSES", 2)
    counted = textcat_spark.count(frame(spark, planted(), 3), tmp_path / "counts", **SEGMENTED)
    run = audit(counted, tmp_path / "run")
    assert list(groups(run).items()) == list(groups(audited).items())
    assert run.metrics["sample"]["documents"] < 350 and not run.metrics["sample"]["is_whole"]
    assert {row["id"] for row in table(run, "suspects")[:16]} == {*FLIPPED, "other"}


def test_the_manual_has_the_real_columns(audited):
    sections = (ROOT / "docs" / "audit.md").read_text("utf-8").split("\n## ")
    for name in ("suspects", "duplicates", "markers"):
        section = next(each for each in sections if f"\n`{name}/` " in each)
        assert re.findall(r"^\| `(\w+)` \| (\S+) \|", section, re.M) == audited.table(name).dtypes


def test_a_corpus_too_small_to_judge(spark, tmp_path):
    rows = [("1", "a", "x"), ("2", "a", "y"), ("3", "b", "z"), ("4", "b", "，")]
    run = audit(frame(spark, rows), tmp_path / "run", **SEGMENTED)
    assert [table(run, name) for name in ("suspects", "duplicates", "markers")] == [[], [], []]
    assert run.metrics["labels"]["judged"] == 0
