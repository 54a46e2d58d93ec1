import pyarrow as pa
import pytest

from textcat_spark.core.batching import evenly_sized
from textcat_spark.corpus import check_labels, check_rejects, read_text
from textcat_spark.corpus.documents import BATCH_BYTES
from textcat_spark.errors import UserError
from textcat_spark.settings import MAX_CLASSES


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({}, "no usable document"),
        ({"a": 5}, "one class, 'a'"),
        (dict.fromkeys(map(str, range(50)), 1), "nearly all different"),
        (dict.fromkeys(map(str, range(MAX_CLASSES + 1)), 9), "limit is 10,000"),
        (dict.fromkeys(["a", "b", "c", "a,b", "b, c", "a|c"], 9), "several labels"),
    ],
)
def test_useless_labels_are_refused(sizes, message):
    with pytest.raises(UserError, match=message):
        check_labels(sizes)


def test_a_tiny_corpus_passes():
    check_labels({"a": 1, "b": 1})


def test_rejects_fail_only_above_the_share():
    check_rejects(0, {}, 0.1)
    check_rejects(100, {"empty text": 10}, 0.1)
    with pytest.raises(UserError, match=r"11 of 100 .*several labels: 10.*exactly one class.*--max-rejected"):
        check_rejects(100, {"empty text": 1, "several labels": 10}, 0.1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk", "big5"])
def test_word_lists_are_decoded(tmp_path, encoding):
    words = "我們\n因為\n所以\n這個\n但是\n已經\n"
    (tmp_path / "words").write_bytes(words.encode(encoding))
    assert read_text(str(tmp_path / "words")) == words


def test_batches_are_bounded_in_bytes():
    texts = ["x" * 100_000] * 200 + ["y" * (BATCH_BYTES + 1)] + ["z"] * 50
    given = [pa.record_batch({"text": part}) for part in (texts[:220], texts[220:230], texts[230:])]
    batches = list(evenly_sized(given, BATCH_BYTES))
    assert all(batch.nbytes <= BATCH_BYTES or len(batch) == 1 for batch in batches)
    assert [text for batch in batches for text in batch["text"].to_pylist()] == texts
