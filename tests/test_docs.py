"""The manual's examples run, and its reference pages match the code."""

import re
import shlex
import subprocess

import pytest
from pyspark.sql.pandas.types import from_arrow_schema
from samples import ROOT

from scripts import settings_page
from textcat_spark.cli import main
from textcat_spark.model.predictions import PredictionColumns, Verdicts
from textcat_spark.runs import schemas as tables
from textcat_spark.selection.scores import SCORES

PAGES = [*ROOT.glob("README*.md"), *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = re.compile(r"^```(bash|python)\n(.*?)^```", re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLES.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(spark, page, tmp_path, monkeypatch, request):
    for name in ("sample", "conf"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    before = dict(SCORES)
    request.addfinalizer(lambda: (SCORES.clear(), SCORES.update(before)))
    names = {}
    for language, code in EXAMPLES.findall(page.read_text("utf-8")):
        if language == "python":
            # The JVM keeps the working folder that it started in.
            exec(re.sub(r'"(sample/|runs/pipeline)', rf'"{tmp_path}/\1', code), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if words and words[0].endswith("textcat-spark"):  # in this process, to share its Spark
                assert main(words[1:]) == 0, line
            else:
                subprocess.run(["bash", "-ec", line], check=True)


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text("utf-8") == settings_page.page()


def test_documented_schemas_are_the_real_ones():
    schemas = {
        name: getattr(tables, name.upper())
        for name in ("classes", "counts", "vocabulary", "reduct", "results", "rejected", "documents", "hashes")
    }
    schemas["predictions"] = PredictionColumns("", Verdicts(1, explain=True, thresholds=True), marks_seen=True).schema
    page = (ROOT / "docs" / "outputs.md").read_text("utf-8")
    for name, schema in schemas.items():
        section = page.partition(f"### `{name}/`")[2].partition("\n#")[0]
        expected = [(field.name, field.dataType.simpleString()) for field in from_arrow_schema(schema)]
        assert re.findall(r"^\| `(\w+)` \| (\S+) \|", section, re.M) == expected


def test_the_documented_columns_for_several_labels_are_the_real_ones():
    single, several = (
        {(field.name, field.dataType.simpleString()) for field in from_arrow_schema(PredictionColumns("", each).schema)}
        for each in (Verdicts(explain=True), Verdicts(explain=True, thresholds=True, multi_label=True))
    )
    page = (ROOT / "docs" / "multi-label.md").read_text("utf-8")
    assert set(re.findall(r"^\| `(\w+)` \| (\S+) \|", page, re.M)) == several - single


def test_every_score_has_its_formula():
    page = (ROOT / "docs" / "methods.md").read_text("utf-8")
    assert [name for name in SCORES if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
