"""Every way of writing several labels gives the sets that were written."""

import csv
import io
import json
import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textcat_spark.corpus import TrainedOn, check_labels, check_rejects, resolve_labels, respelled
from textcat_spark.corpus.labels import mapped
from textcat_spark.errors import UserError

NAMES = ["food", "money", "财经/交易-涨价", "c++", "体育", "it's"]
RANDOM = random.Random(0)
SETS = [RANDOM.sample(NAMES, RANDOM.choice([0, 1, 1, 2, 3])) for _ in range(120)]
TEXTS = [f"this is the text of document {number}, which is long" for number in range(len(SETS))]
EXPECTED = ["\0".join(sorted(labels)) for labels in SETS]


def table(header, rows):
    stream = io.StringIO()
    csv.writer(stream).writerows([header, *rows])
    return stream.getvalue()


def cells(values, name="label"):
    return table([name, "text"], zip(values, TEXTS, strict=False))


def flags(yes, no, names=NAMES):
    rows = [
        [text, *(yes if name in labels else no for name in names)] for text, labels in zip(TEXTS, SETS, strict=True)
    ]
    return table(["text", *names], rows)


def json_lines(name="labels", sets=SETS):
    return "\n".join(json.dumps({"text": text, name: labels}) for text, labels in zip(TEXTS, sets, strict=False))


def marked(labels, text):
    marks = [f"__label__{name}" for name in labels]
    return " ".join([*marks[:2], text, *marks[2:]])


def labels_of(records):
    return [record["label"] for record in records]


WRITERS = {
    **{repr(each): each.join for each in ("|", " | ", "||", ",", ", ", ";", "、", "；", "，", "\n")},
    "python": repr,
    "tuple": lambda labels: repr(tuple(labels)),
    "set": lambda labels: repr(set(labels)),
    "json": json.dumps,
    "numpy": lambda labels: str(np.array(labels)),
    "numpy items": lambda labels: repr(list(np.array(labels))),
    "spark": lambda labels: f"[{', '.join(labels)}]",
    "postgres": lambda labels: f"{{{','.join(labels)}}}",
}
FILES = {
    **{name: ("a.csv", cells(map(write, SETS))) for name, write in WRITERS.items()},
    **{
        f"flags {yes}": ("a.csv", flags(yes, no))
        for yes, no in [
            (1, 0),
            (1.0, 0.0),
            ("1E+00", "0,00"),
            ("TRUE", "FALSE"),
            ("Yes", "no"),
            ("是", "否"),
            ("x", ""),
        ]
    },
    "tags": ("a.csv", cells(map(", ".join, SETS), "tags")),
    "no header": ("a.tsv", "".join(f"{','.join(labels)}\t{text}\n" for labels, text in zip(SETS, TEXTS, strict=True))),
    "json lists": ("a.jsonl", json_lines()),
    "json tags": ("a.jsonl", json_lines("tags")),
    "json joined": ("a.jsonl", json_lines(sets=map(";".join, SETS))),
    "json lists and strings": ("a.jsonl", json_lines(sets=[each[0] if len(each) == 1 else each for each in SETS])),
    "fasttext": ("a.txt", "\n".join(map(marked, SETS, TEXTS))),
}


@pytest.mark.parametrize("form", FILES)
def test_every_form_gives_the_sets(parse, form):
    name, content = FILES[form]
    records = parse(content, name, multi_label=True)
    assert [(each["label"], each["text"], each["reason"]) for each in records] == [
        (labels, text, None) for labels, text in zip(EXPECTED, TEXTS, strict=True)
    ]


@pytest.mark.parametrize("form", FILES)
def test_without_the_flag_the_refusal_names_it(parse, form):
    def train():
        records = parse(*FILES[form][::-1])
        reasons = Counter(each["reason"] for each in records if each["reason"])
        sizes = Counter(each["label"] for each in records if not each["reason"])
        check_rejects(len(records), reasons, 0.1)
        spellings = resolve_labels(sizes)
        reasons += Counter(spellings.rejected[label] for label in sizes.elements() if label in spellings.rejected)
        check_rejects(len(records), reasons, 0.1)
        check_labels(Counter(spellings.classes[label] for label in sizes.elements() if label in spellings.classes))

    with pytest.raises(UserError, match="--multi-label"):
        train()


def test_each_label_is_tidied_and_unknown_is_not_none(parse):
    values = [" b | a |b|", "1.0|２", "", "[]", "NULL", "NaN|a", "unlabeled", "unsupervised|a", "[1 2]", "[None, 'a']"]
    records = parse(cells(values), multi_label=True)
    assert labels_of(records) == ["a\0b", "1\0002", "", "", None, "a", None, "a\0unsupervised", "1\0002", "a"]
    assert [each["reason"] for each in records if each["reason"]] == ["no label", "unlabelled"]
    assert labels_of(parse(json_lines(sets=[None, [], [None], ["a", None]]), "a.jsonl", multi_label=True)) == [
        None,
        "",
        "",
        "a",
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["Food, Drink|a", "a", "Food, Drink"], ["Food, Drink\0a", "a", "Food, Drink"]),
        (["x, y、a", "x, y、b", "a", "b", "a、b"], ["a\0x, y", "b\0x, y", "a", "b", "a\0b"]),
        (["a,b", "a，c", "b"], ["a\0b", "a\0c", "b"]),
        (["['a|b', 'c, d']", "['[x]']", "[x] y"], ["a|b\0c, d", "[x]", "[x] y"]),
        (["a", "b"] * 1500 + ["a|b"], ["a", "b"] * 1500 + ["a\0b"]),
    ],
)
def test_one_separator_is_chosen_for_a_file(parse, values, expected):
    content = table(["label", "text"], [(value, "some text") for value in values])
    assert labels_of(parse(content, multi_label=True)) == expected


