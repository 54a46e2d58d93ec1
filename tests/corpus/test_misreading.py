"""Inputs that are easily read wrongly with no sign of it."""

import csv
import errno
import io
import json
import os
import shutil
from collections import Counter
from email.message import EmailMessage

import openpyxl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from py4j.protocol import Py4JJavaError
from pyspark.errors import PythonException

from textcat_spark.corpus import TrainedOn, check_rejects, count_blanks, open_corpus
from textcat_spark.errors import UserError
from textcat_spark.settings import InputSettings

ROWS = [(["sport", "money"][n % 2], f"Report {n} says that the {['team won', 'bank lent'][n % 2]}") for n in range(30)]
OBJECTS = [{"label": label, "text": text} for label, text in ROWS]
CHINESE = [("体育", "球队在主场赢得了这场重要的比赛"), ("财经", "银行今天宣布调整存款和贷款的利率")] * 20


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def pairs(records):
    return [(record["label"], record["text"]) for record in records if not record["reason"]]


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(out := io.BytesIO())
    return out.getvalue()


def columnar(columns, format="parquet", names=None):
    table, out = pa.table(columns), io.BytesIO()
    if names:
        features = {"label": {"names": names, "_type": "ClassLabel"}}
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    (pq if format == "parquet" else pyarrow.orc).write_table(table, out)
    return out.getvalue()


def trained_on(text, label, classes=("sport", "money"), **more):
    return TrainedOn.of([{"inputs": [{"text_column": text, "label_column": label, **more}]}, {}], classes)


def test_a_model_reads_its_own_columns_unless_flags_differ(parse):
    content = lines([("title", "body", "desk", "label"), *((f"On {a}", b, a, "x") for a, b in ROWS)])
    trained = trained_on(["Title", "body"], "desk")
    assert pairs(parse(content, trained=trained)) == [(a, f"On {a}\n{b}") for a, b in ROWS]
    assert pairs(parse(content, trained=trained, text_column="body", label_column=4)) == [("x", b) for _, b in ROWS]


@pytest.mark.parametrize("names", [("id", "body"), ("headline", "story")])
def test_other_columns_than_the_models_are_refused_by_name(parse, names):
    content = lines([names, *((f"Item {n} today", text) for n, (_, text) in enumerate(ROWS))])
    with pytest.raises(UserError, match=rf"(?s)--text-column.*{names[1]}.*trained on the text in 'title,body'"):
        parse(content, labels="optional", trained=trained_on(["title", "body"], "label"))


@pytest.mark.parametrize(
    ("trained", "name", "rows"),
    [
        (trained_on(["title", "body"], "label"), "a.txt", [row[1:] for row in ROWS]),
        (trained_on(["2"], "1", columns=2), "a.tsv", [row[1:] for row in ROWS]),
        (trained_on(["1"], "2"), "a.tsv", [(n, text) for n, (_, text) in enumerate(ROWS)]),
        (trained_on(["2"], "1", columns=3), "a.tsv", [(text, 2020 + n) for n, (_, text) in enumerate(ROWS)]),
        (trained_on(["text"], "label"), "a.tsv", [("id", "content"), *enumerate(text for _, text in ROWS)]),
    ],
)
def test_a_plain_choice_needs_no_flag(parse, trained, name, rows):
    assert pairs(parse(lines(rows, "\t"), name, "optional", trained)) == [(None, text) for _, text in ROWS]


def test_the_manifest_holds_all_that_a_model_needs(read, write):
    path = write({"a.dat": lines(((a, "x", f"On {b}", b) for a, b in ROWS), "::")}) / "a.dat"
    first = read(path, separator="::", label_column=1, text_column="3,4")
    assert read(path, trained=TrainedOn.of(json.loads(json.dumps(first.corpus.inputs)), [])).rows == first.rows


@pytest.mark.parametrize("format", ["parquet", "orc"])
def test_every_part_must_have_the_columns(read, write, format):
    parts = {f"{n}.{format}": columnar({name: ["a b"]}, format) for n, name in enumerate(["text", "content"])}
    with pytest.raises(UserError, match=rf"\d\.{format} has no column"):
        read(write(parts), labels="optional")


@pytest.mark.parametrize(("before", "key"), [(1, "content"), (1, "payload"), (400, "Text")])
def test_a_json_key_that_changes_midway(parse, before, key):
    content = json_lines(OBJECTS * before + [{"label": label, key: text} for label, text in ROWS])
    with pytest.raises(UserError, match=f"record {30 * before + 1:,} has '{key}' where others have 'text'"):
        parse(content, "a.jsonl", "optional")


