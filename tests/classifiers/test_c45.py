import math
import re
import sys
from collections import Counter

import numpy as np
import pytest
from scipy import sparse, stats
from training_sets import in_task, partitioned

from textcat_spark.classifiers.c45 import C45
from textcat_spark.classifiers.c45.induction import estimated_errors
from textcat_spark.settings import FitSettings


class Textbook:
    """C4.5 as it is described: dense, recursive, and in three phases. A tree is None, for a leaf, or
    (term, threshold, low, high)."""

    def __init__(self, values, labels):
        self.values, self.labels, self.used = values, labels, Counter()
        rows = np.arange(len(labels))
        self.tree = self.prune(self.collapse(self.grow(rows), rows), rows)

    def sides(self, tree, rows):
        high = self.values[rows, tree[0]] > tree[1]
        return rows[~high], rows[high]

    def entropy(self, rows):
        return bits(np.bincount(self.labels[rows]))

    def grow(self, rows):
        n, options = len(rows), []
        least = min(max(n / 10 / (self.labels.max() + 1), 2), 25)
        for term, column in enumerate(self.values.T):
            seen, cuts = np.unique(column[rows]), []
            for middle in (seen[:-1] + seen[1:]) / 2:
                low, high = self.sides((term, middle), rows)
                if min(len(low), len(high)) >= least:
                    remainder = (len(low) * self.entropy(low) + len(high) * self.entropy(high)) / n
                    cuts.append((self.entropy(rows) - remainder, middle, bits([len(low), len(high)])))
            if cuts:
                gain, middle, split_information = max(cuts, key=lambda cut: round(cut[0], 9))
                gain -= math.log2(len(cuts)) / n
                if gain > 1e-6:
                    options.append((gain, gain / split_information, term, column[column <= middle].max()))
        if not options:
            return None
        average = np.mean([option[0] for option in options])
        split = max((o for o in options if o[0] >= average - 1e-3), key=lambda o: round(o[1], 9))[2:]
        return (*split, *map(self.grow, self.sides(split, rows)))

    def total(self, measure, tree, rows):
        if tree is None:
            return measure(len(rows), len(rows) - np.bincount(self.labels[rows]).max())
        return sum(map(self.total, [measure] * 2, tree[2:], self.sides(tree, rows)))

    def collapse(self, tree, rows):
        if tree is None:
            return None
        if self.total(lambda _, errors: errors, tree, rows) >= self.total(lambda _, e: e, None, rows):
            self.used["collapse"] += 1
            return None
        return (*tree[:2], *map(self.collapse, tree[2:], self.sides(tree, rows)))

    def prune(self, tree, rows):
        if tree is None:
            return None
        low, high = self.sides(tree, rows)
        tree = (*tree[:2], self.prune(tree[2], low), self.prune(tree[3], high))
        larger = tree[3] if len(high) >= len(low) else tree[2]
        leaf, kept, raised = (self.total(upper_limit, option, rows) for option in (None, tree, larger))
        if leaf <= kept + 0.1 and leaf <= raised + 0.1:
            self.used["replace"] += 1
            return None
        if raised <= kept + 0.1:
            self.used["raise"] += 1
            return self.prune(larger, rows)
        return tree

    def nodes(self, tree, rows):
        yield tree and tree[:2], np.bincount(self.labels[rows], minlength=self.labels.max() + 1).tolist()
        if tree:
            for branch, side in zip(tree[2:], self.sides(tree, rows), strict=True):
                yield from self.nodes(branch, side)


def bits(counts):
    return -sum(count / sum(counts) * math.log2(count / sum(counts)) for count in counts if count)


def upper_limit(n, errors, z=0.6744897501960817):
    """Exact without errors; otherwise the larger root of Wilson's equation, with a continuity correction."""
    if errors == 0:
        return n * (1 - 0.25 ** (1 / n))
    rate = (errors + 0.5) / n
    return n * np.roots([1 + z * z / n, -2 * rate - z * z / n, rate * rate]).max()


def noisy_corpus(seed, documents=150, weighted=False):
    random = np.random.default_rng(seed)
    n_classes = 2 + seed % 3
    labels = random.permutation(np.arange(documents) % n_classes)
    values = random.poisson(random.uniform(0.1, 1.2, (n_classes, 8))[labels]).astype(float)
    return values * random.integers(8, 16, values.shape) / 32 if weighted else values, labels


def fit(data):
    return C45.fit(data, FitSettings())


def nodes(model):
    columns = zip(model.terms, model.thresholds, model.jumps, model.counts.tolist(), strict=True)
    return [((term, threshold) if jump else None, counts) for term, threshold, jump, counts in columns]