@pytest.mark.parametrize(
    ("values", "advice", "separators", "last"),
    [
        (["a", "Food, Drink"], "--label-separator ,; if one, give --label-separator none", ["none"], "Food, Drink"),
        (["a", "b", "c", "a;c", "b;c", "a,b"], "--label-separator ';' --label-separator ,;", [";", ","], "a\0b"),
        (["a", "b", "c", "a c", "b c", "b a"], "--label-separator space", ["space"], "a\0b"),
    ],
)
def test_an_ambiguous_separator_is_asked_for(parse, values, advice, separators, last):
    with pytest.raises(UserError, match=advice):
        parse(cells(values), multi_label=True)
    assert labels_of(parse(cells(values), multi_label=True, label_separator=separators))[-1] == last


def test_a_separator_that_the_first_rows_do_not_show_is_caught():
    sizes = dict.fromkeys(["a", "b", "c", "a;b", "b;c", "a;c"], 9)
    with pytest.raises(UserError, match="--label-separator"):
        check_labels(sizes, multi_label=True)
    check_labels(sizes, multi_label=True, separator_given=True)


@pytest.mark.parametrize("space", ["\xa0", "\u3000"])
def test_any_space_parts_fasttext_marks(parse, space):
    [record] = parse(space.join(["__label__a", "__label__b", "text"]), "a.txt", multi_label=True)
    assert (record["label"], record["text"]) == ("a\0b", "text")


@pytest.mark.parametrize("form", ["tags", "flags 1"])
def test_a_part_with_only_a_header_is_empty(read, write, form):
    content = FILES[form][1]
    folder = write({"part-0000.csv": content.splitlines()[0], "part-0001.csv": content})
    corpus, rows = read(folder, multi_label=True)
    assert ([row.label for row in rows], corpus.skipped) == (EXPECTED, {"empty file": 1})
    with pytest.raises(UserError, match="is empty"):
        read(folder / "part-0000.csv", multi_label=True)


def test_vectors_are_refused(parse):
    with pytest.raises(UserError, match="vectors of 0 and 1"):
        parse(json_lines(sets=[[0, 1], [1, 1]]), "a.jsonl", multi_label=True)


def test_which_columns_are_flags(parse):
    def first(header, *rows, **settings):
        return labels_of(parse(table(header.split(), [row.split(",") for row in rows]), multi_label=True, **settings))

    assert first("id text cat story", "0,one,1,1", "1,two,0,1") == ["cat\0story", "story"]
    assert first("text tags seen paid", *["one,a|b,1,0", "two,a,0,1"] * 2)[0] == "a\0b"
    assert first("text a b c", "one,1,1,1", "two,0,1,?", label_column="a,3") == ["a\0b", "b"]
    assert first("text a b", *["one,1,0"] * 20, "two,-1,1")[-2:] == ["a", None]
    assert first("text a rare", *["one,x,"] * 2500, "two,,x")[-1] == "rare"


def test_a_model_reads_as_it_was_trained(parse):
    entry = {"text_column": ["text"], "label_columns": ["food", "money"]}
    trained = TrainedOn((entry,), frozenset(["food", "money"]))
    found = labels_of(parse(flags(1, 0), trained=trained, multi_label=True))
    assert found == ["\0".join(sorted({"food", "money"} & set(labels))) for labels in SETS]
    unrelated = table(["text", "seen", "paid"], [("one", 1, 0)])
    assert labels_of(parse(unrelated, labels="optional", trained=trained, multi_label=True)) == [None]
    entry = {"text_column": ["text"], "label_column": "label", "label_separator": [" "]}
    trained = TrainedOn((entry,), frozenset(["a", "b", "c d"]))
    assert labels_of(parse(cells(["a b", "c d"]), trained=trained, multi_label=True)) == ["a\0b", "c d"]


def test_respelling_and_maps_apply_to_each_label():
    labels = pa.chunked_array([["MONEY\0money.\0sport", None], ["", "N/A", "new\0unsup"]]).dictionary_encode()
    expected = ["Money\0sport", None, "", "", "new\0unsup"]
    assert respelled(labels, ["Money", "sport"], multi_label=True).to_pylist() == expected
    assert mapped(pa.array(["a\0b\0c", "c", None]), {"a": "z", "b": "y"}, True).to_pylist() == ["y\0z", "", None]


def test_parquet_and_dataframes(read, spark, tmp_path):
    def found(source, **settings):
        return {row.text: row.label for row in read(source, multi_label=True, **settings).rows}

    expected = dict(zip(TEXTS, EXPECTED, strict=True))
    numbers = [[NAMES.index(name) for name in labels] for labels in SETS]
    feature = {"feature": {"names": NAMES, "_type": "ClassLabel"}, "_type": "Sequence"}
    named = {"huggingface": json.dumps({"info": {"features": {"labels": feature}}})}
    tables = [
        pa.table({"text": TEXTS, "tags": SETS}),
        pa.table({"text": TEXTS, "labels": numbers}, metadata=named),
        pa.table({"text": TEXTS, "label": [";".join(labels) for labels in SETS]}),
        pa.table({"text": TEXTS} | {name: [name in labels for labels in SETS] for name in NAMES}),
    ]
    for number, each in enumerate(tables):
        pq.write_table(each, path := tmp_path / f"{number}.parquet")
        assert found(path) == expected
    assert found(tmp_path / "1.parquet", where="true") == expected  # by Spark's reader
    frame = spark.createDataFrame(
        [*zip(TEXTS, SETS, strict=True), ("unknown", None)], "text string, tags array<string>"
    )
    assert found(frame) == expected | {"unknown": None}
