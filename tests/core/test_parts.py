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


def test_a_task_adds_up_its_batches_before_it_sends_any(monkeypatch):
    sent, shuffle = [], Partitions.shuffle
    monkeypatch.setattr(Partitions, "shuffle", lambda own, *how: sent.extend(own.collect()) or shuffle(own, *how))
    batches = Partitions.of([[Histogram.of(np.array([0, 1, 8]))] * 50, [], [Histogram.of(np.array([], int))] * 50])
    batches.reduce_into(8, lambda batch: batch.keys, Histogram.total)
    assert [(bucket, piece.counts.tolist()) for bucket, piece in sent] == [(0, [50, 50]), (1, [50])]


@pytest.mark.parametrize(("each", "pools"), [(0, 1), (1, 1), (30, 2), (300, 32), (501, 64), (5000, 64)])
def test_small_tasks_pool_their_items_and_large_ones_keep_them(each, pools):
    homes = [list(parts.pooling_home(task, iter([each // 2, each - each // 2]), int, 1000)) for task in range(64)]
    assert all([item for _, item in sent] == [each // 2, each - each // 2] for sent in homes)
    assert len({home for sent in homes for home, _ in sent}) == pools
