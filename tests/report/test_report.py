"""The report, from made-up figures: its content and size, and how it behaves in a browser."""

import html
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest

from textcat_spark.model.metrics import metrics
from textcat_spark.report import Report
from textcat_spark.report.charts import validation_curves
from textcat_spark.training.comparison import FIGURES, summarise

QUOTE_END = '"></title></svg><img src=x onerror=hit=1>'
SCRIPT_END = "</script><img src=x onerror=hit=1>"
LABELS = ["体育", "财经", "科技"]


def trained(labels: list[str] = LABELS, terms: list[str] | None = None) -> Report:
    """Each class is right at least five times, and sometimes taken for the next."""
    terms = terms or ["比赛", "银行", "Spark", "比分"]
    random = np.random.default_rng(0)
    confusion = Counter[tuple[str, str]]()
    for label, following in zip(labels, labels[1:] + labels[:1], strict=True):
        confusion[label, label], confusion[label, following] = random.integers([5, 1], [300, 20]).tolist()
    curves = [
        {"method": method, "top_k": size, "macro_f1": f1}
        for method in ("chi", "ig")
        for size, f1 in ((500, 0.81), (5000, 0.9))
    ]
    manifest = {
        "command": "train",
        "run_id": "run-1",
        "settings": {"method": "chi"},
        "notes": [],
        "stages": {"fit": 1.0},
        "inputs": [{"path": "news.tsv"}],
        "documents": {"read": 1003, "used": 1000, "rejected": 3, "copies": 7, "conflicting_texts": 1},
        "rejected": {"empty text": 3},
        "classes": {label: 4 * confusion[label, label] for label in labels},
        "terms": {"counted": 2 * len(terms), "selected": len(terms), "reduction_rate": 0.5},
        "top_terms": dict.fromkeys(labels, terms[:12]),
        "chosen": {"method": "chi", "ngrams": False},
        "validation": {"documents": 100, "curves": curves},
    }
    ranks = range(1, len(terms) + 1)
    vocabulary = {
        "rank": ranks,
        "term": terms,
        "score": [2000 / rank for rank in ranks],
        "label": [labels[i % len(labels)] for i in range(len(terms))],
    }
    mistake = {"source": "news.tsv", "id": "7", "label": labels[0], "prediction": labels[1], "probability": 0.9}
    mistake |= {"excerpt": "银行赞助了比赛", "explanation": terms[:2]}
    return Report(manifest, metrics(confusion) | {"calibration_error": 0.02}, pa.table(vocabulary), [mistake])


def compared(folds: int, sizes: tuple[int, ...] = (100, 1000, 5000)) -> Report:
    """Every size but the first is as good as the best."""
    rows = [
        {"method": "chi", "top_k": size, "reduced": reduced, "classifier": "nb", "terms": size + reduced}
        | dict.fromkeys(FIGURES, (0.5 if size == 100 else 0.9) + size / 1e7 + fold / 100)
        | {"fit_seconds": 0.1, "predict_seconds": 0.1}
        for size in sizes
        for reduced in (False, True)
        for fold in range(folds)
    ]
    manifest = {key: value for key, value in trained().manifest.items() if key not in ("terms", "top_terms")}
    del manifest["validation"], manifest["chosen"]
    return Report(manifest | {"command": "compare"}, {"settings": summarise(rows, 1000)})


