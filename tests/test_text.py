import re
import tempfile
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
import rjieba
from hypothesis import given
from hypothesis import strategies as st
from samples import SAMPLE

from textcat_spark import UserError
from textcat_spark.settings import TextSettings
from textcat_spark.text import block, segmenters
from textcat_spark.text.analyzer import analyze
from textcat_spark.text.characters import fold, fold_all, to_text
from textcat_spark.text.recipe import Recipe

BOTH = pytest.mark.parametrize("segmenter", ["jieba-rs", "jieba"])
NEWS = [line.split("\t")[1] for line in SAMPLE.read_text("utf-8").splitlines()[1:]]


def recipe(dictionary=None, stop="none", **settings):
    files = {"words.txt": dictionary, "stop.txt": stop}
    stopwords = stop if stop in ("none", "default") else "stop.txt"
    chosen = TextSettings(user_dict=dictionary and "words.txt", stopwords=stopwords, **settings)
    return Recipe.from_settings(chosen, files.get)


def all_terms(texts, how):
    found = analyze(pa.array(texts), how)
    terms = [[] for _ in texts]
    for row, term in zip(found.rows, found.terms.take(found.numbers).to_pylist(), strict=True):
        terms[row].append(term)
    return terms


def terms(text, dictionary=None, **settings):
    return all_terms([text], recipe(dictionary, **settings))[0]


@BOTH
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("café naïve привет 한국어 हिन्दी", ["café", "naïve", "привет", "한국어", "हिन्दी"]),
        ("cafe\u0301 \u1112\u1161\u11ab", ["café", "한"]),
        ("ＧＰＵ２０２４ gpu2024", ["gpu2024", "gpu2024"]),
        ("e-mail", ["e", "mail"]),
        ("電腦和电脑", ["电脑", "和", "电脑"]),
        ("乾隆", ["乾隆"]),
        ("回覆，瞭解，沈默，沈阳", ["回复", "了解", "沉默", "沈阳"]),
        ("用Python处理数据，Straße", ["用", "python", "处理", "数据", "strasse"]),
        ("2024 3.5% …… —— ① 😀\ufe0f", []),
        ("a&nbsp;b &amp;nbsp;c &#20013;&#25991; &lt;d&gt;", ["a", "b", "c", "中文", "d"]),
        ("ze\u200bro\ufeff x\0y 電\0腦 Apple™", ["zero", "x", "y", "电", "脑", "apple"]),
        ("好㗎㗎a", ["好", "㗎", "㗎", "a"]),
        ("", []),
    ],
)
def test_terms(segmenter, text, expected):
    assert terms(text, segmenter=segmenter) == expected


def test_both_segmenters_equal_jieba_on_each_run_of_chinese():
    expected = [[word for run in re.findall("[一-鿕]+", text) for word in rjieba.cut(run)] for text in NEWS]
    for segmenter in ("jieba-rs", "jieba"):
        found = all_terms(NEWS, recipe(segmenter=segmenter))
        assert [[term for term in terms if not term.isascii()] for terms in found] == expected


ALPHABET = "ab É中国電乾隆ﬁ①…\u0301\u200b\n\0Ａ,"


@given(st.lists(st.text(ALPHABET, max_size=12) | st.text(max_size=8), min_size=1, max_size=6))
def test_a_text_has_the_same_terms_in_any_batch(texts):
    how = recipe(ngrams=True)
    assert all_terms(texts, how) == [all_terms([text], how)[0] for text in texts]


@given(st.text(ALPHABET.replace("…", ""), max_size=20))
def test_the_table_folds_as_the_definition_does(text):
    assert to_text(fold_all([text]).codes).split() == fold(text).split()


def test_documents_keep_their_terms_across_slices_and_cuts():
    texts = [" ".join(NEWS), "", *NEWS * 3, "丂" * 600]
    found = all_terms(texts, recipe())
    assert found[0] == [term for terms in found[2 : 2 + len(NEWS)] for term in terms]
    assert found[2 : 2 + len(NEWS)] * 3 == found[2:-1]
    assert "".join(found[-1]) == texts[-1]


def test_whitespace_cuts_at_spaces_only():
    assert terms("北京大学 C++ e-mail ， 42\u3000電腦", segmenter="whitespace") == ["北京大学", "c++", "e-mail", "电脑"]


@BOTH
def test_dictionary_words_stay_whole(segmenter):
    dictionary = "arni\n酸汤鱼 100 n\nMachine Learning\nA股 nz\nC++\niphone 15\n雲端機房\n"
    text = "learning 吃酸汤鱼 machine \r\nlearning machine learnings A股市场 c++ iPhone 15 云端机房"
    assert terms(text, dictionary, segmenter=segmenter) == [
        *("learning", "吃", "酸汤鱼", "machine learning", "machine", "learnings"),
        *("a股", "市场", "c++", "iphone 15", "云端机房"),
    ]


def test_a_useless_dictionary_line_is_named():
    with pytest.raises(UserError, match=r"words\.txt, line 2"):
        recipe("酸汤鱼\n今天天气 0\n")


@BOTH
def test_dictionaries_do_not_affect_each_other(segmenter):
    before = terms("酸汤鱼火锅", segmenter=segmenter)
    assert terms("酸汤鱼火锅", "酸汤鱼火锅", segmenter=segmenter) == ["酸汤鱼火锅"] != before
    assert terms("酸汤鱼火锅", segmenter=segmenter) == before


def test_jieba_uses_no_cache_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert segmenters.jieba([])("北京大学") == ["北京大学"]
    assert not list(Path(tmp_path).iterdir())


def test_default_stop_words_are_function_words():
    text = "The computer research of a system in the world is not 我们的电脑不好"
    assert terms(text, stop="default") == ["computer", "research", "system", "world", "not", "电脑", "不好"]


def test_a_stop_list_is_folded_like_text():
    assert terms("The 电脑 don't run", stop="  THE \n\n電腦\n電腦\nDon’t") == ["run"]


def test_stemming_merges_english_words_only():
    assert terms("running runs gpu2s 跑步", stem=True) == ["run", "run", "gpu2s", "跑步"]


def test_ngrams():
    assert Counter(terms("北京，天 New York", ngrams=True)) == Counter(
        ["北京", "天", "new", "york", "北京 天", "天 new", "new york", "#北", "#京", "#北京", "#天"]
    )


def test_blocks_are_bounded_in_bytes_and_documents(monkeypatch):
    monkeypatch.setattr(block, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(block, "BLOCK_DOCUMENTS", 50)
    texts = ["x" * 900] * 20 + ["y"] * 200
    tables = list(block.block_sized(pa.table({"text": texts}).to_batches(), recipe()))
    assert [text for table in tables for text in table["text"].to_pylist()] == texts
    assert all(len(table) <= 50 and table["text"].nbytes < 2 * 4000 for table in tables)


def test_line_ends_do_not_change_a_text_hash():
    same, also, other = block.text_hashes(pa.array(["a b\nc", " a b\r\nc\n", "a b d"]))
    assert same == also != other