def test_a_key_that_spark_left_out_is_only_blank(parse):
    records = parse(
        json_lines([row | {"title": "a b"} for row in OBJECTS] + [{"title": "c d"}] * 9), "a.jsonl", "optional"
    )
    assert Counter(record["reason"] for record in records) == {None: 30, "empty text": 9}


@pytest.mark.parametrize("kind", ["csv", "parquet", "orc"])
def test_a_blank_file_among_good_ones_is_named(read, write, kind):
    def saved(texts):
        table = {"id": list(range(len(texts))), "text": texts}
        return lines([table, *enumerate(texts)]) if kind == "csv" else columnar(table, kind)

    folder = write({f"a.{kind}": saved(["some words", "", ""] * 99), f"b.{kind}": saved([""] * 9)})
    blanks = sum(read(folder, labels="optional").corpus.documents.map(count_blanks).collect(), Counter())
    with pytest.raises(UserError, match=rf"9 of the 9 texts in .*b\.{kind} are blank"):
        check_rejects(306, {}, 0.1, blanks)
    check_rejects(306, {}, 1, blanks)
    check_rejects(3, {}, 0.1, {("a handful", True): 3})


@pytest.mark.parametrize("order", [["label", "text"], ["text", "label"], ["id", "text"], ["text"]])
def test_two_stray_quotes_are_refused_by_row(parse, order):
    rows = [record | {"id": n} for n, record in enumerate(OBJECTS * 300)]
    rows[2998]["text"], rows[5998]["text"] = '"Big win', 'a screen of 27"'
    with pytest.raises(UserError, match="row 3,000 opens a text that swallows 3,000 more"):
        parse(lines([order, *(map(row.get, order) for row in rows)]), labels="optional")


def test_a_quoted_text_with_commas_on_every_line_is_one_document(parse):
    rows = [*ROWS, ("sport", "\n".join(f"Line {n} rhymes, at times" for n in range(40)))]
    csv.writer(out := io.StringIO()).writerows([("label", "text"), *rows])
    assert pairs(parse(out.getvalue())) == rows


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("text", ['He said "go",\nand left', 'A 27"\nscreen', '"Yes"\nhe said, "no"'])
def test_sparks_escaped_quotes_after_many_plain_rows(parse, separator, text):
    late = f'sport{separator}"' + text.replace('"', '\\"') + '"\n'
    content = lines(ROWS * 700, separator) + late + lines(ROWS, separator)
    assert pairs(parse(content)) == [*ROWS * 700, ("sport", text), *ROWS]


def test_only_a_readme_beside_the_data_is_skipped(read, write):
    inbox = write(dict.fromkeys(["notice-001.txt", "说明_产品.txt", "notice.txt", "a.txt"], "A letter"), "inbox")
    assert len(read(inbox, labels="optional").rows) == 4
    folder = write({"notice_2027.tsv": lines(ROWS, "\t"), "b.tsv": lines(ROWS, "\t"), "LICENSE": "Free"})
    corpus, rows = read(folder / "*")
    assert len(rows) == 60
    assert corpus.skipped_examples == {"readme, licence or class list": [str(folder / "LICENSE")]}


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_empty_parts_and_broken_links_are_named(read, write, kind):
    data = lines(ROWS) if kind == "csv" else columnar(pa.Table.from_pylist(OBJECTS))
    folder = write({f"a.{kind}": data, f"b.{kind}": ""})
    (folder / f"c.{kind}").symlink_to("nowhere")
    corpus, rows = read(folder)
    assert pairs(rows) == ROWS
    assert corpus.skipped_examples == {"empty file": [f"{folder}/b.{kind}"], "broken link": [f"{folder}/c.{kind}"]}
    with pytest.raises(UserError, match="link to a file that does not exist"):
        read(folder / f"c.{kind}")


@pytest.mark.parametrize("pattern", ["", "**"])
def test_links_repeat_no_document(read, write, pattern):
    folder, outside = write({"a/1": "one", "b/2": "two"}), write({"3": "three"}, "outside")
    for name, target in {"a/up": "..", "a/far": "../..", "0": "b", "c": outside, "b/lost": "nowhere"}.items():
        (folder / name).symlink_to(target)
    corpus, rows = read(folder / pattern)
    assert sorted(pairs(rows)) == [("a", "one"), ("b", "two"), ("c", "three")]
    assert [(row.id, row.reason) for row in rows if row.reason] == [("b/lost", "file could not be opened")]
    assert set(corpus.skipped) == {"link to a folder that is read already"}


