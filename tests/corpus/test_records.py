import pyarrow as pa
import pytest

from textcat_spark.core.batching import evenly_sized
from textcat_spark.corpus import check_rejects
from textcat_spark.corpus.records import BATCH_BYTES
from textcat_spark.errors import UserError


def test_rejects_fail_only_above_the_share():
    check_rejects(0, {}, 0.1)
    check_rejects(100, {"empty text": 10}, 0.1)
    with pytest.raises(UserError, match=r"11 of 100 .*several labels: 10.*--multi-label.*--max-rejected"):
        check_rejects(100, {"empty text": 1, "several labels": 10}, 0.1)


def test_batches_are_bounded_in_bytes():
    texts = ["x" * 100_000] * 200 + ["y" * (BATCH_BYTES + 1)] + ["z"] * 50
    given = [pa.record_batch({"text": part}) for part in (texts[:220], texts[220:230], texts[230:])]
    batches = list(evenly_sized(given, BATCH_BYTES))
    assert all(batch.nbytes <= BATCH_BYTES or len(batch) == 1 for batch in batches)
    assert [text for batch in batches for text in batch["text"].to_pylist()] == texts
