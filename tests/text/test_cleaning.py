import html

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recipes import recipe, terms

from textcat_spark import UserError
from textcat_spark.text.cleaning import unescape_all


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<B>bold</B><div class="x>y" hidden>in<br/>side</div><td nowrap>', "bold in side"),
        ("<!DOCTYPE html><!-- a\n<i>note</i> --><style>p {color: red}</style><script src=x>f(1<2)</script>hi", "hi"),
        ("<o:p></o:p><my-card data-id='1'>card</my-card>&lt;font size=2&gt;small", "card small"),
        ("a < b, c > d, x<y and z>w, 1<2", "a b c d x y and z w 1 2"),
        ("<ann@example.org> <grin> <红楼梦> a<b and c>d", "ann example org grin 红楼梦 a b and c d"),
        ("<!-- never closed <script> nor this", "never closed nor this"),
    ],
)
def test_tags_make_no_terms(text, expected):
    assert terms(text) == expected.split()


PIECES = ["&", "#", ";", "x", "4e2d", "20013", "0", "lt", "eacute", "not", "in", " ", "中"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=10).map("".join), min_size=1, max_size=5))
def test_entities_are_decoded_as_python_does(texts):
    assert unescape_all(pa.array(texts)).to_pylist() == list(map(html.unescape, texts))


def test_an_entity_may_have_any_number_of_digits():
    assert terms(f"a &#{'7' * 5000}; &#{'0' * 5000}98;") == ["a", "b"]


@pytest.mark.parametrize(
    ("patterns", "text", "expected"),
    [
        (["(?m)^From:.*$", r"\d{2,3}"], "From: ann\nroom 101 is 5\nFrom: bob", "room is 5"),
        ([r"(?s)^.*?\n\n"], "header\n\nbody\n\nend", "body end"),
        ([r"记者\w+"], "记者王小明，下雨", "下雨"),
        ([r"[\u4e00-\u9fa5\s]+\Z"], "北京 ok 上海　天气", "北京 ok"),
        (["two", "one.*three", "five.*"], "zero one two three four five two", "zero four"),
        (["x*"], "box cat", "bo cat"),
        (["(?i)ad"], "loADer", "lo er"),
    ],
)
def test_remove(patterns, text, expected):
    assert terms(text, remove=patterns) == expected.split()


@pytest.mark.parametrize("segmenter", ["jieba", "whitespace"])
def test_no_ngram_is_made_across_removed_text(segmenter):
    assert terms("天【广告】地", remove="【.*?】", ngrams=True, segmenter=segmenter) == ["天", "地", "#天", "#地"]


def test_a_pattern_cannot_backtrack():
    assert terms("a" * 5000 + "!", remove="(a+)+$") == ["a" * 5000]


@pytest.mark.parametrize("pattern", ["(", "[a", "(?<=a)b", r"(a)\1", "\\"])
def test_a_bad_pattern_is_named(pattern):
    with pytest.raises(UserError, match="--remove cannot be"):
        recipe(remove=pattern)
