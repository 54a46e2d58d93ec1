"""Choose the rows that the page shows. Each table is bounded, and what a row leaves out is summed in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from textcat_spark.report.formats import in_reading_order

Row = dict[str, Any]

MAX_CLASSES = 2000
MAX_ERROR_CELLS = 20_000  # named in the class table, over all its rows
MAX_KEYWORDS = 4000  # likewise
MAX_HEAT_MAP_CLASSES = 30
MAX_CONFUSED_PAIRS = 10
MAX_SETTINGS = 400


@dataclass(frozen=True)
class Shown:
    rows: list[Any]
    total: int

    @property
    def cut(self) -> bool:
        return len(self.rows) < self.total


@dataclass(frozen=True)
class HeatMap:
    labels: list[str]
    rows: list[list[int]]  # documents; if classes were left out, a last column has the predictions of those
    pairs: list[Row]  # the commonest mistakes
    total: int  # classes, shown or not


def class_rows(manifest: dict[str, Any], metrics: dict[str, Any]) -> Shown:
    """By label. Of too many classes, half are the largest and half the weakest of the rest."""
    sizes, figures, terms = manifest["classes"], metrics.get("per_class", {}), manifest.get("top_terms", {})
    unmeasured = {"precision": None, "recall": None, "f1": None, "support": 0}
    rows = [
        {"label": label, "size": sizes.get(label, 0)} | unmeasured | figures.get(label, {})
        for label in sorted(sizes.keys() | figures.keys())
    ]
    by_size = sorted(rows, key=lambda row: -row["size"])
    largest, rest = by_size[: MAX_CLASSES // 2], by_size[MAX_CLASSES // 2 :]
    weakest = sorted(rest, key=lambda row: 2 if row["f1"] is None else row["f1"])[: MAX_CLASSES // 2]
    shown = sorted(largest + weakest, key=lambda row: in_reading_order(row["label"]))
    taken_for = _taken_for(metrics["confusion"]) if "confusion" in metrics else {}
    for row in shown:
        errors = taken_for.get(row["label"], [])
        row["terms"] = terms.get(row["label"], [])[: MAX_KEYWORDS // len(shown)]
        row["wrong"] = sum(size for _, size in errors)
        row["errors"] = Shown(errors[: MAX_ERROR_CELLS // len(shown)], len(errors))
    return Shown(shown, len(rows))


def heat_map(confusion: dict[str, Any]) -> HeatMap:
    """Of too many classes, those of the commonest mistakes, so that both ends of each are in view."""
    labels, matrix = confusion["labels"], _matrix(confusion)
    support, errors = matrix.sum(axis=1), _errors(matrix)
    ranked = dict.fromkeys([*errors[:, :2].ravel().tolist(), *np.argsort(-support, kind="stable").tolist()])
    kept = sorted(list(ranked)[:MAX_HEAT_MAP_CLASSES], key=lambda number: in_reading_order(labels[number]))
    pairs = [
        {"label": labels[i], "prediction": labels[j], "size": size, "share": size / support[i]}
        for i, j, size in errors[:MAX_CONFUSED_PAIRS]
    ]
    cells = matrix[kept][:, kept].toarray()
    if len(kept) < len(labels):
        cells = np.column_stack([cells, support[kept] - cells.sum(axis=1)])
    return HeatMap([labels[i] for i in kept], cells.tolist(), pairs, len(labels))


def setting_rows(settings: list[Row]) -> Shown:
    """The marked settings, then the others from the best down."""
    ranked = sorted(settings, key=lambda row: (not row["best"], not row["smallest"], -row["macro_f1"], row["terms"]))
    return Shown(ranked[:MAX_SETTINGS], len(ranked))


def _matrix(confusion: dict[str, Any]) -> sparse.csr_array:
    if "cells" not in confusion:
        return sparse.csr_array(np.array(confusion["rows"]))
    truths, predictions, sizes = np.array(confusion["cells"]).T
    return sparse.csr_array((sizes, (truths, predictions)), shape=(len(confusion["labels"]),) * 2)


def _errors(matrix: sparse.csr_array) -> np.ndarray:
    """Rows of true class, prediction and documents, the commonest first."""
    cells = matrix.tocoo()
    errors = np.column_stack([cells.row, cells.col, cells.data])[cells.row != cells.col]
    return errors[np.argsort(-errors[:, 2], kind="stable")]


def _taken_for(confusion: dict[str, Any]) -> dict[str, list[tuple[str, int]]]:
    labels, taken_for = confusion["labels"], dict[str, list[tuple[str, int]]]()
    for truth, prediction, size in _errors(_matrix(confusion)).tolist():
        taken_for.setdefault(labels[truth], []).append((labels[prediction], size))
    return taken_for
