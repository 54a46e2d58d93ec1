from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from training_sets import Partitions

from textcat_spark.classifiers.c45.splits import Histogram
from textcat_spark.core import parts

TASKS = st.lists(st.lists(st.lists(st.integers(-20, 20), max_size=12), max_size=4), min_size=1, max_size=4)


@given(TASKS, st.sampled_from([1, 100, 10**8]))
def test_reduce_by_key_gives_each_key_its_total_once(tasks, task_bytes):
    batches = Partitions.of([[Histogram.of(np.array(keys, int)) for keys in task] for task in tasks])
    with pytest.MonkeyPatch.context() as patch:
        for name in ("TASK_BYTES", "BUCKET_BYTES", "PIECE_BYTES"):
            patch.setattr(parts, name, task_bytes)
        sums = batches.reduce_by_key(lambda batch: batch.keys, Histogram.total, 300).collect()
    found = [pair for batch in sums for pair in zip(batch.keys.tolist(), batch.counts.tolist(), strict=True)]
    assert sorted(found) == sorted(Counter(key for task in tasks for keys in task for key in keys).items())


def test_a_task_whose_rows_do_not_add_up_holds_a_bounded_share_of_them(monkeypatch):
    monkeypatch.setattr(parts, "TASK_BYTES", 3000)
    monkeypatch.setattr(parts, "BUCKET_BYTES", 1000)
    held = []

    def add(batches):
        held.append(sum(batch.nbytes for batch in batches))
        return np.concatenate(batches)

    rows = Partitions.of([np.split(np.arange(20_000), 2000)]).reduce_by_key(lambda keys: keys, add, 160_000)
    assert sum(map(len, rows.collect())) == 20_000
    assert max(held) < 2.1 * 3000
