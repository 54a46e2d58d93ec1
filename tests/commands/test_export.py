"""export and to_scipy, read back by other libraries."""

import csv
import datetime
import shutil
import subprocess
import sys
import zipfile
from collections import Counter

import openpyxl
import pytest
from samples import SEGMENTED, corpus, frame, table

import textcat_spark
from textcat_spark import UserError
from textcat_spark.commands import export as command
from textcat_spark.commands.export import export

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=A1", " =A1", "＝A1"]
TEXTS = [
    *FORMULAS,
    "{=A1}",
    "http://example.org",
    "<r>a & b</r>",
    "007",
    "-1",
    '体育，"新闻"\n第二行;=A1',
    "😀" * 20_000,
]


@pytest.fixture(scope="module")
def predicted(spark, trained, tmp_path_factory):
    rows = [(text, "ant1 w2", 2**60 + 1, datetime.datetime(2027, 1, 2, 3), float("nan")) for text in TEXTS]
    data = spark.createDataFrame(rows, "`=note` string, text string, big long, at timestamp, odd double").coalesce(1)
    folder = tmp_path_factory.mktemp("export") / "run"
    textcat_spark.predict(trained, data, folder, keep_columns="=note,big,at,odd", text_column="text", top_n=2)
    return folder


def test_a_workbook_has_every_table_as_stored(trained, tmp_path):
    written = export(trained, tmp_path / "new" / "表.xlsx")
    book = openpyxl.load_workbook(written.path)
    assert book.sheetnames == ["predictions", "per_class", "vocabulary", "counts", "classes", "rejected", "scores"]
    for name in set(book.sheetnames) - {"per_class"}:
        headings, *rows = book[name].values
        assert len(rows) == written.rows[name]
        for row, stored in zip(rows, table(trained, name), strict=True):
            assert dict(zip(headings, row, strict=True)) == pytest.approx(stored)
    f1 = textcat_spark.open_run(trained).metrics["per_class"]["ant"]["f1"]
    assert dict(zip(*list(book["per_class"].values)[:2], strict=True))["f1"] == pytest.approx(f1)


def test_in_a_workbook_text_stays_text(predicted, tmp_path, caplog):
    export(predicted, tmp_path / "out.xlsx")
    columns = {cells[0].value: cells[1:] for cells in openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns}
    assert [cell.value for cell in columns["=note"]] == [
        *TEXTS[:-1],
        "😀" * 16_383,
    ] and "1 texts were cut" in caplog.text
    assert {cell.data_type for cell in columns["=note"]} == {"s"} and columns["probability"][0].data_type == "n"
    assert columns["big"][0].value == str(2**60 + 1) and columns["at"][0].value.startswith("2027-01-0")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet and b"<hyperlink" not in sheet


def test_a_csv_is_marked_as_utf8_and_holds_no_formula(predicted, tmp_path):
    export(predicted, tmp_path / "out.CSV")
    assert (tmp_path / "out.CSV").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["'=note"] for row in rows] == ["'" * (text in FORMULAS) + text for text in TEXTS]
    assert rows[0]["top_labels"].startswith("ant, ")


def test_refusals_leave_the_file_as_it_was(trained, tmp_path, monkeypatch):
    old = tmp_path / "out" / "old.xlsx"
    old.parent.mkdir()
    old.write_text("mine")
    damaged = shutil.copytree(trained, tmp_path / "damaged")
    part = next((damaged / "scores").iterdir())
    part.write_bytes(part.read_bytes()[::-1])
    monkeypatch.setattr(command, "SHEET_ROWS", 200)
    for run, output, options, message in [
        (trained, old, {}, "exists. Pass --overwrite"),
        (trained, old, {"overwrite": True}, "counts has .* rows, and a sheet holds 200.*--table predictions,per_class"),
        (trained, old, {"overwrite": True, "table": "documents"}, "no table documents. Choose from predictions"),
        (damaged, old, {"overwrite": True}, "damaged"),
        (trained, old.with_suffix(".csv"), {"table": "counts,scores"}, "one table"),
        (trained, old.with_suffix(".xls"), {}, "ends in .xlsx or .csv"),
        (trained, old / "below.csv", {}, "Cannot export"),
    ]:
        with pytest.raises(UserError, match=message):
            export(run, output, **options)
    assert list(old.parent.iterdir()) == [old] and old.read_text() == "mine"


def test_export_starts_no_jvm(trained, tmp_path):
    code = (
        "import sys, psutil; from textcat_spark.cli import main; sys.exit(main() or len(psutil.Process().children()))"
    )
    subprocess.run([sys.executable, "-c", code, "export", trained, "-o", tmp_path / "out.csv"], check=True)


def test_a_count_run_as_a_matrix(spark, trained, tmp_path):
    rows = [*corpus(200), ("long", "ant", "w1 " * 300)]
    run = textcat_spark.count(frame(spark, rows, 3), tmp_path / "counts", **SEGMENTED)
    matrix, terms, labels, ids = run.to_scipy()
    found = [
        (name, label, {term: count for term, count in zip(terms, row, strict=True) if count})
        for name, label, row in zip(ids, labels, matrix.toarray(), strict=True)
    ]
    assert found == [(name, label, Counter(text.split())) for name, label, text in rows]
    assert list(terms) == sorted(set(terms))
    with pytest.raises(UserError, match="no documents"):
        textcat_spark.open_run(trained).to_scipy()
