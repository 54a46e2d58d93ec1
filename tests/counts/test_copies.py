import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from samples import blocks

from textcat_spark.core.parts import LocalParts
from textcat_spark.counts.census import Census
from textcat_spark.counts.copies import Texts, count_copies, count_shared, mark_seen, shared_texts

HASHES = st.lists(st.sampled_from([0, 1, 2, 3, 2**63, 2**63 + 1, 2**64 - 1]), max_size=8)
DOCUMENTS = st.sampled_from([10, 10**8])  # in one task, and shuffled


@given(st.lists(st.tuples(st.integers(0, 3), HASHES), max_size=8), DOCUMENTS)
def test_shared_texts_are_the_sizes_of_intersections(items, documents):
    texts = [{text for number, hashes in items if number == source for text in hashes} for source in range(4)]
    parts = LocalParts((source, np.array(hashes, np.uint64)) for source, hashes in items)
    assert shared_texts(parts, 4, documents).tolist() == [[len(one & other) for other in texts] for one in texts]


@given(HASHES, HASHES, DOCUMENTS)
def test_shared_documents_include_repeats(hashes, among, documents):
    sides = (Texts(LocalParts([np.array(side, np.uint64)]), documents) for side in (hashes, among))
    assert count_shared(*sides) == sum(text in among for text in hashes)


@given(st.lists(st.tuples(st.just(""), st.sampled_from("abc"), st.sampled_from("uvwxyz")), min_size=1), DOCUMENTS)
def test_copies_and_conflicts_equal_plain_python(rows, documents):
    labels = {text: {row[1] for row in rows if row[2] == text} for _, _, text in rows}
    expected = {"copies": len(rows) - len(labels), "conflicting_texts": sum(len(own) > 1 for own in labels.values())}
    assert count_copies(blocks(rows, 3), documents) == expected


@given(*[st.lists(st.tuples(st.just(""), st.just("a"), st.sampled_from("uvwxyz")), min_size=1)] * 2, DOCUMENTS)
def test_every_block_comes_back_with_its_seen_documents_marked(tested, trained, documents):
    own, other = blocks(tested, 4), blocks(trained, 2)
    texts = [Texts(side.map(lambda block: block.hashes), documents) for side in (own, other)]
    known = {text for block in other.collect() for text in block.hashes.tolist()}
    expected = sorted((text, text in known) for block in own.collect() for text in block.hashes.tolist())
    with mark_seen(own, Census(entries=documents), *texts) as (marked, unseen):
        found = [zip(b.hashes.tolist(), b.column("seen").to_pylist(), strict=True) for b in marked.collect()]
        assert sorted(pair for pairs in found for pair in pairs) == expected
        assert sorted(np.concatenate(unseen.hashes.collect())) == [text for text, is_seen in expected if not is_seen]
