import time
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recipes import NEWS, all_terms, recipe, terms

from textcat_spark.text.rules import Rules


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("café naïve привет 한국어 हिन्दी", "café naïve привет 한국어 हिन्दी"),
        ("cafe\u0301 \u1112\u1161\u11ab", "café 한"),
        ("ＧＰＵ２０２４ gpu2024", "gpu2024 gpu2024"),
        ("e-mail", "e mail"),
        ("電腦和电脑", "电脑 和 电脑"),
        ("乾隆", "乾隆"),
        ("回覆，瞭解，沈默，沈阳，打坏", "回复 了解 沉默 沈阳 打坏"),
        ("用Python处理数据，Straße", "用 python 处理 数据 strasse"),
        ("…… —— ( ) © →", ""),
        ("a&nbsp;b &amp;nbsp;c &#20013;&#25991; &lt;d&gt;", "a b c 中文 d"),
        ("ze\u200bro\ufeff x\0y 電\0腦 Apple™", "zero x y 电 脑 apple"),
        ("好㗎㗎a", "好 㗎 㗎 a"),
        ("", ""),
        ("Can't won’t ISN'T, Ann's l'eau", "can't won't isn't ann s l eau"),
        ("C, C++ and C#. F#7 g++ C++17 A+ x+y #tag#", "c c++ and c# f# 7 g++ c++ 17 a+ x y tag"),
        ("会C++和Ｃ＃的", "会 c++ 和 c# 的"),
        ("AT&T AT&amp;T R&D salt&pepper a & b", "at&t at&t r&d salt pepper a b"),
        ("A股市场，买T恤，像阿Q，data股", "a股 市场 买 t恤 像 阿q data 股"),
        ("12306 £250 $1,299.50 3.5% ① 1999,2000. 5 $", "12306 £250 $1,299.50 3.5% 1 1999 2000 5"),
        ("good🙂🙂 ❤\ufe0f好👍🏽 🇫🇷🇯🇵", "good 🙂 🙂 ❤ 好 👍 🇫🇷 🇯🇵"),
        ("กินข้าว ok ก", "กิน นข้ ข้า าว ok ก"),
        ("ラーメンを食べる ｶﾞｽ", "ラー ーメ メン ンを 食 べる ガス"),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected.split()


ALPHABET = "ab É中国電乾隆ﬁ①…\u0301\u200b\n\0Ａ,<>&#;1+'nt股ก่🇫"


@given(st.lists(st.text(ALPHABET, max_size=12) | st.text(max_size=8), min_size=1, max_size=6))
def test_a_text_has_the_same_terms_in_any_batch(texts):
    how = recipe("a b\n国电", stop="b a\n隆", ngrams=True, remove="É")
    assert all_terms(texts, how) == [all_terms([text], how)[0] for text in texts]


def test_documents_keep_their_terms_across_slices():
    texts = [" ".join(NEWS), "", *NEWS * 12, "丂" * 600]
    found = all_terms(texts, recipe())
    assert found[0] == [term for terms in found[2 : 2 + len(NEWS)] for term in terms]
    assert found[2 : 2 + len(NEWS)] * 12 == found[2:-1]
    assert "".join(found[-1]) == texts[-1]


def test_whitespace_cuts_at_spaces_only():
    found = terms("北京大学 C++ e-mail ， 42\u3000電腦 ラーメン", segmenter="whitespace")
    assert found == ["北京大学", "c++", "e-mail", "42", "电脑", "ラーメン"]


def test_dictionary_words_stay_whole():
    dictionary = "arni\n酸汤鱼 100 n\nMachine Learning\nA股 nz\nC++\niphone 15\n雲端機房\n:-)\nข้าวผัด\n95588"
    text = "learning 吃酸汤鱼 machine \r\nlearning machine learnings A股市场 c++ iPhone 15 云端机房 :-) ข้าวผัด 95588"
    assert terms(text, dictionary) == [
        *("learning", "吃", "酸汤鱼", "machine learning", "machine", "learnings"),
        *("a股", "市场", "c++", "iphone 15", "云端机房", ":-)", "ข้าวผัด", "95588"),
    ]


