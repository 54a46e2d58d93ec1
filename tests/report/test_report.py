"""The report's content and size."""

import html
import itertools
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from reports import compared, production_figures
from reports import trained as training
from samples import PLAIN, manifest, stored_counts, table

import textcat_spark
from textcat_spark.cli.arguments import parse
from textcat_spark.model.metrics import Outcomes, metrics
from textcat_spark.report import Report
from textcat_spark.report.charts import validation_curves
from textcat_spark.report.command import command_line
from textcat_spark.report.marks import marked
from textcat_spark.settings import TrainSettings


def words(report: Report) -> str:
    body = report.render().decode().partition("<body>")[2].partition("<script>")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_a_training_report_shows_its_run() -> None:
    report = training()
    report.manifest["notes"] = ["Mind the leak."]
    report.manifest["failed_gate"] = "The gate failed: accuracy."
    report.manifest["reduction"] = {"before": 40, "after": 4, "rate": 0.9, "core": ["核心"]}
    text = words(report)
    expected = [f"Accuracy {report.metrics['accuracy']:.1%}", "Mind the leak.", "The gate failed: accuracy."]
    expected += ['method = "chi" ngrams = false', "keeps 4 of 40 terms", "核心", "Rejected: empty text 3"]
    expected += ["银行 赞助了 比赛", "ig, 5,000 terms: 90.0%"]
    assert [part for part in expected if part not in text] == []


def test_intervals_thresholds_a_baseline_and_a_refit_are_shown() -> None:
    report = training()
    report.metrics.update(production_figures(["体育", "财经", "科技"]))
    report.manifest["refit"], report.manifest["documents"]["training"] = {"documents": 1000}, 800
    text = words(report)
    expected = ["95% interval: 81.1 to 88.3%", "unseen test documents", "seen documents 99.1% on 321"]
    expected += ["Top-2 accuracy 97.5%", "体育 never 0 0 – – –", "财经 80.0% 200 140 70.0% 96.0% 97.0%"]
    expected += ["From probability 80.0%: coverage 70.0%, precision 96.0%", ": significantly worse (p = 1e-05)"]
    expected += ["科技 50 80.0% 87.5% -7.5", "refit on all 1,000 documents", "fit on 800 training documents"]
    assert [part for part in expected if part not in text] == []


def test_a_run_that_measured_and_chose_nothing_says_so() -> None:
    report = replace(training(), metrics=metrics(Outcomes()), mistakes=[])
    report.manifest.update(chosen={}, validation={"documents": 0, "curves": []})
    text = words(report)
    assert "not measured" in text and "There are no curves" in text and "Confusion" not in text


@pytest.mark.parametrize("excerpt", [{}, {"excerpt": None}])
def test_mistakes_without_text(excerpt: dict[str, None]) -> None:
    report = training()
    del report.mistakes[0]["excerpt"]
    report.mistakes[0].update(excerpt)
    assert "Document text is left out" in words(report) and "None" not in words(report)


def test_terms_from_a_word_list_have_no_score_or_class() -> None:
    vocabulary = pa.table({"rank": [1], "term": ["罕见"], "score": [None], "label": [None]})
    assert "罕见 1 –" in words(replace(training(), vocabulary=vocabulary))


@pytest.mark.parametrize("f1", [0.0, 0.9, 1.0])
def test_a_curve_of_one_point(f1: float) -> None:
    report = training()
    report.manifest["validation"]["curves"] = [{"method": "chi", "top_k": 1, "macro_f1": f1}]
    assert report.render().count(b"<circle") == 1


def test_sizes_stand_on_a_logarithmic_axis_and_no_tick_is_beyond_a_percentage() -> None:
    for low, high in itertools.combinations_with_replacement(np.linspace(0, 1, 15), 2):
        rows = [{"method": "chi", "top_k": size, "macro_f1": f1} for size, f1 in ((10, low), (100, low), (1000, high))]
        svg = ElementTree.fromstring(validation_curves(rows)[0].svg)
        assert np.diff([float(dot.get("cx")) for dot in svg.iter("circle")], 2) == pytest.approx(0, abs=0.2)
        ticks = [float(label.text[:-1]) for label in svg.iter("text") if label.text.endswith("%")]
        assert 0 <= min(ticks) <= 100 * low + 1e-9 and 100 * high - 1e-9 <= max(ticks) <= 100


@pytest.mark.parametrize("folds", [1, 3])
def test_a_comparison_marks_the_best_and_the_smallest(folds: int) -> None:
    report = compared(folds)
    text = words(report)
    assert "chi best nb 5,000 no" in text and "chi smallest nb 1,000 no" in text
    assert ("±" in text) == (folds > 1)
    assert report.render().count(b"<svg") == 2