def words(report: Report) -> str:
    body = report.render().decode().partition("<body>")[2].partition("<script>")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def in_browser(report: Report, folder: Path, script: str, width: int = 1200) -> Any:
    """What `script` returns, given the report's document as `page`.

    The report refuses other scripts, so it stands in a frame and is driven from outside.
    """
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not browser:
        pytest.skip("Chromium is not on PATH")
    driver = folder / "driver.html"
    driver.write_text(
        f"""<!doctype html><meta charset="utf-8">
        <iframe width="{width}" srcdoc="{html.escape(report.render().decode())}"></iframe>
        <script>onload = () => {{
          const result = ((page) => {{ {script} }})(frames[0].document);
          document.body.textContent = "RESULT:" + encodeURIComponent(JSON.stringify(result));
        }}</script>""",
        "utf-8",
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", f"--user-data-dir={folder / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    done = subprocess.run([browser, *flags, "--dump-dom", driver.as_uri()], capture_output=True, timeout=60, check=True)
    found = re.search(r"<body>RESULT:([^<]*)", done.stdout.decode())
    assert found, done.stderr.decode()
    return json.loads(unquote(found[1]))


def test_a_training_report_shows_its_run() -> None:
    report = trained()
    report.manifest["notes"] = ["Mind the leak."]
    report.manifest["failed_gate"] = "The gate failed: accuracy."
    report.manifest["reduction"] = {"before": 40, "after": 4, "rate": 0.9, "core": ["核心"]}
    text = words(report)
    expected = [f"Accuracy {report.metrics['accuracy']:.1%}", "Mind the leak.", "The gate failed: accuracy."]
    expected += ['method = "chi" ngrams = false', "keeps 4 of 40 terms", "核心", "Rejected: empty text 3"]
    expected += ["银行赞助了比赛", "ig, 5,000 terms: 90.0%"]
    assert [part for part in expected if part not in text] == []


def test_a_run_that_measured_and_chose_nothing_says_so() -> None:
    report = replace(trained(), metrics=metrics(Counter()), mistakes=[])
    report.manifest.update(chosen={}, validation={"documents": 0, "curves": []})
    text = words(report)
    assert "not measured" in text and "There are no curves" in text and "Confusion" not in text


@pytest.mark.parametrize("excerpt", [{}, {"excerpt": None}])
def test_mistakes_without_text(excerpt: dict[str, None]) -> None:
    report = trained()
    del report.mistakes[0]["excerpt"]
    report.mistakes[0].update(excerpt)
    assert "Document text is left out" in words(report) and "None" not in words(report)


def test_terms_from_a_word_list_have_no_score_or_class() -> None:
    vocabulary = pa.table({"rank": [1], "term": ["罕见"], "score": [None], "label": [None]})
    assert "1 罕见 –" in words(replace(trained(), vocabulary=vocabulary))


@pytest.mark.parametrize("f1", [0.0, 0.9, 1.0])
def test_a_curve_of_one_point(f1: float) -> None:
    report = trained()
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


def test_a_huge_run_gives_a_small_page_that_says_what_it_left_out() -> None:
    report = trained([f"类别{i}" for i in range(1200)], [f"词语{i}" for i in range(50_000)])
    report.metrics["confusion"]["rows"][700][900] = 12345
    text = words(report)
    assert len(report.render()) < 500_000
    assert "30 most confused of 1,200" in text and "first 2,000 of 50,000" in text and "Showing 200" in text
    assert "12345" in text and "12,345" in text  # the worst pair: in the map, and in the list


def test_workers_do_not_import_the_drawing_libraries() -> None:
    check = "import sys, textcat_spark.report; sys.exit('leather' in sys.modules or 'jinja2' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_search_and_sorting_work_on_a_phone(tmp_path: Path) -> None:
    script = """
        const shown = () => [...page.querySelectorAll("#scores tbody tr")]
          .filter((row) => row.offsetHeight).map((row) => row.cells[1].textContent);
        const search = (query) => {
          const box = page.getElementById("search");
          box.value = query;
          box.dispatchEvent(new Event("input"));
          return shown();
        };
        const found = ["比", "sPARK", "财经", ".*", ""].map(search);
        page.querySelector("#scores th.n").click();
        const root = page.documentElement;
        return {found, sorted: shown(), overflows: root.scrollWidth > root.clientWidth};
    """
    assert in_browser(trained(), tmp_path, script, width=380) == {
        "found": [["比赛", "比分"], ["Spark"], ["银行"], [], ["比赛", "银行", "Spark", "比分"]],
        "sorted": ["比分", "Spark", "银行", "比赛"],
        "overflows": False,
    }


def test_corpus_text_stays_text(tmp_path: Path) -> None:
    # Enough classes for their labels to reach a chart.
    report = trained([SCRIPT_END, QUOTE_END, "\x00\ufffe", *"abcdefghijkl"], [SCRIPT_END, QUOTE_END])
    report.manifest.update(notes=[SCRIPT_END, "\udcff"], inputs=[{"path": SCRIPT_END}], rejected={SCRIPT_END: 1})
    report.manifest["settings"]["label_column"] = SCRIPT_END
    report.manifest["validation"]["curves"][0]["method"] = SCRIPT_END
    report.mistakes[0].update(id=SCRIPT_END, source=QUOTE_END, excerpt=SCRIPT_END)
    script = """
        const texts = (selector) => [...page.querySelectorAll(selector)].map((node) => node.textContent.trim());
        const elements = page.querySelectorAll("img, [onerror], [src], [href], script").length;
        const foreign = page.createElement("script");
        foreign.textContent = "hit = 1";
        page.body.append(foreign);
        return {elements, hit: "hit" in page.defaultView, labels: texts("#classes tbody th"),
                others: texts(".notice, blockquote, #scores td"), dots: texts(".scatter .dots title")};
    """
    seen = in_browser(report, tmp_path, script)
    assert seen["elements"] == 1  # the page's own script
    assert not seen["hit"]  # and the policy stops any other
    assert {SCRIPT_END, QUOTE_END} <= set(seen["labels"])
    assert seen["others"].count(SCRIPT_END) == 4
    assert any(dot.startswith(SCRIPT_END) for dot in seen["dots"])
