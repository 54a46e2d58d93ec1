"""Growing, collapsing and pruning.

These are C4.5's recursive procedures. So that no tree is too deep, each is a generator that yields the call
it would make and is sent the result; `_run` keeps the stack.
"""

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from textcat_spark.classifiers.c45.nodes import Node
from textcat_spark.classifiers.c45.splits import can_split
from textcat_spark.classifiers.c45.tree import Condition, Tree, rounded
from textcat_spark.core.examples import TrainingSet

CONFIDENCE = 0.25
Z = float(ndtri(1 - CONFIDENCE))
PRUNING_SLACK = 0.1  # a simpler tree may have this many more estimated errors


class Subtree(NamedTuple):
    tree: Tree
    estimate: float  # the estimated errors of its leaves
    grown_errors: int  # its training errors before any pruning


Call = Generator[Any, Subtree, Subtree]


def build_tree(data: TrainingSet) -> Tree:
    tree = _run(_grow(Node.of(data))).tree
    return _with_seen_thresholds(tree, data)


def estimated_errors(counts: np.ndarray) -> np.ndarray:
    """For leaves × classes, the upper confidence limit of each leaf's errors."""
    n = np.maximum(counts.sum(axis=-1), 1)
    errors = n - counts.max(axis=-1)
    rate = np.minimum((errors + 0.5) / n, 1)
    spread = Z * np.sqrt(rate * (1 - rate) / n + (Z / (2 * n)) ** 2)
    normal_limit = (rate + Z**2 / (2 * n) + spread) / (1 + Z**2 / n)
    return n * np.where(errors == 0, 1 - CONFIDENCE ** (1 / n), normal_limit)


def _run(call: Call) -> Subtree:
    stack = [call]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result


def _finish_in_task(data: TrainingSet, procedure: Callable[[Node], Call]) -> Subtree:
    return data.iterate(lambda gathered: _run(procedure(Node.of(gathered))))


def _leaf(node: Node) -> Subtree:
    sizes = node.class_sizes
    return Subtree(Tree.leaf(sizes), float(estimated_errors(sizes)), int(sizes.sum() - sizes.max()))


def _grow(node: Node) -> Call:
    """The pruned tree of `node`. Pruning works upwards, so a node is pruned once it is grown."""
    leaf = _leaf(node)
    if not can_split(node.class_sizes):
        return leaf
    if data := node.for_one_task():
        return _finish_in_task(data, _grow)
    split = node.best_split()
    if split is None:
        return leaf
    sides = node.divide(split)
    low = yield _grow(sides[0])
    high = yield _grow(sides[1])
    grown_errors = low.grown_errors + high.grown_errors
    if grown_errors >= leaf.grown_errors:
        return leaf
    pruned = yield _prune_root(node, leaf, split, sides, (low, high))
    return pruned._replace(grown_errors=grown_errors)


def _prune(tree: Tree, node: Node) -> Call:
    """Count the node's documents afresh all through a raised tree, and prune it again."""
    leaf = _leaf(node)
    if len(tree) == 1:
        return leaf
    if data := node.for_one_task():
        return _finish_in_task(data, lambda gathered: _prune(tree, gathered))
    sides, branches = node.divide(tree.split), tree.branches()
    low = yield _prune(branches[0], sides[0])
    high = yield _prune(branches[1], sides[1])
    return (yield _prune_root(node, leaf, tree.split, sides, (low, high)))


def _prune_root(
    node: Node,
    leaf: Subtree,
    split: Condition,
    sides: tuple[Node, Node],
    branches: tuple[Subtree, Subtree],
) -> Call:
    """Keep the split, or put a leaf in its place, or raise the branch with more documents."""
    low, high = branches
    larger = int(sides[1].class_sizes.sum() >= sides[0].class_sizes.sum())
    kept = low.estimate + high.estimate
    raised = leaf.estimate
    if len(branches[larger].tree) > 1:
        raised = _estimate_with(branches[larger], sides[1 - larger])
    if leaf.estimate <= min(kept, raised) + PRUNING_SLACK:
        return leaf
    if raised <= kept + PRUNING_SLACK:
        return (yield _prune(branches[larger].tree, node))
    return leaf._replace(tree=Tree.join(split, low.tree, high.tree), estimate=kept)


def _estimate_with(branch: Subtree, newcomers: Node) -> float:
    """The branch's estimated errors if it took in more documents. Only the leaves that they reach change."""
    leaves, added = newcomers.leaf_counts(branch.tree)
    counts = branch.tree.counts[leaves]
    after, before = estimated_errors(np.stack([counts + added, counts])).sum(axis=1)
    return branch.estimate + float(after - before)


def _with_seen_thresholds(tree: Tree, data: TrainingSet) -> Tree:
    """Lower each threshold from a midpoint to the nearest value of its term in the training set."""
    terms, midpoints = tree.terms, tree.thresholds
    inner = np.flatnonzero(tree.jumps)

    def nearest(vectors: sparse.csr_array) -> np.ndarray:
        columns, seen = rounded(vectors).tocsc(), np.minimum(midpoints, 0)
        for node in inner:
            values = columns.data[slice(*columns.indptr[terms[node] : terms[node] + 2])]
            seen[node] = values.max(where=values.astype(float) <= midpoints[node], initial=0)
        return seen

    return replace(tree, thresholds=data.parts.map(lambda part: nearest(part.vectors)).reduce(np.maximum))
