from contextlib import ExitStack

import numpy as np
import pytest
from samples import blocks, corpus, plain_counts

from textcat_spark.core.parts import LocalParts
from textcat_spark.engine.rdd import spread
from textcat_spark.settings import ThresholdSettings
from textcat_spark.training.folds import CountedFolds, in_folds


@pytest.mark.parametrize("parts", [LocalParts, spread])
def test_a_folds_counts_are_those_of_the_other_folds_documents(spark, parts):
    rows = corpus(1, seed=1, labels=("alone",)) + corpus(120)
    divided = [in_folds(block, np.arange(len(block)) % 3) for block in blocks(rows, 2).collect()]
    with ExitStack() as caches:
        counted = CountedFolds.of(parts(divided), 3, caches)
        for fold in range(2):
            learner = counted.learner(fold, ThresholdSettings(), caches)
            found = [
                row for shard in learner.selector.table.collect() for row in shard.rows(learner.classes).to_pylist()
            ]
            others = [row for place, row in enumerate(rows) if place // 2 % 3 != fold]
            cells = {(row["term"], row["label"]): (row["df"], row["tf"], row["tf_squares"]) for row in found}
            assert cells == plain_counts(others)
            assert ("alone" in learner.classes.as_dict()) == (fold == 1)
            assert learner.selector.totals.n_terms == len({term for term, _ in cells})