@pytest.mark.parametrize("weighted", [False, True])
def test_equals_the_textbook_algorithm(weighted):
    used = Counter()
    for seed in range(15):
        values, labels = noisy_corpus(seed, weighted=weighted)
        model, textbook = fit(in_task(values, labels)), Textbook(values, labels)
        assert nodes(model) == list(textbook.nodes(textbook.tree, np.arange(len(labels)))), seed
        reached = np.zeros_like(model.counts)
        np.add.at(reached, (model.leaves_of(sparse.csr_array(values)), labels), 1)
        assert (reached == model.counts * (model.jumps == 0)[:, None]).all()
        used += textbook.used
    assert set(used) == {"collapse", "replace", "raise"}


def test_error_estimates_are_near_the_exact_binomial_limit():
    for n, errors in [(1, 0), (6, 0), (9, 0), (16, 1), (100, 30)]:
        exact = n * stats.beta.ppf(0.75, errors + 1, n - errors)
        assert estimated_errors(np.array([n - errors, errors])) == pytest.approx(exact, rel=0.04)


@pytest.fixture
def pets():
    values = np.repeat([[0, 0, 0], [1, 0, 0], [1, 2, 0], [1, 1, 0]], [20, 5, 6, 3], axis=0)
    return fit(in_task(values, np.repeat([0, 1, 3, 1], [20, 5, 6, 3])))


def test_rules_read_in_the_corpus_words(pets):
    assert pets.rules(["宠物", "bark", "unused"], ["other", "cat", "absent", "dog"]).splitlines() == [
        'if "宠物" <= 0: other (20 of 20)',
        'elif "bark" > 1: dog (6 of 6)',
        "else: cat (8 of 8)",
    ]


def test_rules_decide_as_the_tree_does():
    values, labels = noisy_corpus(1, documents=400)
    model = fit(in_task(values, labels))
    rules = model.rules([f"t{term}" for term in range(8)], ["0", "1", "2"])
    assert "\n        " in rules
    program = compile(re.sub(r"(\d) \(.*", r"label = \1", rules.replace('"', "")), "rules", "exec")
    for row, expected in zip(values, model.scores(sparse.csr_array(values)).argmax(axis=1), strict=True):
        names = {f"t{term}": value for term, value in enumerate(row)}
        exec(program, names)
        assert names["label"] == expected


def test_scores_and_support(pets):
    queries = sparse.csr_array([[1.0, 5, 1], [0, 5, 0]])
    assert np.exp(pets.scores(queries)) == pytest.approx(np.array([[1, 1, 1, 7], [21, 1, 1, 1]]) / [[10], [24]])
    support = pets.support(queries, np.array([3, 0]), np.array([1, 1])).toarray()
    # The smoothed odds of dog to cat go from 7 : 9 at the root to 7 : 9 with the first term and 7 : 1.
    assert support == pytest.approx(np.array([[0, np.log(9), 0], [0, 0, 0]]))
    assert pets.support(queries, np.array([3, 0]), np.array([0, 1]))[0, 0] == pytest.approx(np.log(21))
    assert pets.scores(queries[:0]).shape == (0, 4)
    assert nodes(C45(**pets.arrays())) == nodes(pets)


@pytest.mark.parametrize(
    ("values", "labels", "verdict"),
    [
        (np.eye(3), [0, 1, 1], "b (2 of 3)"),
        (np.eye(6), [0] * 6, "a (6 of 6)"),
        (np.zeros((6, 2)), [0, 1] * 3, "a (3 of 6)"),
        (np.ones((6, 2)), [0, 1] * 3, "a (3 of 6)"),
    ],
)
def test_a_single_leaf(values, labels, verdict):
    model, vectors = fit(in_task(values, labels, n_classes=2)), sparse.csr_array(values)
    assert model.rules([], ["a", "b"]) == verdict + "\n"
    winners = model.scores(vectors).argmax(axis=1)
    assert model.support(vectors, winners, 1 - winners).nnz == 0


def test_a_tree_deeper_than_the_recursion_limit():
    depth = sys.getrecursionlimit() + 50
    vectors = sparse.kron(sparse.eye_array(depth), np.ones((25, 1)), format="csr")
    vectors.resize(2 * 25 * depth, depth)
    labels = np.repeat([1, 0], 25 * depth)
    model = fit(in_task(vectors, labels))
    assert len(model) == 2 * depth + 1
    assert (model.scores(vectors[::25]).argmax(axis=1) == labels[::25]).all()
    assert len(model.rules(["term"] * depth, ["a", "b"])) < 40 * depth


@pytest.mark.parametrize("task_bytes", [0, 3000])
def test_partitions_give_the_same_tree(task_bytes, monkeypatch):
    for seed in range(6):
        data = in_task(*noisy_corpus(seed, weighted=seed % 2))
        assert nodes(fit(partitioned(data, monkeypatch, task_bytes))) == nodes(fit(data))


def test_spark_gives_the_same_tree(spark, monkeypatch):
    data = in_task(*noisy_corpus(1))
    assert nodes(fit(partitioned(data, monkeypatch, data.n_bytes - 1, spark))) == nodes(fit(data))
