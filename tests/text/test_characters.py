import subprocess
from pathlib import Path

import opencc
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from textcat_spark.text.characters import CHANGED_IN_TRADITIONAL_WORDS, CHANGED_IN_WORDS, alphabet
from textcat_spark.text.rules import Rules

LETTERS = alphabet(Rules())


def folded(texts):
    return "".join(map(chr, LETTERS.fold_all(texts).codes))


@given(st.text("ab É中国電乾隆瞭解ﬁ①’𠀀\u0301\u200b\n\0Ａ,", max_size=20))
def test_the_table_folds_as_the_definition_does(text):
    assert folded(pa.array([text])).split() == LETTERS.fold(text).split()


def test_every_character_that_opencc_converts_by_its_word_is_known(tmp_path):
    home, listing = Path(opencc.__file__).parent / "clib", tmp_path / "phrases.txt"
    source = home / "share" / "opencc" / "TSPhrases.ocd2"
    subprocess.run([home / "bin" / "opencc_dict", "-i", source, "-o", listing, "-f", "ocd2", "-t", "text"], check=True)
    convert = opencc.OpenCC("t2s").convert
    words = [line.split("\t")[0] for line in listing.read_text("utf-8").splitlines()]
    changed = {old for word in words for old, new in zip(word, convert(word), strict=True) if convert(old) != new}
    assert changed == set(CHANGED_IN_WORDS + CHANGED_IN_TRADITIONAL_WORDS)


@given(st.binary(max_size=12))
def test_bytes_that_are_not_utf8_stay_in_their_document(data):
    assert folded(pa.array([data, b"next"], pa.binary()).view(pa.string())).endswith("\nnext\n")
