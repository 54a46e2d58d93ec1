"""Links and components, against brute force and SciPy."""

import itertools
import random
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from samples import PLAIN, blocks
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from textcat_spark.auditing import components
from textcat_spark.auditing.components import links_between, to_least_nodes
from textcat_spark.auditing.near_copies import near_copy_links
from textcat_spark.core import parts
from textcat_spark.core.parts import LocalParts
from textcat_spark.text.block import Block, text_hashes


def grouped_pairs(texts, pieces, ngrams=False):
    with ExitStack() as caches:
        links = to_least_nodes(near_copy_links(pieces, len(texts), ngrams), caches).collect()
    least = dict(np.concatenate(links).tolist())
    groups = [least.get(text, text) for text in text_hashes(pa.array(texts)).tolist()]
    return {(i, j) for i, j in itertools.combinations(range(len(texts)), 2) if groups[i] == groups[j]}


def edited_texts(seed):
    """Families of texts, from almost equal to unrelated, of every length. Common words are shared widely."""
    rng, texts = random.Random(seed), []
    for _ in range(120):
        words = [f"w{int(5000 * rng.random() ** 3)}" for _ in range(rng.choice([3, 8, 20, 60, 300]))]
        for change in rng.sample([0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.3, 0.5], 4):
            texts.append(" ".join(f"x{rng.random()}" if rng.random() < change else word for word in words))
    return texts


@pytest.mark.parametrize("seed", range(2))
def test_alike_texts_are_grouped_and_unlike_ones_are_not(seed):
    texts = edited_texts(seed)
    sets, rows = [set(text.split()) for text in texts], [("", "a", text) for text in texts]
    pairs = itertools.combinations(range(len(texts)), 2)
    jaccard = {(i, j): len(sets[i] & sets[j]) / len(sets[i] | sets[j]) for i, j in pairs}
    found = grouped_pairs(texts, blocks(rows))
    barely = {pair for pair, value in jaccard.items() if 0.85 <= value < 0.92}
    assert len(barely) > 50 and len(barely & found) >= 0.95 * len(barely)
    assert all(pair in found for pair, value in jaccard.items() if value >= 0.95)
    assert min(jaccard[pair] for pair in found) >= 0.5
    assert grouped_pairs(texts, blocks(rows[::-1], 7)) == found


def test_short_texts_do_not_chain_and_texts_without_words_do_not_meet():
    texts = ["a b c", "a b c d", "a b c d e", "b c d e", "c d e", "e d c", "ab", "ba", "", "，", "。"]
    block = Block.from_texts(pa.array(texts), pa.table({"label": texts}), replace(PLAIN, ngrams=True))
    assert grouped_pairs(texts, LocalParts([block]), ngrams=True) == {(4, 5)}


@pytest.mark.parametrize("bucket_bytes", [1 << 20, 2000], ids=["one task", "rounds"])
@pytest.mark.parametrize("shape", ["sparse", "chain", "ordered chain"])
def test_components_are_scipys(monkeypatch, bucket_bytes, shape):
    for module, name in ((components, "BUCKET_BYTES"), (parts, "BUCKET_BYTES"), (parts, "TASK_BYTES")):
        monkeypatch.setattr(module, name, bucket_bytes)
    rng, size = np.random.default_rng(0), 1000
    path = rng.permutation(size) if shape == "chain" else np.arange(size)
    ends = rng.integers(size, size=(2, 500)) if shape == "sparse" else np.array([path[1:], path[:-1]])
    numbers = connected_components(sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (size, size)))[1]
    expected = {(node, list(numbers).index(number)) for node, number in enumerate(numbers)}
    with ExitStack() as caches:
        stars = to_least_nodes(LocalParts(np.array_split(links_between(*ends.astype(np.uint64)), 5)), caches)
    assert set(np.concatenate(stars.collect()).tolist()) == {(node, least) for node, least in expected if node != least}
