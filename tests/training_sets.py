"""Training sets from plain arrays: in one task, over pretend partitions, and on Spark."""

import functools
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import one_hot
from textcat_spark.core.examples import Examples, TrainingSet
from textcat_spark.core.parts import LocalParts, Parts


def in_task(values, labels, n_classes=None):
    """The vectors are read-only and their columns out of order, as an algorithm must be ready for."""
    backwards = sparse.csr_array(values, dtype=float)[:, ::-1].sorted_indices()
    columns = backwards.shape[1] - 1 - backwards.indices
    vectors = sparse.csr_array((backwards.data, columns, backwards.indptr), shape=backwards.shape)
    vectors.data.flags.writeable = vectors.indices.flags.writeable = False
    labels = np.asarray(labels)
    sizes = np.bincount(labels, minlength=n_classes or 0)
    part = Examples(vectors, one_hot(labels, len(sizes), bool), np.arange(len(labels), dtype=np.uint64))
    return TrainingSet(LocalParts([part]), sizes, vectors.shape[1], vectors.nnz)


def limit_tasks(monkeypatch, task_bytes):
    for module in ("core.examples", "selection.roughset", "classifiers.c45.nodes"):
        monkeypatch.setattr(f"textcat_spark.{module}.TASK_BYTES", task_bytes)


def partitioned(data, monkeypatch, task_bytes, spark=None):
    """`data` in uneven parts, one of them empty, with tasks that hold only `task_bytes`."""
    limit_tasks(monkeypatch, task_bytes)
    [whole] = data.parts.collect()
    order = np.random.default_rng(0).permutation(len(whole))
    parts = [whole.take(rows) for rows in np.split(order, [0, len(whole) // 3])]
    if spark is None:
        return replace(data, parts=Partitions.of([[part] for part in parts]))
    from textcat_spark.engine.rdd import SparkParts

    return replace(data, parts=SparkParts(spark.sparkContext.parallelize(parts, 2)))


class Partitions(Parts):
    """Divides the work as Spark would, and as lazily, without the cost of a job for each pass."""

    width = 2

    def __init__(self, tasks):
        self.tasks = tasks

    @staticmethod
    def of(lists):
        return Partitions([items.__iter__ for items in lists])

    @property
    def partitions(self):
        return len(self.tasks)

    def map_partitions(self, function):
        return Partitions([lambda task=task: iter(function(task())) for task in self.tasks])

    def reduce(self, merge):
        return functools.reduce(merge, self.collect())

    def collect(self):
        return [item for task in self.tasks for item in task()]

    def shuffle(self, buckets, combine):
        results = LocalParts(self.collect()).shuffle(buckets, combine).collect()
        return Partitions.of([results[bucket : bucket + 1] for bucket in range(buckets)])

    def zip(self, other):
        pairs = zip(self.tasks, other.tasks, strict=True)
        return Partitions(
            [lambda mine=mine, theirs=theirs: zip(mine(), theirs(), strict=True) for mine, theirs in pairs]
        )

    def cached(self):
        return nullcontext(Partitions.of([list(task()) for task in self.tasks]))

    union = against = None
