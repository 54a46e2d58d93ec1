"""Table files as people save them. These need no Spark."""

import csv
import gzip
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textcat_spark.corpus.rows import Dialect
from textcat_spark.errors import UserError
from textcat_spark.storage.decoding import Decoder

ROWS = [
    (["sport", "money"][n % 2], f"Report {n} says the {['team won', 'bank lent'][n % 2]} again, at last.")
    for n in range(30)
]
CHINESE = [("體育", "球隊在主場贏得了這場重要的比賽"), ("財經", "銀行今天宣布調整存款和貸款的利率")] * 40


def saved(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def pairs(records):
    assert [record["reason"] for record in records] == [None] * len(records)
    return [(record["label"], record["text"]) for record in records]


TABLE = [("label", "text"), *ROWS]
CLEAN = saved(TABLE)
OBJECTS = [{"label": label, "text": text} for label, text in ROWS]
SAME_ROWS = {
    "clean.csv": CLEAN,
    "mark-and-crlf.csv": "\ufeff" + saved(TABLE, lineterminator="\r\n"),
    "mac.csv": saved(TABLE, lineterminator="\r"),
    "no-final-newline.csv": CLEAN.rstrip(),
    "semicolons.csv": saved(TABLE, delimiter=";"),
    "excel-hint.csv": "sep=;\n" + saved(TABLE, delimiter=";"),
    "all-quoted.csv": saved(TABLE, quoting=csv.QUOTE_ALL),
    "empty-rows.csv": "\n,\n" + CLEAN.replace("\nmoney", "\n\n,\nmoney") + "\n\n",
    "title.csv": "News of 2024,\nExported by the desk\n\n" + CLEAN,
    "title-and-odd-names.csv": "News of 2024\n" + saved([("v1", "v2"), *ROWS]),
    "capitals.CSV": saved([(" LABEL ", "Text"), *ROWS]),
    "chinese-names.csv": saved([("类别", "内容"), *ROWS]),
    "concatenated.csv": saved([*TABLE[:9], TABLE[0], *TABLE[9:]]),
    "pandas-index.csv": saved([("", "label", "text"), *((n, *row) for n, row in enumerate(ROWS))]),
    "pandas-no-names.csv": saved([(0, 1), *ROWS]),
    "r.tsv": saved([TABLE[0], *((n, *row) for n, row in enumerate(ROWS, 1))], delimiter="\t"),
    "spilled.csv": "v1,v2,,,\n" + saved([(*row, "", "", "") for row in ROWS[:-1]]) + ",".join(ROWS[-1]) + ",,",
    "unquoted-commas.csv": "".join(f"{label},{text}\n" for label, text in TABLE),
    "no-header.csv": saved(ROWS),
    "semicolons-and-no-header.txt": saved(ROWS, delimiter=";"),
    "label-first.txt": saved(ROWS, delimiter="\t"),
    "label-last.txt": saved([row[::-1] for row in ROWS], delimiter="\t"),
    "long-separator.txt": "".join(f"{label}_!_{text}\n" for label, text in ROWS),
    "fasttext.txt": "".join(f"__label__{label} {text}\n" for label, text in ROWS),
    "lines.json": "\n\n".join(map(json.dumps, OBJECTS)),
    "array.json": json.dumps(OBJECTS),
    "indented.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}, indent=2),
    "nested.jsonl": "\n".join(json.dumps({"text": text, "meta": {"label": [label]}}) for label, text in ROWS),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "utf-16.txt": saved(TABLE, delimiter="\t").encode("utf-16"),
    "utf-16-with-no-mark.csv": CLEAN.encode("utf-16-le"),
    "book.xlsx": workbook(Notes=[["Made by the desk"]], Data=[["News"], [], *TABLE]),
}


@pytest.mark.parametrize("name", SAME_ROWS)
def test_every_way_of_saving_gives_the_same_rows(parse, name):
    assert pairs(parse(SAME_ROWS[name], name)) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk", "gb18030", "big5"])
def test_chinese_encodings_need_no_flag(parse, encoding):
    assert pairs(parse(saved(CHINESE).encode(encoding))) == CHINESE


def test_windows_1252_needs_no_flag(parse):
    rows = [("a", "The café charges £5 – isn’t that naïve?"), ("b", "A résumé for the fiancée")] * 5
    assert pairs(parse(saved(rows).encode("cp1252"))) == rows


def test_a_long_ascii_start_does_not_decide_the_encoding(parse):
    rows = ROWS * 600 + CHINESE
    assert pairs(parse(saved(rows).encode("gbk"))) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "big5"])