def test_a_huge_run_gives_a_bounded_page_that_says_what_it_left_out() -> None:
    report = training([f"类别{i}" for i in range(30)], [f"词语{i}" for i in range(100_000)])
    labels = [f"类别{i}" for i in range(5000)]
    cells = [[700, 900, 12345], *([700, i, 1] for i in range(40)), *([i, i, 5] for i in range(5000))]
    report.metrics["confusion"] = {"labels": labels, "cells": cells}
    report.manifest["classes"] = dict.fromkeys(labels, 9) | {"类别700": 99}
    text = words(report)
    assert len(report.render()) < 1_500_000
    assert "30 most confused of 5,000" in text and "2,000 of 100,000" in text and "Showing 2,000: the" in text
    assert "类别900 12,345 类别0 1 类别1 1 类别2 1 37 for 37 other classes" in text and "31 for 31 other" in text


def test_a_comparison_states_its_models_and_which_differences_are_significant() -> None:
    report = compared(3)
    for row in report.metrics["settings"]:
        row.update(wins=2, losses=30, p_value=None if row["best"] else 0.0004, worse=row["top_k"] == 100)
    text = words(report)
    assert 'nb weighting = "tfidf" , smoothing = 0.1' in text
    assert (text.count("0.0004"), text.count("0.0004 worse")) == (5, 2)


@pytest.mark.parametrize(
    ("text", "terms", "expected"),
    [
        ("銀行贊助了比賽", ["银行", "#赛"], ["銀行", "賽"]),
        ("A cat, a CAT… concatenate ＣＡＴ", ["cat"], ["cat", "CAT", "ＣＡＴ"]),
        ("Policies of police", ["polici"], ["Policies"]),
        ("bank of China, but not this bank", ["bank china"], ["bank", "China"]),
        ("ﬁne c++ (x) #", ["fine", "c++", "(", "#"], ["ﬁne", "c++", "(", "#"]),
    ],
)
def test_terms_are_marked_as_the_text_spells_them(text: str, terms: list[str], expected: list[str]) -> None:
    pieces = marked(text, terms, replace(PLAIN, stem=True))
    assert "".join(piece for piece, _ in pieces) == text
    assert [piece for piece, is_term in pieces if is_term] == expected


def test_the_command_parses_back_to_the_settings_and_deletes_nothing() -> None:
    given = {"remove": ["^By .*, $", "-x"], "text_column": ["标题", "body"], "header": False, "separator": "\t"}
    given |= {"min_score": -1e-9, "method": "mi", "stem": True, "test": ["a b.csv"]}
    given |= {"refit": True, "baseline": "models", "min_precision": 0.95, "top_n": 2}
    run = {"command": "train", "run_id": "r", "inputs": [{"path": "it's; $(x).csv"}, {"path": "-y"}]}
    line = command_line(run, TrainSettings.parse(given | {"overwrite": True, "keep_runs": 1}))
    command, options = parse(shlex.split(line)[1:])
    assert (command, options.pop("inputs"), options.pop("output")) == ("train", ["it's; $(x).csv", "./-y"], "repeat-r")
    assert TrainSettings.parse(options) == TrainSettings.parse(given)
    assert command_line(run | {"inputs": [{"path": "dataframe", "format": "dataframe"}]}, TrainSettings()) is None


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_a_real_run_shows_its_terms_figures_and_its_command(trained, tmp_path, command) -> None:
    source = manifest(trained)["inputs"][0]["path"]
    run = trained if command == "train" else Path(textcat_spark.evaluate(trained, source, tmp_path / "run"))
    page, first = (run / "report.html").read_text("utf-8"), table(trained, "vocabulary")[0]
    cells = re.search(f"<tr><th>{first['term']}<td>(.*)", page)[1].split("<td>")
    documents = sum(df for (term, _), (df, _, _) in stored_counts(trained).items() if term == first["term"])
    scores = next(row for row in table(trained, "scores") if row["term"] == first["term"])
    assert cells[:3] == ["1", first["label"], str(documents)]
    expected = [scores[name] for name in ("chi", "ig", "mi", "ece", "cdw")]
    assert list(map(float, cells[3:])) == pytest.approx(expected, rel=1e-3)
    words = shlex.split(html.unescape(re.search('id="command">(.*)</pre>', page)[1]))
    if command == "train":
        assert words[1:3] == ["train", source] and "--top-k 60" in " ".join(words)
    else:
        assert words[1:5] == ["evaluate", str(trained), source, "--output"]


def test_workers_do_not_import_the_drawing_libraries() -> None:
    check = "import sys, textcat_spark.report; sys.exit('leather' in sys.modules or 'jinja2' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
