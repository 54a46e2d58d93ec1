import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textcat_spark.corpus import check_labels, check_rejects, resolve_labels, respelled
from textcat_spark.errors import UserError
from textcat_spark.settings import MAX_CLASSES


def test_spellings_join_the_commonest():
    found = resolve_labels(
        {"sport": 90, "SPORT": 3, "sport.": 1, "ｓｐｏｒｔ": 1, "体育": 9, "体育。": 1, "C": 5, "C#": 5}
    )
    assert found.classes == dict.fromkeys(["sport", "SPORT", "sport.", "ｓｐｏｒｔ"], "sport") | {
        "体育": "体育",
        "体育。": "体育",
        "C": "C",
        "C#": "C#",
    }
    assert "'SPORT' as 'sport'" in found.notes[0] and not found.rejected


def test_two_common_spellings_stop_the_run():
    with pytest.raises(UserError, match=r"'us' \(50 documents\) and 'US' \(40\)"):
        resolve_labels({"us": 50, "US": 40, "other": 9})


@pytest.mark.parametrize(
    ("label", "reason"),
    [
        *((label, "no label") for label in ("N/A", "n/a", "-", "——", "－", "[]")),
        *((label, "several labels") for label in ("['a', 'b']", '["a","b"]', "['a' 'b']", "[1, 2]")),
        ("unsup", "unlabelled"),
        *((label, None) for label in ("None", "NA", "[draft]", "[0, 5)", "...")),
    ],
)
def test_what_is_no_class(label, reason):
    assert resolve_labels({"a": 5, "b": 5, label: 5}).rejected.get(label) == reason


def test_a_list_of_one_is_its_item_and_minus_is_a_class_beside_plus():
    assert resolve_labels({"['a']": 50, "a": 50, '["b"]': 5}).classes == {"['a']": "a", "a": "a", '["b"]': "b"}
    assert resolve_labels({"+": 5, "-": 5}).changes_nothing


def test_a_class_of_one_document_is_left_out_unless_it_is_needed():
    found = resolve_labels({"a": 5, "b": 1, "B": 1, "typo": 1})
    assert found.rejected == {"typo": "only document of its class"} and "'typo'" in found.notes[-1]
    assert resolve_labels({"a": 5, "b": 5, "c": 1}, drop_single=False).changes_nothing
    assert resolve_labels({"a": 5, "b": 1, "c": 1}).changes_nothing
    wrong_column = dict.fromkeys(map(str, range(99)), 1) | {"a": 2, "b": 2}
    assert resolve_labels(wrong_column).changes_nothing
    with pytest.raises(UserError, match="nearly all different"):
        check_labels(wrong_column)


def test_a_models_classes_are_literal_and_their_spellings_win():
    known = ["sport", "SPORT", "N/A", "unsup", "['a', 'b']", "Money"]
    assert resolve_labels(dict.fromkeys(known, 50) | {"N/A": 1}, known).changes_nothing
    assert resolve_labels({"money": 50, "MONEY": 50}, known).classes == {"money": "Money", "MONEY": "Money"}
    labels = pa.chunked_array([["money.", None], ["-", "N/A", "new"]]).dictionary_encode()
    assert respelled(labels, known).to_pylist() == ["Money", None, None, "N/A", "new"]


@given(st.dictionaries(st.text("aA.ａ-[]' ,", min_size=1, max_size=4), st.integers(1, 4)), st.booleans())
def test_every_label_has_one_fate_whatever_the_order(sizes, drop_single):
    found = resolve_labels(sizes, drop_single=drop_single)
    assert sorted([*found.classes, *found.rejected]) == sorted(sizes)
    assert resolve_labels(dict(reversed(sizes.items())), drop_single=drop_single) == found


def test_records_left_out_by_design_are_no_fault():
    check_rejects(100, {"unlabelled": 60, "only document of its class": 15, "row of totals": 5}, 0.1)
    with pytest.raises(UserError, match="5 of 40 records"):
        check_rejects(100, {"unlabelled": 60, "no label": 5}, 0.1)
    with pytest.raises(UserError, match="marked as unlabelled"):
        check_rejects(100, {"unlabelled": 100}, 0.1)


def test_a_row_of_totals_is_no_document(parse):
    records = parse("label,text\na,one\ntotal,a total loss\nTotal,7765\n合计,12\n")
    assert [record["reason"] for record in records] == [None, None, "row of totals", "row of totals"]


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({}, "no usable document"),
        ({"a": 5}, "one class, 'a'"),
        (dict.fromkeys(map(str, range(50)), 1), "nearly all different"),
        (dict.fromkeys(map(str, range(MAX_CLASSES + 1)), 9), "limit is 10,000"),
        (dict.fromkeys(["a", "b", "c", "a,b", "b, c", "a|c"], 9), "several labels"),
    ],
)
def test_useless_labels_are_refused(sizes, message):
    with pytest.raises(UserError, match=message):
        check_labels(sizes)


def test_a_tiny_corpus_passes():
    check_labels({"a": 1, "b": 1})
