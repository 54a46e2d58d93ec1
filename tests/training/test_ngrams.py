import random

import pyarrow as pa
import pytest
from samples import PLAIN
from training_sets import Partitions

from textcat_spark.settings import TrainSettings
from textcat_spark.training import ngrams


def records(by_order, pieces=(300, 300)):
    """Long documents whose class shows in the order of two words, or else in a word."""
    rng, batches = random.Random(0), []
    for size in pieces:
        labels = rng.choices(["up down", "down up"], k=size)
        signs = labels if by_order else [label.split()[0] for label in labels]
        texts = [
            " ".join([f"{sign} " * (1 - by_order), sign, *(f"padding{rng.randrange(30)}" for _ in range(70))])
            for sign in signs
        ]
        batches.append([pa.record_batch({"label": labels, "text": texts, "reason": pa.nulls(size, pa.string())})])
    return Partitions.of(batches)


@pytest.mark.parametrize("by_order", [True, False])
def test_long_documents_get_ngrams_where_they_help(by_order):
    assert ngrams.ngrams_help(records(by_order), PLAIN, TrainSettings(), 0, 1e9) is by_order


@pytest.mark.parametrize("pieces", [(300, 300), (590, 5, 5)])
def test_only_the_whole_size_decides_whether_they_are_tried(pieces):
    for limit, expected in ((300_000, None), (500_000, True)):
        assert ngrams.ngrams_help(records(True, pieces), PLAIN, TrainSettings(), 0, limit) is expected


def test_the_sample_is_bounded_and_ignores_partitioning(monkeypatch):
    monkeypatch.setattr(ngrams, "SAMPLE_BYTES", 50_000)
    [whole] = records(True, (600,)).collect()
    divided = Partitions.of([[whole.slice(start, 50), whole.slice(start + 50, 50)] for start in range(0, 600, 100)])
    first, second = (
        ngrams._draw(parts, 0, 0, 1e9).rows["text"].to_pylist() for parts in (Partitions.of([[whole]]), divided)
    )
    assert sorted(first) == sorted(second)
    assert 49_000 < sum(map(len, first)) <= 50_000


def test_a_large_corpus_of_many_classes_is_not_tried():
    def tried(n_classes):
        labels = [f"c{n % n_classes}" for n in range(800)]
        columns = {"label": labels, "text": [f"{x} w{n}" for n, x in enumerate(labels)], "reason": pa.nulls(800)}
        return ngrams.ngrams_help(Partitions.of([[pa.record_batch(columns)]]), PLAIN, TrainSettings(), 0, 1000)

    assert (tried(150), tried(151)) == (False, None)


def test_copies_of_a_short_notice_do_not_make_long_documents_short():
    notices = pa.record_batch({"label": ["a"] * 2000, "text": ["notice"] * 2000, "reason": pa.nulls(2000, pa.string())})
    both = Partitions.of([records(True).collect(), [notices]])
    assert ngrams.ngrams_help(both, PLAIN, TrainSettings(), 0, 0) is None