@pytest.mark.parametrize("stated", [True, False])
def test_a_damaged_byte_costs_only_itself(parse, encoding, stated):
    data = saved(CHINESE).encode(encoding).replace("主場".encode(encoding), b"\xff" + "主場".encode(encoding), 1)
    found = pairs(parse(data, encoding=encoding if stated else None))
    assert found == [("體育", "球隊在\ufffd主場贏得了這場重要的比賽"), *CHINESE[1:]]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "big5"])
def test_a_damaged_byte_in_a_document_costs_only_itself(encoding):
    text = "\n".join(text for _, text in CHINESE)
    assert Decoder().decode(text.encode(encoding) + b"\xff\n" + text.encode(encoding))[0] == f"{text}\ufffd\n{text}"


def test_rows_in_another_encoding_are_rejected(parse):
    records = parse(saved(CHINESE * 5).encode() + saved(CHINESE[:1]).encode("gbk"))
    assert [record["reason"] for record in records] == [None] * 400 + ["undecodable text"]


@pytest.mark.parametrize("separator", ",\t")
def test_a_quoted_field_is_one_row_unchanged(parse, separator):
    rows = [*ROWS, ("sport", 'one\r\ntwo\t"hi", and a backslash\\'), ("money", "a\u2028b")] * 300
    assert pairs(parse(saved(rows, delimiter=separator))) == rows


def test_quotes_escaped_as_spark_writes_them(parse):
    content = CLEAN + 'sport,"He said \\"go\\",\nand left"\n'
    assert pairs(parse(content)) == [*ROWS, ("sport", 'He said "go",\nand left')]


@pytest.mark.parametrize("copies", [1, 400])
def test_an_unclosed_quote_swallows_no_line(parse, copies):
    rows = [*ROWS * copies, ("sport", '"Never closed'), *ROWS, ("money", 'a screen of 15"'), *ROWS]
    assert pairs(parse("".join(f"{label}\t{text}\n" for label, text in rows), "a.tsv")) == rows
    assert len(pairs(parse(saved(ROWS * copies) + 'sport,"Never closed\n' + saved(ROWS)))) == 30 * copies + 31


@given(
    st.lists(st.lists(st.text('a", \n\r\\é', max_size=6), min_size=2, max_size=3), min_size=1, max_size=6),
    st.integers(1, 9),
)
def test_cells_are_what_was_written_wherever_the_chunks_end(rows, size):
    data = saved(rows, lineterminator="\r\n").encode()
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    blocks = Dialect(",", quotes=True, trusts_quotes=True).blocks(chunks)
    assert [row for block in blocks for row in block.cells().to_pylist()] == rows


def test_each_reject_has_its_row_and_reason(parse):
    content = "label,text,year\na,fine,1\n\nb, ,2\n#N/A,no label,3\na,one, too many,4\nalone\n"
    assert [(record["id"], record["reason"]) for record in parse(content)] == [
        ("data.csv:2", None),
        ("data.csv:4", "empty text"),
        ("data.csv:5", "no label"),
        ("data.csv:6", "malformed row"),
        ("data.csv:7", "malformed row"),
    ]


def test_numbers_are_one_class_however_stored(parse):
    lines = [f'{{"text": "t", "label": {label}}}' for label in ("1", "1.0", '"1"', '"１"', '"1E+00"', '" 1.0 "', "[1]")]
    sheet = workbook(Data=[("label", "text"), (1.0, "t"), ("1", "t")])
    assert set(pairs(parse("\n".join(lines), "a.jsonl") + parse(sheet, "a.xlsx"))) == {("1", "t")}


