"""Quinlan's C4.5 for numeric attributes, with the defaults of Weka's J48: its scores, explanations and rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from textcat_spark.classifiers.base import Classifier
from textcat_spark.classifiers.c45.induction import build_tree
from textcat_spark.classifiers.c45.tree import Tree
from textcat_spark.core.examples import TrainingSet
from textcat_spark.settings import FitSettings


@dataclass(frozen=True)
class C45(Tree, Classifier):
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {"weighting": ["binary", "tf"]}
    sizes: ClassVar[Sequence[int]] = [1000, 300, 3000]

    @classmethod
    def fit(cls, data: TrainingSet, settings: FitSettings) -> Self:
        return cls(**vars(data.iterate(build_tree)))

    def scores(self, vectors: sparse.csr_array) -> np.ndarray:
        """The logarithm of the leaf's class distribution, with one document added to each class."""
        smoothed = self.counts[self.leaves_of(vectors)] + 1
        return np.log(smoothed / smoothed.sum(axis=1, keepdims=True))

    def support(self, vectors: sparse.csr_array, winners: np.ndarray, rivals: np.ndarray) -> sparse.csr_array:
        """How far the log-odds moved at each node where a term sent the document high."""
        inner = np.flatnonzero(self.jumps)
        parents = np.zeros(len(self), np.int64)
        parents[inner + self.jumps[inner]] = inner
        # Low children follow their parents, so each run of nodes starts at the root or at a high child.
        run_starts = np.maximum.accumulate(np.arange(len(self)) * (np.roll(self.jumps, 1) == 0))

        def log_odds(nodes: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return np.log((self.counts[nodes, winners[rows]] + 1) / (self.counts[nodes, rivals[rows]] + 1))

        total = sparse.csr_array(vectors.shape)
        nodes = run_starts[self.leaves_of(vectors)]
        while len(rows := np.flatnonzero(nodes)):
            tests = parents[nodes[rows]]
            moves = log_odds(nodes[rows], rows) - log_odds(tests, rows)
            total += sparse.csr_array((moves, (rows, self.terms[tests])), shape=vectors.shape)
            nodes[rows] = run_starts[tests]
        return total

    def rules(self, terms: Sequence[str], labels: Sequence[str]) -> str:
        """The tree as if / elif / else. A leaf shows its class, and its training documents that are of it.

        The smaller branch is nested and the larger continues the list, so nesting stays under log₂(nodes).
        """
        lines: list[str] = []
        pending: list[tuple[Tree, str, str]] = [(self, "", "if")]
        while pending:
            tree, indent, keyword = pending.pop()
            if len(tree) == 1:
                lines.append(indent + ("else: " if keyword == "elif" else "") + _verdict(tree, labels))
                continue
            low, high = tree.branches()
            nested, sign, rest = (high, ">", low) if len(high) <= len(low) else (low, "<=", high)
            test = f'{indent}{keyword} "{terms[tree.split.term]}" {sign} {tree.split.threshold:.6g}:'
            pending.append((rest, indent, "elif"))
            if len(nested) == 1:
                lines.append(f"{test} {_verdict(nested, labels)}")
            else:
                lines.append(test)
                pending.append((nested, indent + "    ", "if"))
        return "\n".join(lines) + "\n"


def _verdict(leaf: Tree, labels: Sequence[str]) -> str:
    counts = leaf.counts[0]
    return f"{labels[counts.argmax()]} ({counts.max()} of {counts.sum()})"
