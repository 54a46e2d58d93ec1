"""Precision, recall and F1, from outcomes that tasks can sum."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc

from textcat_spark.core.arrays import encode, ratio
from textcat_spark.core.labels import split
from textcat_spark.counts.census import label_sizes
from textcat_spark.model.model import Scored
from textcat_spark.model.significance import wilson_interval

NOTHING = ""  # no label is empty
_LABELS_OF_A_DENSE_MATRIX = 500


@dataclass(frozen=True)
class Outcomes:
    """With several labels, a label that was missed is paired with `NOTHING`, as is a prediction that was wrong."""

    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)  # (label, prediction) → documents
    documents: int = 0
    exact: int = 0  # the documents that got their own labels, and no other

    @staticmethod
    def of(scored: Scored) -> "Outcomes":
        names, size = scored.model.classes.labels, len(scored.labels)
        if not scored.model.classes.multi_label:
            labels, numbers = encode([scored.labels])
            keys, sizes = np.unique(numbers.astype(np.int64) << 32 | scored.winners, return_counts=True)
            both = zip(labels.take(keys >> 32).to_pylist(), names.take(keys & 0xFFFFFFFF).to_pylist(), strict=True)
            pairs = Counter(dict(zip(both, sizes.tolist(), strict=True)))
            return Outcomes(pairs, size, sum(n for (label, prediction), n in pairs.items() if label == prediction))
        hits, wrong = (label_sizes(names.take(scored.winners[which])) for which in (scored.right, ~scored.right))
        pairs = Counter({(label, NOTHING): n for label, n in (label_sizes(scored.labels) - hits).items()})
        pairs.update({(label, label): n for label, n in hits.items()} | {(NOTHING, x): n for x, n in wrong.items()})
        return Outcomes(pairs, size, int(is_exact(scored).sum()))

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(self.pairs + other.pairs, self.documents + other.documents, self.exact + other.exact)

    @property
    def support(self) -> Counter[str]:
        sizes = Counter[str]()
        for (label, _), size in self.pairs.items():
            sizes[label] += size * (label != NOTHING)
        return +sizes


def is_exact(scored: Scored) -> np.ndarray:
    """Of each document: whether its predictions are its labels."""
    size, own = len(scored.labels), pc.list_value_length(split(scored.labels)).to_numpy()
    return (np.bincount(scored.rows, minlength=size) == own) & (np.bincount(scored.rows, scored.right, size) == own)


def averages(outcomes: Outcomes) -> dict[str, float]:
    """Over the classes that occur as a label or as a prediction, with 0 for an undefined ratio."""
    counts = _per_class(outcomes)[1]
    found, micro = {"accuracy": outcomes.exact / outcomes.documents}, _figures(*counts.sum(axis=1))
    for name, values in _figures(*counts).items():
        found[f"macro_{name}"] = float(ratio(values.sum(), len(values)))
        found[f"micro_{name}"] = float(micro[name])
        found[f"weighted_{name}"] = float(ratio(values @ counts[1], counts[1].sum()))
    return found


def metrics(outcomes: Outcomes) -> dict[str, Any]:
    if not outcomes.documents:
        return {"documents": 0, "accuracy": None, "macro_f1": None, "micro_f1": None}
    labels, counts = _per_class(outcomes)
    figures = _figures(*counts)
    per_class = {
        label: {name: float(values[i]) for name, values in figures.items()} | {"support": int(counts[1, i])}
        for i, label in enumerate(labels)
    }
    return {"documents": outcomes.documents, **averages(outcomes), "per_class": per_class}


def confusion_matrix(outcomes: Outcomes) -> dict[str, Any]:
    """Of documents that have one label each."""
    labels = _per_class(outcomes)[0]
    matrix = {"labels": labels, "cells": sorted(_cells(outcomes, labels).tolist())}
    if len(labels) <= _LABELS_OF_A_DENSE_MATRIX:
        matrix["rows"] = [[outcomes.pairs.get((row, column), 0) for column in labels] for row in labels]
    return matrix


def intervals(outcomes: Outcomes, independent: float, multi_label: bool = False) -> dict[str, list[float]]:
    """Wilson's, for documents that are worth `independent` observations. An F1's variance is by the delta method."""
    found, (labels, counts) = averages(outcomes), _per_class(outcomes)
    rows, columns, sizes = _cells(outcomes, labels).T
    f1, per_mention = (np.append(each, 0) for each in (_figures(*counts)["f1"], 1 / (counts[1] + counts[2])))

    def interval(value: float, slopes: np.ndarray) -> list[float]:
        variance = sizes @ slopes**2 * outcomes.documents / independent
        most = independent * max(1, sizes.sum() / outcomes.documents)  # each decision is at best an observation
        return wilson_interval(value, min(most, value * (1 - value) / variance) if variance > 1e-18 else independent)

    slopes = (2 * (rows == columns) - f1[rows]) * per_mention[rows] - f1[columns] * per_mention[columns]
    ranges = {
        "accuracy": wilson_interval(found["accuracy"], independent),
        "macro_f1": interval(found["macro_f1"], slopes / len(labels)),
    }
    if multi_label:
        micro = found["micro_f1"]
        ranges["micro_f1"] = interval(micro, ratio(np.where(rows == columns, 2 - 2 * micro, -micro), counts[1:].sum()))
    return ranges


def _cells(outcomes: Outcomes, labels: list[str]) -> np.ndarray:
    """Rows of label, prediction and documents, in which `NOTHING` is -1."""
    place = {label: i for i, label in enumerate(labels)} | {NOTHING: -1}
    return np.array([[place[x], place[y], size] for (x, y), size in outcomes.pairs.items()], int).reshape(-1, 3)


def _per_class(outcomes: Outcomes) -> tuple[list[str], np.ndarray]:
    """The labels, and for each its documents that were right, that have it, and that were given it."""
    labels = sorted({label for pair in outcomes.pairs for label in pair} - {NOTHING})
    rows, columns, sizes = _cells(outcomes, labels).T
    places = np.where(rows == columns, rows, -1), rows, columns
    return labels, np.array([np.bincount(own + 1, sizes, len(labels) + 1)[1:] for own in places])


def _figures(right: np.ndarray, support: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "precision": ratio(right, predicted),
        "recall": ratio(right, support),
        "f1": ratio(2 * right, support + predicted),
    }
