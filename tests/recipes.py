"""Recipes from word lists given as strings, and the terms that they yield."""

import pyarrow as pa
from samples import SAMPLE

from textcat_spark import UserError
from textcat_spark.settings import TextSettings
from textcat_spark.text.analyzer import analyze
from textcat_spark.text.recipe import Recipe

NEWS = [line.split("\t")[1] for line in SAMPLE.read_text("utf-8").splitlines()[1:]]


def reader(files):
    def read_text(path):
        if path not in files:
            raise UserError(f"There is no file {path}.")
        return files[path]

    return read_text


def recipe(dictionary=None, stop="none", base=None, **settings):
    stopwords = stop if stop in ("none", "default") else "stop.txt"
    chosen = TextSettings(user_dict=dictionary and "words.txt", stopwords=stopwords, **settings)
    return Recipe.from_settings(chosen, reader({"words.txt": dictionary, "stop.txt": stop}), base)


def all_terms(texts, how):
    return analyze(pa.array(texts, pa.string()), how).in_order().to_pylist()


def terms(text, dictionary=None, **settings):
    return all_terms([text], recipe(dictionary, **settings))[0]
