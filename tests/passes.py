"""Count what a job does, on Spark or on pretend partitions: its passes over cached items, and its shuffled pieces."""

import sys
from contextlib import contextmanager
from unittest.mock import patch

from pyspark import cloudpickle
from training_sets import Partitions

from textcat_spark.engine.rdd import SparkParts

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Spark's workers cannot import the tests


class LocalAccumulator:
    def __init__(self, value):
        self.value = value

    def add(self, amount):
        self.value += amount


class Traffic:
    def __init__(self, accumulator):
        self.made = accumulator(0)  # items computed for a cache
        self.read = accumulator(0)  # and read from it
        self.empty_pieces = accumulator(0)
        self.shuffles = []

    @property
    def passes(self):
        return self.read.value / self.made.value

    @property
    def pieces(self):
        """For each shuffle that ran."""
        return [pieces.value for pieces in self.shuffles if pieces.value]


def counting(parts, counter, wanted):
    return parts.map(lambda item: counter.add(int(wanted(item))) or item)


@contextmanager
def traffic(kind, spark=None):
    """Watch every shuffle, and every cache of items of `kind`, such as blocks."""
    engine, accumulator = (SparkParts, spark.sparkContext.accumulator) if spark else (Partitions, LocalAccumulator)
    seen, cached, shuffle = Traffic(accumulator), engine.cached, engine.shuffle

    @contextmanager
    def counted_cache(parts):
        with cached(counting(parts, seen.made, lambda item: isinstance(item, kind))) as kept:
            yield counting(kept, seen.read, lambda item: isinstance(item, kind))

    def counted_shuffle(parts, buckets, combine):
        seen.shuffles.append(accumulator(0))
        parts = counting(parts, seen.empty_pieces, lambda pair: len(getattr(pair[1], "keys", pair[1])) == 0)
        return shuffle(counting(parts, seen.shuffles[-1], lambda pair: True), buckets, combine)

    with patch.object(engine, "cached", counted_cache), patch.object(engine, "shuffle", counted_shuffle):
        yield seen