@pytest.mark.parametrize("name", ["a/1.txt", "a.csv", "a.parquet"])
def test_a_file_that_is_away_for_a_moment_fails_the_task(spark, write, name):
    content = columnar(pa.Table.from_pylist(OBJECTS)) if "parquet" in name else lines(ROWS)
    folder = write({name: content, "b/2": "x"} if "/" in name else {name: content})
    documents = open_corpus([str(folder)], InputSettings(), labels="required").documents.map(len)
    os.rename(folder, f"{folder}.away")
    with pytest.raises((Py4JJavaError, PythonException), match=os.strerror(errno.ENOENT)):
        documents.collect()
    os.rename(f"{folder}.away", folder)
    assert sum(documents.collect()) == (2 if "/" in name else 30)


@pytest.mark.parametrize("keep", [[], ["label"], ["stars"]])
def test_hugging_face_label_names(read, write, keep):
    def part(labels):
        return columnar({"text": ["a", "b"], "label": labels, "stars": [1, 2]}, names=["neg", "pos"])

    folder = write(
        {"data/train-00000.parquet": part([1, 0]), "data/test-00000.parquet": part([-1, -1]), "README.md": "x"}
    )
    corpus, rows = read(folder, keep=keep)
    assert Counter(row.reason or row.label for row in rows) == {"neg": 1, "pos": 1, "unlabelled": 2}
    assert ("pos", "a") in pairs(rows) and "test, train were pooled" in corpus.notes[0] and "--test" in corpus.notes[0]


def test_class_numbers_follow_the_model(read, write, parse):
    path = write({"a.parquet": columnar({"text": list("abc"), "label": [1, 0, -1]}, names=["neg", "pos"])})
    corpus, rows = read(path, labels="optional")
    assert pairs(rows) == [("pos", "a"), ("neg", "b"), (None, "c")]
    assert pairs(read(path, trained=TrainedOn.of([], ["0", "1", "-1"])).rows) == [("1", "a"), ("0", "b"), ("-1", "c")]
    trained = TrainedOn.of(corpus.inputs, ["neg", "pos"])
    assert pairs(parse("label,text\n1,a\nneg,b\n", trained=trained)) == [("pos", "a"), ("neg", "b")]


def test_an_unsup_folder_is_no_class_unless_the_model_has_it(read, write):
    folder = write({"neg/1": "bad", "pos/1": "good", "unsup/1": "who knows"})
    corpus, rows = read(folder)
    assert [row.reason for row in rows] == [None, None, "unlabelled"] and "unsup/" in corpus.notes[0]
    assert pairs(read(folder, labels="optional").rows)[2] == (None, "who knows")
    assert pairs(read(folder, trained=TrainedOn.of([], ["unsup"])).rows)[2] == ("unsup", "who knows")


@pytest.mark.parametrize("name", ["{}.txt", "{}.xlsx", "{}.csv", "label={}/part-00000.csv"])
def test_a_file_for_each_class(read, write, name):
    rows = [(label, f"{text}, item {n}" if "txt" in name else text) for n, (label, text) in enumerate(ROWS)]
    texts = {label: [[text] for each, text in rows if each == label] for label in ("money", "sport")}
    save = {"txt": lines, "lsx": workbook, "csv": lambda rows: lines([["text"], *rows])}[name[-3:]]
    folder = write({name.format(label): save(own) for label, own in texts.items()})
    corpus, found = read(folder)
    assert sorted(pairs(found)) == sorted(rows) and "money, sport" in corpus.notes[0]
    assert sorted(pairs(read(folder, labels="optional", trained=TrainedOn.of(corpus.inputs, texts)).rows)) == sorted(
        rows
    )
    if "/" not in name:
        assert sorted(pairs(read(*folder.iterdir()).rows)) == sorted(rows)


@pytest.mark.parametrize("names", [("2027-01", "2027-02"), ("train", "test"), ("letter1", "letter2"), ("alone",)])
def test_other_names_of_files_are_no_classes(read, write, names):
    with pytest.raises(UserError, match="no labels"):
        read(write({f"{name}.txt": lines(row[1:] for row in ROWS) for name in names}))


def test_a_merged_cell_covers_its_rows(parse):
    rows = sorted(ROWS)
    book = workbook([["News"], ("label", "text"), *rows], ["A1:B1", "A3:A17", "A18:A40"])
    assert pairs(parse(book, "a.xlsx")) == rows