def test_dictionaries_do_not_affect_each_other():
    before = terms("酸汤鱼火锅")
    assert terms("酸汤鱼火锅", "酸汤鱼火锅") == ["酸汤鱼火锅"] != before
    assert terms("酸汤鱼火锅") == before


def test_default_stop_words_are_function_words():
    text = "The computer research of a system in the world is not 我们的电脑不好"
    assert terms(text, stop="default") == ["computer", "research", "system", "world", "not", "电脑", "不好"]


def test_default_stop_words_keep_negations_and_question_words():
    kept = (
        "who whom whose what which when where why how no not never neither nor can can't don't 不 没有 谁 什么 哪里 吗"
    )
    assert terms(kept, stop="default") == kept.split()


def test_a_stop_list_is_folded_like_text():
    assert terms("The 电脑 don't run", stop="  THE \n\n電腦\n電腦\nDon’t") == ["run"]


def test_a_stop_entry_is_removed_where_it_is_whole_words():
    text = "The Prime\r\n Minister's prime ministers e-mail 我吃酸汤鱼和鱼，中国在其中"
    found = terms(text, stop="prime minister\ne-mail\n酸汤鱼\n中")
    assert found == ["the", "s", "prime", "ministers", "我", "吃", "和", "鱼", "中国", "在", "其中"]


def test_nothing_is_made_from_a_stop_entry_or_across_it():
    assert Counter(terms("喝伊利奶 red big car", stop="伊利\nbig", ngrams=True)) == Counter(
        ["喝", "奶", "red", "car", "奶 red", "#喝", "#奶"]
    )
    assert terms("人民币", stop="人民", ngrams=True) == ["人民币", "#币"]
    assert terms("new-york", stop="new york", ngrams=True) == ["new", "york"]
    assert terms("runs ran jumping", stop="running\njump", stem=True) == ["ran"]
    assert terms("北京 天安门 x", stop="北京 天安门", segmenter="whitespace", ngrams=True) == ["x"]
    assert terms("กินข้าวผัด", stop="ข้าว") == ["กิน", "ผัด"]


def test_stemming_merges_english_words_only():
    assert terms("running runs gpu2s 跑步", stem=True) == ["run", "run", "gpu2s", "跑步"]


def test_ngrams():
    assert Counter(terms("北京，天 New York", ngrams=True)) == Counter(
        ["北京", "天", "new", "york", "北京 天", "天 new", "new york", "#北", "#京", "#北京", "#天"]
    )
    assert terms("bank of china", stop="default", ngrams=True) == ["bank", "china", "bank china"]


def test_a_recipe_keeps_to_its_own_rules():
    rules = Rules(
        strips_tags=False,
        joins_symbols=False,
        needs_letter=True,
        strict_lists=False,
        emoji=(),
        unspaced=(),
        default_stopwords=("who",),
    )
    base = replace(recipe(), rules=rules)
    found = terms("who <b>won't</b> C++ 12 🙂 A股 ラーメン", stop="default", base=base)
    assert found == ["b", "won", "t", "b", "c", "a", "股", "ラーメン"]
    assert terms("x don't y 伊利", stop="don't\n伊利", ngrams=True, base=base) == [
        "x",
        "y",
        "x y",
        "#伊",
        "#伊利",
        "#利",
    ]


@pytest.mark.parametrize(
    "unit",
    ["\u0301\u0323", "9", "&amp;", "amp;", "&", "<!--<b>", "<script>", '<a x="', "丂", "哈", "ก่", "1,", "a&", "覆"],
)
def test_no_document_stalls(unit):
    how = recipe(ngrams=True)
    all_terms([unit * 3], how)
    started = time.process_time()
    assert all_terms([f"first &#{unit * 100_000} last"], how)[0][0] == "first"
    assert time.process_time() - started < 3
