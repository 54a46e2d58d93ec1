"""What Spark is asked to do as the number of partitions grows."""

import operator
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from training_sets import in_task

from textcat_spark.classifiers.knn import NearestNeighbours
from textcat_spark.engine.rdd import SparkParts, spread
from textcat_spark.settings import FitSettings


def test_a_few_queries_read_the_training_set_once_however_they_are_divided(spark):
    random = np.random.default_rng(0)
    local = NearestNeighbours.fit(in_task(random.random((60, 8)), np.arange(60) % 3), FitSettings(neighbours=5))
    [whole], reads = local.shards.collect(), spark.sparkContext.accumulator(0)
    shards = spread([whole.take(np.arange(first, 60, 2)) for first in range(2)])
    model = replace(local, shards=shards.map(lambda shard: reads.add(1) or shard))
    queries = sparse.csr_array(random.random((24, 8)))
    pieces = [(first, queries[first : first + 3]) for first in range(0, 24, 3)]
    found = dict(model.score_parts(SparkParts(spark.sparkContext.parallelize(pieces, 4))).collect())
    assert np.vstack([found[first] for first, _ in pieces]) == pytest.approx(local.scores(queries))
    assert reads.value == 2


@pytest.mark.parametrize("partitions", [1, 16, 17, 300, 1750, 100_000])
def test_the_driver_gets_few_results_from_any_number_of_partitions(spark, monkeypatch, partitions):
    rdd = spark.sparkContext.emptyRDD()
    # Only the plan is made: each level of the tree says how many partitions it leaves.
    left = [partitions]
    monkeypatch.setattr(type(rdd), "getNumPartitions", lambda _: left[-1])
    monkeypatch.setattr(type(rdd), "mapPartitionsWithIndex", lambda own, *_, **__: own)
    monkeypatch.setattr(type(rdd), "reduceByKey", lambda own, _, count: left.append(count) or own)
    monkeypatch.setattr(type(rdd), "reduce", lambda *_: (0, False))
    SparkParts(rdd).reduce(operator.add)
    assert left[-1] <= 18
