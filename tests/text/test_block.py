import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import xxhash
from recipes import NEWS, all_terms, recipe

from textcat_spark.text import block
from textcat_spark.text.block import Block

TEXTS = [*NEWS[:60], "", "again " * 300, "new york, new-york"]


def block_of(texts, how):
    return Block.from_texts(pa.array(texts), pa.table({"label": ["x"] * len(texts)}), how)


def counters(found, vocabulary=None):
    vocabulary = found.terms if vocabulary is None else vocabulary
    terms = vocabulary.to_pylist()
    return [{terms[term]: row[term] for term in np.flatnonzero(row)} for row in found.vectors(vocabulary).toarray()]


@pytest.mark.parametrize("ngrams", [False, True])
def test_a_block_counts_each_documents_terms(ngrams):
    how = recipe("new york", stop="default", ngrams=ngrams)
    whole, expected = block_of(TEXTS, how), list(map(Counter, all_terms(TEXTS, how)))
    assert counters(whole) == expected
    assert whole.matrix.has_canonical_format
    assert sorted(whole.terms.to_pylist()) == sorted(set().union(*expected))

    part = whole.where(np.arange(len(TEXTS)) % 3 == 1)
    assert counters(part) == counters(part.compact()) == expected[1::3]
    assert part.lengths.tolist() == list(map(len, expected[1::3]))
    assert len(part.compact().terms) == len(set().union(*expected[1::3]))
    for vocabulary in (["absent", "again", "中国"], ["中国", "new york"], []):
        kept = [{term: counts[term] for term in vocabulary if term in counts} for counts in expected[1::3]]
        assert counters(part, pa.array(vocabulary, pa.string())) == kept


def test_merging_does_not_depend_on_how_documents_were_divided():
    how = recipe()
    merged = Block.merge([block_of(TEXTS[40:], how), block_of(TEXTS[:50], how).where(np.arange(50) < 40)])
    order = np.argsort(block.text_hashes(pa.array(TEXTS)))
    assert counters(merged) == [Counter(all_terms(TEXTS, how)[row]) for row in order]


def test_blocks_are_bounded_in_bytes_and_documents(monkeypatch):
    monkeypatch.setattr(block, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(block, "BLOCK_DOCUMENTS", 50)
    texts = ["x" * 900] * 20 + ["y"] * 200
    tables = list(block.block_sized(pa.table({"text": texts}).to_batches(), recipe()))
    assert [text for table in tables for text in table["text"].to_pylist()] == texts
    assert all(len(table) <= 50 and table["text"].nbytes < 2 * 4000 for table in tables)


def test_line_ends_do_not_change_a_text_hash():
    same, also, other = block.text_hashes(pa.array(["a b\nc", " a b\r\nc\n", "a b d"]))
    assert same == also == xxhash.xxh3_64_intdigest(b"a b\nc") != other


def test_after_prepare_nothing_is_left_to_compile_or_load():
    program = f"""
import sys; sys.path = {sys.path!r}
import numba, pyarrow as pa
from recipes import NEWS, recipe
from textcat_spark.text.block import Block, prepare, vectors_of_texts
how = recipe("酸汤鱼\\nnew york", stop="北京", remove="x", ngrams=True)
prepare(how)
numba.core.dispatcher.Dispatcher.compile = None
texts = pa.array([*NEWS, "<b>C++ &amp; 乾隆 ラーメン🙂"])
block = Block.from_texts(texts, pa.table({{"label": texts}}), how)
[direct] = vectors_of_texts(texts, how, block.terms[::-3])
assert direct.has_canonical_format and direct.nnz and not (direct != block.vectors(block.terms[::-3])).nnz
"""
    subprocess.run([sys.executable, "-c", program], check=True)
