import pickle
import random
from collections import Counter

import numpy as np
import pytest
from samples import blocks, corpus, plain_counts

from textcat_spark.counts.terms import Classes, TermCounts, count_terms, summed


def cells_of(table, classes):
    rows = [row for shard in table.collect() for row in shard.rows(classes).to_pylist()]
    return sorted(tuple(row.values()) for row in rows)


@pytest.mark.parametrize("n_classes", [1, 3, 70])
def test_only_chosen_documents_of_known_classes_are_counted(n_classes):
    rng = random.Random(n_classes)
    rows = [("", f"c{rng.randrange(n_classes + 1)}", text) for _, _, text in corpus(300, seed=n_classes)]
    rows[0] = "", "c1", "w1 " * 70_000 + "antidisestablishmentarianism"  # its square is beyond 32 bits
    counted = [row for row in rows[::2] if row[1] != "c0"]
    classes = Classes.of(Counter(row[1] for row in counted))
    parts = blocks(rows[:100]).union(blocks(rows[100:])).map(lambda block: block.where(np.arange(len(block)) % 2 == 0))
    expected = sorted((*key, *cell) for key, cell in plain_counts(counted).items())
    table = count_terms(parts, classes, 1000)
    assert cells_of(table, classes) == expected
    assert cells_of(pickle.loads(pickle.dumps(table)), classes) == expected
    assert sum(map(len, table.collect())) == len({cell[0] for cell in expected})
    stored = parts.flat_map(lambda block: TermCounts.of(block, classes).rows(classes).to_batches())
    assert cells_of(summed(stored.map(lambda rows: TermCounts.from_rows(rows, classes)), 10**8), classes) == expected


def test_terms_with_equal_counts_share_a_row():
    rows = corpus(40)
    classes = Classes.of(Counter(row[1] for row in rows))
    [table] = count_terms(blocks(rows, 3), classes, 1000).collect()
    distinct, places = table.distinct()
    assert (distinct.cells.toarray()[places] == table.cells.toarray()).all()
    assert len(distinct) == len(np.unique(table.cells.toarray(), axis=0)) < len(table)
