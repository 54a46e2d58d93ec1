"""At 200 partitions, a job reads and shuffles what it needs and no more."""

from collections import Counter
from dataclasses import replace

import numpy as np
from passes import traffic
from samples import SEGMENTED, TEXTBOOK, blocks, corpus, frame
from training_sets import Partitions, in_task, limit_tasks

import textcat_spark
from textcat_spark.classifiers.c45 import C45
from textcat_spark.core.examples import Examples
from textcat_spark.counts.terms import Classes, count_terms
from textcat_spark.selection.roughset import reduce_terms
from textcat_spark.settings import FitSettings, ReductionSettings
from textcat_spark.text.block import Block

PARTITIONS = 200
ONE_REDUCE = PARTITIONS * 2  # a piece from each task for each core, however many blocks the task has


def over_partitions(items):
    return Partitions.of([items[first::PARTITIONS] for first in range(PARTITIONS)])


def spread_set(monkeypatch):
    """Three parts a partition, and too large for any task. The class is a function of two of the six terms."""
    limit_tasks(monkeypatch, 0)
    counts = np.random.default_rng(0).integers(2, size=(2400, 6))
    data = in_task(counts, counts[:, 0] + counts[:, 1] * counts[:, 0])
    [whole] = data.parts.collect()
    return replace(data, parts=over_partitions([whole.take(rows) for rows in np.split(np.arange(2400), 600)]))


def test_the_term_count():
    rows = corpus(600)
    with traffic(Block) as seen, over_partitions(blocks(rows, 600).collect()).cached() as kept:
        count_terms(kept, Classes.of(Counter(label for _, label, _ in rows)), 6000).collect()
    assert (seen.passes, seen.empty_pieces.value) == (1, 0)
    assert len(seen.pieces) == 1 and seen.pieces[0] <= ONE_REDUCE


def test_reduction(monkeypatch):
    with traffic(Examples) as seen:
        reduct = reduce_terms(spread_set(monkeypatch), ReductionSettings())
    assert reduct.terms.tolist() == [0, 1]
    # One for the discernible pairs, one for each term taken, and one for the core.
    assert seen.passes == len(seen.pieces) == 4
    assert max(seen.pieces) <= ONE_REDUCE and seen.empty_pieces.value == 0


def test_c45(monkeypatch):
    with traffic(Examples) as seen:
        tree = C45.fit(spread_set(monkeypatch), FitSettings())
    assert tree.terms[tree.jumps > 0].tolist() == [0, 1]
    # Two for each split, to choose and to measure it; one to try raising the lower split; one for the thresholds.
    assert seen.passes <= 6 and len(seen.pieces) == 2
    assert max(seen.pieces) <= ONE_REDUCE and seen.empty_pieces.value == 0


def test_train(spark, tmp_path):
    with traffic(Block, spark) as seen:
        textcat_spark.train(frame(spark, corpus(800), PARTITIONS), tmp_path / "run", **SEGMENTED, **TEXTBOOK)
    assert seen.made.value == PARTITIONS
    # The census with the outlines, the sample for calibration, the term counts, the test documents.
    assert seen.passes <= 4
    # The term counts, the copies, and the test texts' copies for the intervals.
    assert len(seen.pieces) == 3 and max(seen.pieces) <= ONE_REDUCE and seen.empty_pieces.value == 0
