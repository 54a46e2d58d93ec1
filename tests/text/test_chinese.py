"""jieba itself is the oracle."""

import random
import re
import subprocess
import sys
import warnings

import pytest
from recipes import NEWS, all_terms, recipe, terms

from textcat_spark.text.words import WordFinder

RUNS = re.findall("[一-鿕]+", " ".join(NEWS))


@pytest.fixture(scope="module")
def new_jieba():
    with warnings.catch_warnings(action="ignore"):  # about its own old syntax and imports
        from jieba import Tokenizer
    frequencies, total = Tokenizer.gen_pfdict(Tokenizer().get_dict_file())

    def make():
        jieba = Tokenizer()
        jieba.FREQ, jieba.total, jieba.initialized = dict(frequencies), total, True
        return jieba

    return make


def test_the_words_are_jiebas(new_jieba):
    rng = random.Random(0)
    rare = [
        "".join(rng.choices("哈哈的一不丂丄丅囧槑", k=rng.randint(1, 9))) for _ in range(2000)
    ]  # ties, and no emissions
    runs = [*RUNS, *rare, "中华人民共和国全国人民代表大会常务委员会"]
    assert all_terms(runs, recipe()) == list(map(new_jieba().lcut, runs))


@pytest.mark.parametrize("seed", range(4))
def test_the_words_are_jiebas_with_a_random_dictionary(new_jieba, seed):
    rng = random.Random(seed)
    runs = rng.sample(RUNS, 400)
    pieces = {run[(start := rng.randrange(len(run))) : start + rng.randint(1, 7)] for run in runs * 3}
    entries = {word: rng.choice([0, 0, 1, 3, 500, 10**6]) for word in sorted(pieces)}
    how = recipe("\n".join(f"{word} {frequency}" for word, frequency in entries.items()))

    jieba = new_jieba()
    for word in sorted(entries, key=len):
        jieba.add_word(word, max(entries[word], jieba.suggest_freq(word)))
    assert WordFinder(how).dictionary.total == jieba.total
    assert all_terms(runs, how) == list(map(jieba.lcut, runs))
    assert all_terms(list(entries), how) == [[word] for word in entries]


def test_a_low_frequency_does_not_split_a_listed_word():
    assert terms("公司年会很热闹", "年会 3 n") == terms("公司年会很热闹") == ["公司", "年会", "很", "热闹"]


def test_english_needs_no_dictionary_and_chinese_does_not_import_jieba():
    program = (
        "import sys; from recipes import terms; from textcat_spark.text import jieba_data;"
        "terms('plain text'); assert not jieba_data.dictionary.cache_info().currsize;"
        "terms('北京'); assert 'jieba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", f"import sys; sys.path = {sys.path!r}; {program}"], check=True)
