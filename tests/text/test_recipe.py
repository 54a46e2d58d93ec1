from dataclasses import replace
from pathlib import Path

import pytest
from recipes import reader, recipe

from textcat_spark import UserError
from textcat_spark.cli.arguments import parse
from textcat_spark.settings import TextSettings
from textcat_spark.text.recipe import Recipe
from textcat_spark.text.rules import Rules

FILES = reader({"a.txt": "ant", "b.txt": "Bee hive", "c,d.txt": "cat", "words.txt": "酸汤鱼 5"})


def read(base=None, **settings):
    return Recipe.from_settings(TextSettings.parse(settings), FILES, base)


@pytest.mark.parametrize(
    ("stopwords", "has_default", "banned"),
    [
        ("default, a.txt,b.txt", True, ("ant", "bee hive")),
        (["Default", "c,d.txt", "a.txt,none"], True, ("ant", "cat")),
        (Path("c,d.txt"), False, ("cat",)),
        ("none", False, ()),
    ],
)
def test_stop_lists_add_up(stopwords, has_default, banned):
    found = read(stopwords=stopwords)
    assert ("the" in found.stopwords, found.banned) == (has_default, banned)


def test_a_missing_stop_list_is_named():
    with pytest.raises(UserError, match=r"no file e\.txt"):
        read(stopwords="a.txt,e.txt")


def test_flags_may_be_repeated_and_patterns_keep_their_commas():
    flags = ["--stopwords", "default", "--stopwords", "c,d.txt", "--remove", "a{1,2}", "--remove", " b"]
    options = parse(["count", "in", "-o", "out", *flags])[1]
    found = read(stopwords=options["stopwords"], remove=options["remove"])
    assert (found.banned, found.remove) == (("cat",), ("a{1,2}", " b"))
    assert read(remove="a{1,2}").remove == ("a{1,2}",)


def test_the_former_segmenter_is_refused_with_the_step_to_take():
    with pytest.raises(UserError, match="use jieba"):
        read(segmenter="jieba-rs")


@pytest.mark.parametrize(
    ("line", "entry"),
    [
        ("砂锅粥 50 n", ("砂锅粥", 50)),
        ("砂锅粥\tnz\t50", ("砂锅粥", 50)),
        ("砂锅粥,50,n", ("砂锅粥", 50)),
        ("砂锅粥，nz", ("砂锅粥", None)),
        ("砂锅粥 2.5 名词", ("砂锅粥", 3)),
        ("砂锅粥 1e3", ("砂锅粥", 1000)),
        ("砂锅粥 0", ("砂锅粥", None)),
        ("砂锅粥,,", ("砂锅粥", None)),
        ("word,100,n", ("word", None)),
        ("word 3.5 n", ("word", None)),
        ("vitamin b 12", ("vitamin b 12", None)),
        ("iphone 15 pro", ("iphone 15 pro", None)),
        ("formula one 2 5", ("formula one 2", 5)),
        ("machine learning,7,n", ("machine learning", 7)),
    ],
)
def test_dictionary_lines(line, entry):
    assert recipe(line).user_dict == (entry,)


def test_a_recipe_survives_json():
    stored = read(user_dict="words.txt", stopwords="default,b.txt", remove="x", stem=True)
    assert Recipe.from_json(stored.to_json()) == stored


def test_a_base_supplies_its_rules_and_whatever_is_not_given():
    flags = {"user_dict": "words.txt", "stopwords": "default,a.txt"}
    rules = Rules(strict_lists=False, default_stopwords=("who",))
    base = read(replace(read(stem=True, ngrams=True), rules=rules), **flags)
    assert (base.stopwords, base.banned) == (("ant", "who"), ())
    assert read(base) == read(base, **flags) == read(base, ngrams=None) == base
    assert read(base, stem=False, stopwords="b.txt").differences(base) == ["stopwords", "stem"]
    assert read(**flags, stem=True, ngrams=True).differences(base) == ["stopwords", "rules"]