def test_odd_json_records_far_from_the_start(parse):
    tail = ['{"text": "t", "label": ["a", "b"]}', '{"text": "cut', '{"text": "t\\ud83d", "label": 7}', "{}"]
    records = parse("\n".join([*map(json.dumps, OBJECTS * 200), *tail]), "a.jsonl")
    assert pairs(records[:-4]) == ROWS * 200
    assert [record["reason"] for record in records[-4:]] == ["several labels", "malformed row", None, "empty text"]


def test_a_json_array_is_read_across_chunks(parse):
    assert pairs(parse(json.dumps(OBJECTS * 300), "a.json")) == ROWS * 300


def test_several_labels_matter_only_when_labels_do(parse):
    content = "__label__a __label__b both\n__label__a one\n"
    assert [record["reason"] for record in parse(content, "a.txt")] == ["several labels", None]
    assert pairs(parse(content, "a.txt", labels="optional")) == [(None, "both"), ("a", "one")]


def test_plain_lines_keep_their_commas_and_their_blank_lines(parse):
    lines = [text for _, text in ROWS[:9]] + ["", '"Quoted", he said']
    assert [record["text"] for record in parse("\n".join(lines), "a.txt", labels="optional")] == lines
    assert [r["text"] for r in parse("text\n" + "\n".join(lines[:9]), labels="optional")] == lines[:9]


def test_columns_by_flag(parse):
    content = "".join(f"{n} {label} {text}\n".replace(" ", "::", 3) for n, (label, text) in enumerate(ROWS))
    records = parse(content, "a.dat", separator="::", text_column="3,4", label_column="2", id_column=1)
    assert pairs(records) == [(label, text.replace(" ", "\n", 1)) for label, text in ROWS]
    assert records[5]["id"] == "5"
    assert pairs(parse("".join(f"{a} {b}\n" for a, b in ROWS), "a.txt", separator="space")) == ROWS


def test_an_exact_name_wins_over_a_similar_one(parse):
    assert (
        pairs(parse(saved([("label_desc", "label", "text_len", "text"), *(("x", a, 5, b) for a, b in ROWS)]))) == ROWS
    )


def test_a_class_with_a_usual_column_name_is_not_a_header(parse):
    rows = [
        ("review", "Good"),
        ("review", "Bad"),
        ("news", "It rained all day long, and then all through the night too"),
    ] * 9
    assert pairs(parse(saved(rows))) == rows


@pytest.mark.parametrize(
    ("name", "content", "settings", "message"),
    [
        ("a.csv", saved([("label", "category", "text"), ("a", "b", "c")]), {}, "'label' or 'category'"),
        ("a.csv", saved((a, b, b + "!") for a, b in ROWS), {}, r"(?s)--text-column.*2: 'Report 0"),
        ("a.csv", CLEAN, {"label_column": "kind"}, "no column 'kind'"),
        ("a.csv", saved((n, f"text {n} here") for n in range(50)), {}, "nearly all different"),
        ("a.csv", saved([("n", "text"), *((n, "t") for n in range(3000))]), {"label_column": "n"}, "wrong column"),
        ("a.csv", saved([("label", "day"), *(("a", f"2026-01-{n}") for n in range(9))]), {}, "--text-column"),
        ("a.txt", "just a line\nand another\n", {}, "one column"),
        ("a.json", json.dumps(OBJECTS)[:-30], {}, "record 30 is not valid JSON"),
        ("a.json", json.dumps({"train": OBJECTS, "test": OBJECTS}), {}, "more than one array"),
        ("a.xlsx", workbook(One=TABLE, Two=TABLE), {}, "--sheet"),
        ("a.xlsx", "not a workbook", {}, "not a workbook"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-20], {}, "Cannot read .*a.csv.gz"),
        ("a.pdf", b"%PDF-1.7\n\x01\x02", {}, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_refusals_name_the_cause(parse, name, content, settings, message):
    with pytest.raises(UserError, match=message):
        parse(content, name, **settings)
