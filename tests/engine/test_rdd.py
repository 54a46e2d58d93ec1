"""Passes over a union."""

import operator

import pytest

from textcat_spark.engine.rdd import spread


def test_a_union_is_shuffled_without_a_second_worker_in_each_task(spark):
    both = spread([0]).union(spread([1])).map(lambda bucket: (bucket, bucket + 5))
    shuffled = both.shuffle(2, lambda _, pieces: list(pieces))
    assert shuffled.collect() == [[5], [6]]
    sending = shuffled.rdd.toDebugString().decode().partition("PairwiseRDD")[2]
    assert "UnionRDD" in sending and "PythonRDD[" not in sending.partition("UnionRDD")[0]


@pytest.mark.parametrize("least", [0, 2, 4])
def test_a_union_with_empty_tasks_is_reduced(spark, least):
    both = spread([1, 2]).union(spread([3, 4])).flat_map(lambda number: [number] * (number >= least))
    assert both.reduce(operator.add) == sum(range(least, 5))
