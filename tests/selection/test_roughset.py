import itertools

import numpy as np
import pytest
from training_sets import in_task, partitioned

from textcat_spark.selection import roughset
from textcat_spark.selection.groups import Coding
from textcat_spark.selection.roughset import reduce_terms
from textcat_spark.settings import ReductionSettings

# Quinlan's table. Columns: outlook (sunny, overcast, rain), temperature (hot, mild, cool),
# humidity (high, normal), wind (weak, strong), and whether to play.
WEATHER = "00000 00010 10001 21001 22101 22110 12111 01000 02101 21101 01111 11011 10101 21010"
OUTLOOK, TEMPERATURE, HUMIDITY, WIND = range(4)


def random_table(seed):
    """Small and sparse enough for ties, empty rows, and equal rows with different labels."""
    random = np.random.default_rng(seed)
    shape = random.integers(2, 70), random.integers(1, 14)
    counts = random.poisson(random.uniform(0.05, 1.5, shape[1]), shape)
    return counts, random.integers(random.integers(2, 6), size=shape[0])


def discernibility_matrix(values, labels):
    pairs = itertools.combinations(range(len(labels)), 2)
    cells = (set(np.flatnonzero(values[i] != values[j])) for i, j in pairs if labels[i] != labels[j])
    return [cell for cell in cells if cell]


def johnson(matrix, n_terms):
    steps = []
    while matrix:
        counts = [sum(term in cell for cell in matrix) for term in range(n_terms)]
        best = counts.index(max(counts))
        steps.append((best, counts[best]))
        matrix = [cell for cell in matrix if best not in cell]
    return steps


def summary(reduct):
    return list(zip(reduct.terms, reduct.pairs, strict=True)), list(reduct.core), reduct.discernible


@pytest.mark.parametrize("bins", [1, 2, 15])
def test_equals_the_discernibility_matrix(bins):
    for seed in range(40):
        counts, labels = random_table(seed)
        matrix = discernibility_matrix(np.minimum(counts, bins), labels)
        core = sorted({min(cell) for cell in matrix if len(cell) == 1})
        reduct = reduce_terms(in_task(counts, labels), ReductionSettings(reduce_bins=bins))
        assert summary(reduct) == (johnson(matrix, counts.shape[1]), core, len(matrix)), seed


def test_the_weather_example():
    table = np.array([list(map(int, row)) for row in WEATHER.split()])
    values, play, settings = table[:, :4], table[:, 4], ReductionSettings(reduce_bins=2)
    reduct = reduce_terms(in_task(values, play), settings)
    assert reduct.discernible == 45
    assert list(reduct.terms) == [OUTLOOK, HUMIDITY, WIND]
    assert list(reduct.core) == [OUTLOOK, WIND]
    alone = [reduce_terms(in_task(values[:, [term]], play), settings).discernible for term in range(4)]
    assert alone == [33, 30, 27, 24]


@pytest.mark.parametrize("seed", range(10))
def test_the_core_is_what_no_reduct_lacks_even_when_stopped_early(seed, monkeypatch):
    monkeypatch.setattr(roughset, "CORE_ENTRIES", 20)
    counts, labels = random_table(seed)
    counts = counts[:, :8]
    matrix = discernibility_matrix(np.minimum(counts, 2), labels)
    terms = range(counts.shape[1])
    subsets = (set(subset) for size in range(9) for subset in itertools.combinations(terms, size))
    sufficient = [subset for subset in subsets if all(cell & subset for cell in matrix)]
    reduct = reduce_terms(in_task(counts, labels), ReductionSettings(reduce_bins=2, reduce_share=0.3))
    assert set(reduct.core) == set.intersection(*sufficient)


def test_stops_as_soon_as_the_share_is_reached():
    # One document against a hundred, of which the terms mark 55, 30 and 15.
    values = np.vstack([np.zeros(3), np.repeat(np.eye(3), [55, 30, 15], axis=0)])
    data = in_task(values, [0] + [1] * 100)
    for share, pairs in [(0.55, [55]), (0.56, [55, 30]), (0.85, [55, 30]), (1, [55, 30, 15])]:
        assert list(reduce_terms(data, ReductionSettings(reduce_share=share)).pairs) == pairs


@pytest.mark.parametrize(
    ("values", "labels"), [(np.eye(3), [1, 1, 1]), (np.ones((3, 2)), [0, 1, 2]), (np.zeros((3, 2)), [0, 1, 1])]
)
def test_nothing_to_tell_apart(values, labels):
    assert summary(reduce_terms(in_task(values, labels), ReductionSettings())) == ([], [], 0)


def test_a_stored_zero_is_an_absent_term():
    [part] = in_task([[1, 2], [0, 1]], [0, 1]).parts.collect()
    part.vectors.data = np.where(part.vectors.data == 2, 0, 1.0)
    assert Coding(2, 1).encode(part).vectors.toarray().tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("task_bytes", [0, 1500])
def test_partitions_give_the_same_reduct(task_bytes, monkeypatch):
    for seed in range(8):
        data, settings = in_task(*random_table(seed)), ReductionSettings(reduce_bins=1 + seed % 3)
        expected = summary(reduce_terms(data, settings))
        with monkeypatch.context() as patch:
            assert summary(reduce_terms(partitioned(data, patch, task_bytes), settings)) == expected


def test_spark_gives_the_same_reduct(spark, monkeypatch):
    random = np.random.default_rng(0)
    counts = random.poisson(1.5, (16, 8))
    data, settings = in_task(counts, random.integers(2, size=16)), ReductionSettings(reduce_bins=5)
    expected = summary(reduce_terms(data, settings))
    assert summary(reduce_terms(partitioned(data, monkeypatch, data.n_bytes - 1, spark), settings)) == expected