def test_arff(parse):
    header = "% Notes\n@RELATION 'my notes'\n@attribute 'the text' STRING\n@attribute @@class@@ {sport,money}\n@data\n"
    odd = "% a remark\n'It\\'s 50\\%,\\nor \"so\"', money, {2}\n\"two\",?\n'cut short\n"
    records = parse(header + "".join(f"'{text}',{label}\n" for label, text in ROWS) + odd, "a.txt")
    assert pairs(records) == [*ROWS, ("money", 'It\'s 50%,\nor "so"')]
    assert [record["reason"] for record in records[-2:]] == ["no label", "malformed row"]


def test_mail_is_decoded(read, write):
    message = EmailMessage()
    message["Subject"] = "比赛"
    message.set_content("球队赢了", charset="gb2312", cte="base64")
    message.add_attachment(b"\0\1", maintype="application", subtype="pdf")
    unmarked = f"Subject: {CHINESE[0][1]}\nContent-Type: text/plain; charset=none\n\n{CHINESE[1][1]}"
    folder = write({"a/1.eml": bytes(message), "b/2.EML": unmarked.encode("gbk")})
    assert pairs(read(folder).rows) == [("a", "比赛\n球队赢了\n"), ("b", f"{CHINESE[0][1]}\n{CHINESE[1][1]}")]
    assert pairs(read(folder / "a/1.eml", labels="optional").rows) == [(None, "比赛\n球队赢了\n")]


def test_zstd(parse, read, write, viewfs):
    data = pa.compress(lines(ROWS).encode(), "zstd", asbytes=True)
    assert pairs(parse(data * 2, "a.csv.zst")) == ROWS * 2
    write({"a.csv.zst": data})
    assert pairs(read(f"{viewfs}/corpus").rows) == ROWS
    with pytest.raises(UserError, match="Cannot read"):
        parse(data[:-9], "a.csv.zst")


def test_json_with_an_array_on_each_line(parse):
    content = json_lines([OBJECTS[:9], [], OBJECTS[9:]])
    assert pairs(parse(content, "a.json")) == ROWS
    with pytest.raises(UserError, match="ends too soon"):
        parse(content[:-2], "a.json")


@pytest.mark.parametrize("depth", [700, 5000])
def test_deep_json_is_no_crash(parse, depth):
    deep = '{"label": "a", "text": ' + "[" * depth + "]" * depth + "}"
    assert parse(json_lines(OBJECTS) + deep, "a.jsonl")[-1]["reason"] in ("malformed row", "empty text")
    with pytest.raises(UserError, match="record 31 is nested too deeply"):
        parse(json.dumps(OBJECTS)[:-1] + "," + "[" * 1_000_000 + "]" * 1_000_001, "a.json")


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("a.xml", "<a>b, c</a>", "XML"),
        ("a.dat", "<doc>\n<url>a,b</url>\n<content>c</content>\n</doc>\n", "XML"),
        ("a.csv", "<!DOCTYPE html>Please sign in", "HTML"),
        ("a.yml", "- label: a\n  text: b, c\n", "YAML"),
        ("part-00000", b"Obj\x01\x04avro.schema", "Avro"),
        ("a.arff", "@relation r\n@attribute w numeric\n@data\n1\n", "no ARFF string"),
    ],
)
def test_other_formats_are_refused_by_name(parse, name, content, format):
    with pytest.raises(UserError, match=format):
        parse(content, name, "optional")


@pytest.mark.parametrize("encodings", [("gbk", "utf-8"), ("utf-8", "gbk")])
@pytest.mark.parametrize("copies", [(1, 1), (2, 1), (1, 2), (400, 1)])
def test_exports_in_two_encodings_make_no_garbled_row(parse, encodings, copies):
    records = parse(b"".join(lines(CHINESE * n).encode(name) for name, n in zip(encodings, copies, strict=True)))
    assert set(pairs(records)) == set(CHINESE) and len(records) == 40 * sum(copies)
    assert {record["reason"] for record in records} == {None, "undecodable text"}


@pytest.mark.parametrize("packed", [False, True])
def test_the_whole_folder_settles_its_legacy_encoding(read, write, packed):
    texts = [text for _, text in CHINESE] + ["Menu 菜", "abc 的 def", "第1", "镕", "x·y", "var x; " * 9000 + "菜单"]
    files = {f"a/{n}": text.encode("gbk") for n, text in enumerate(texts)} | {"b/1": "比赛".encode()}
    folder = write(files | {"b/2": "今天在主場的比賽不太好，大家也不在乎".encode("big5")} if not packed else files)
    rows = read(shutil.make_archive(folder, "gztar", folder) if packed else folder).rows
    assert sorted(text for _, text in pairs(rows)) == sorted([*texts, "比赛"])
    assert [row.reason for row in rows if row.reason] == ([] if packed else ["undecodable text"])
