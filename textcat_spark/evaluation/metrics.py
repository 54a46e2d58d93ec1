"""Accuracy, precision, recall and F1, from a confusion matrix that tasks can sum."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from textcat_spark.core.arrays import encode, ratio
from textcat_spark.learning.model import Scored

Confusion = Counter[tuple[str, str]]  # (label, prediction) → documents


def confusion_of(scored: Scored) -> Confusion:
    """Of the documents that have a label."""
    labelled = scored.documents["label"].combine_chunks().cast(pa.string())
    labels, numbers = encode([labelled.drop_null()])
    winners = scored.winners[labelled.is_valid().to_numpy(zero_copy_only=False)]
    pairs, sizes = np.unique(numbers.astype(np.int64) << 32 | winners, return_counts=True)
    truths, predictions = labels.take(pairs >> 32), scored.model.classes.labels.take(pairs & 0xFFFFFFFF)
    names = zip(truths.to_pylist(), predictions.to_pylist(), strict=True)
    return Counter(dict(zip(names, sizes.tolist(), strict=True)))


def averages(confusion: Confusion) -> dict[str, float]:
    """Over the classes that occur as a label or as a prediction, with 0 for an undefined ratio."""
    _, support, figures = _per_class(confusion)
    accuracy = float(figures["recall"] @ support / support.sum())
    found = {"accuracy": accuracy}
    for name, values in figures.items():
        found[f"macro_{name}"] = float(values.mean())
        found[f"micro_{name}"] = accuracy  # each document has one label and one prediction
        found[f"weighted_{name}"] = float(values @ support / support.sum())
    return found


def metrics(confusion: Confusion) -> dict[str, Any]:
    if not confusion:
        return {"documents": 0, "accuracy": None, "macro_f1": None}
    labels, support, figures = _per_class(confusion)
    per_class = {
        label: {name: float(values[i]) for name, values in figures.items()} | {"support": int(support[i])}
        for i, label in enumerate(labels)
    }
    matrix = {
        "labels": labels,
        "rows": [[confusion.get((row, column), 0) for column in labels] for row in labels],
    }
    return {
        "documents": confusion.total(),
        **averages(confusion),
        "per_class": per_class,
        "confusion": matrix,
    }


def _per_class(confusion: Confusion) -> tuple[list[str], np.ndarray, dict[str, np.ndarray]]:
    labels = sorted({label for pair in confusion for label in pair})
    place = {label: i for i, label in enumerate(labels)}
    support, predicted = np.zeros((2, len(labels)))
    for (label, prediction), size in confusion.items():
        support[place[label]] += size
        predicted[place[prediction]] += size
    right = np.array([confusion[label, label] for label in labels])
    figures = {
        "precision": ratio(right, predicted),
        "recall": ratio(right, support),
        "f1": ratio(2 * right, support + predicted),
    }
    return labels, support, figures
