"""count, select and train as separate jobs, over several days' runs."""

import shutil
from collections import Counter

import numpy as np
import pytest
import xxhash
from samples import SEGMENTED, TEXTBOOK, corpus, frame, plain_counts, stored_counts, table, verdicts

from textcat_spark import UserError, count, select, train

FIT = {name: TEXTBOOK[name] for name in ("weighting", "nb_type", "smoothing")}


@pytest.fixture(scope="module")
def days(spark, tmp_path_factory):
    """The second day has one class only, and a record that is rejected."""
    parent = tmp_path_factory.mktemp("counts")
    late = [row for row in corpus()[300:] if row[1] == "cat"]
    count(frame(spark, [row for row in corpus() if row not in late]), parent / "01", **SEGMENTED)
    count(frame(spark, [("blank", "cat", ""), *late], 1), parent / "02", **SEGMENTED)
    return parent


def test_training_on_count_runs_equals_training_on_their_text(days, trained, tmp_path):
    run = train(days, tmp_path / "run", **TEXTBOOK)
    assert stored_counts(run) == stored_counts(trained)
    assert verdicts(run) == verdicts(trained)
    assert run.manifest["settings"]["segmenter"] == "whitespace"


def test_stored_documents_are_as_the_manual_describes(days):
    texts, found = {name: text for name, _, text in corpus()}, {}
    for block in table(days / "02", "documents"):
        starts, rows = np.frombuffer(block["starts"], "<i4"), np.frombuffer(block["rows"], "<u2")
        counts = np.frombuffer(block["counts"], f"<u{len(block['counts']) // len(rows)}")
        for number, term in enumerate(block["terms"]):
            for place in range(starts[number], starts[number + 1]):
                found.setdefault(block["id"][rows[place]], {})[term] = counts[place]
        for name, text_hash in zip(block["id"], block["text_hash"], strict=True):
            assert text_hash % 2**64 == xxhash.xxh3_64_intdigest(texts[name].encode())
    assert found == {name: Counter(text.split()) for name, label, text in corpus()[300:] if label == "cat"}


def test_select_sums_tables_and_train_names_the_leak(spark, days, tmp_path):
    chosen = select([days / "01", days / "02"], tmp_path / "terms", method="ig", top_k=40)
    frequencies = Counter()
    for (term, _), cell in plain_counts(corpus()).items():
        frequencies[term] += cell[0]
    scores = table(chosen, "scores")
    assert {row["term"]: row["df"] for row in scores} == {term: d for term, d in frequencies.items() if d > 1}
    best = [row["term"] for row in sorted(scores, key=lambda row: (-row["ig"], -row["df"], row["term"]))[:40]]
    run = train([days / "01", frame(spark, corpus(100, seed=5))], tmp_path / "run", vocabulary=chosen, **FIT)
    assert [row["term"] for row in table(run, "vocabulary")] == best
    leaked = sum(name.startswith("d0-") for name in verdicts(run))
    assert f"{leaked} test documents helped to choose --vocabulary" in run.manifest["notes"][-1]


def test_training_on_a_word_list(days, tmp_path):
    (tmp_path / "words.txt").write_text(" BEE1\nant1\n\nunheard\nant1\n")
    run = train(days, tmp_path / "run", vocabulary=tmp_path / "words.txt")
    assert [(row["term"], row["label"]) for row in table(run, "vocabulary")] == [
        ("bee1", "bee"),
        ("ant1", "ant"),
        ("unheard", None),
    ]


def test_runs_that_cannot_be_summed_are_refused(spark, days, trained, tmp_path):
    output = tmp_path / "out"
    shutil.copytree(days / "01", tmp_path / "copy")
    count(days / "01", tmp_path / "again")
    count(frame(spark, corpus(30, seed=9)), tmp_path / "stemmed", **SEGMENTED, stem=True)
    for inputs, message in [
        ([days, tmp_path / "copy"], "copy is given twice"),
        ([days, tmp_path / "again"], "again counts the same documents as .*01"),
        ([days, trained], "run is a train run"),
        ([days, tmp_path / "stemmed"], "stemmed were made with different --stem"),
    ]:
        for command in (select, train):
            with pytest.raises(UserError, match=message):
                command(inputs, output)
    with pytest.raises(UserError, match="different --segmenter"):
        train(days, output, segmenter="jieba")
    assert not output.exists()


def test_runs_that_share_most_of_ones_documents_are_refused(spark, days, tmp_path):
    count(frame(spark, corpus()[1:300]), tmp_path / "less-one", **SEGMENTED)
    count(frame(spark, corpus() + corpus(3000, seed=3)), tmp_path / "month", **SEGMENTED)
    for name in ("less-one", "month"):
        with pytest.raises(UserError, match="counted twice") as refusal:
            (select if name == "month" else train)([days, tmp_path / name], tmp_path / "out")
        assert str(tmp_path / name) in str(refusal.value) and str(days / "01") in str(refusal.value)


def test_the_repeats_of_a_feed_are_summed_with_a_note(spark, days, tmp_path):
    count(frame(spark, corpus()[:40] + corpus(60, seed=4)), tmp_path / "next", **SEGMENTED)
    run = select([days, tmp_path / "next"], tmp_path / "terms")
    assert run.manifest["documents"]["used"] == 500
    assert "40 of the 100 texts" in run.manifest["notes"][0]


def test_leftovers_and_damaged_days_do_not_block_their_parent(days, tmp_path):
    parent, damaged = shutil.copytree(days, tmp_path / "counts"), ["emptied", "half", "lost"]
    for number in range(40):
        (parent / f"00{number}").mkdir()
        (parent / f"00{number}" / "_SUCCESS").touch()
    for name in damaged:
        shutil.copytree(days / "02", parent / name)
    (parent / "lost" / "manifest.json").unlink()
    (parent / "emptied" / "manifest.json").write_text("")
    shutil.rmtree(parent / "half" / "documents")
    (parent / "latest").symlink_to(parent / "02")
    run = train(parent, tmp_path / "run", **TEXTBOOK)
    assert run.manifest["documents"]["used"] == 400
    assert all(f"/{name} is damaged" in note for name, note in zip(damaged, run.manifest["notes"], strict=True))


def test_count_takes_only_unset_text_settings_from_the_runs_beside_it(spark, days, tmp_path):
    shutil.copytree(days / "02", tmp_path / "02")
    run = count(frame(spark, [("1", "a", "the e-mails"), ("2", "b", "of running")]), tmp_path / "03", stem=True)
    assert {term for term, _ in stored_counts(run)} == {"the", "e-mails", "of", "run"}
    assert run.manifest["notes"][0].endswith("--segmenter, --stopwords.")
    assert [run.manifest["settings"][name] for name in ("segmenter", "stopwords", "stem")] == [
        "whitespace",
        ["none"],
        True,
    ]
