"""Choose the rows that the page shows. Each table is bounded, whatever the corpus."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Row = dict[str, Any]

MAX_CLASSES = 200
MAX_HEAT_MAP_CLASSES = 30
MAX_CONFUSED_PAIRS = 10
MAX_TERMS = 2000
MAX_SETTINGS = 400


@dataclass(frozen=True)
class Shown:
    rows: list[Row]
    total: int

    @property
    def cut(self) -> bool:
        return len(self.rows) < self.total


@dataclass(frozen=True)
class HeatMap:
    labels: list[str]
    rows: list[list[tuple[int, float]]]  # documents, and their share of the true class
    pairs: list[Row]  # the commonest mistakes
    total: int  # classes, shown or not


def class_rows(manifest: dict[str, Any], metrics: dict[str, Any]) -> Shown:
    """By label. Of too many classes, half are the largest and half the weakest of the rest."""
    sizes, figures, terms = manifest["classes"], metrics.get("per_class", {}), manifest.get("top_terms", {})
    unmeasured = {"precision": None, "recall": None, "f1": None, "support": 0}
    rows = [
        {"label": label, "size": sizes.get(label, 0), "terms": terms.get(label, [])} | figures.get(label, unmeasured)
        for label in sorted(sizes.keys() | figures.keys())
    ]
    by_size = sorted(rows, key=lambda row: -row["size"])
    largest, rest = by_size[: MAX_CLASSES // 2], by_size[MAX_CLASSES // 2 :]
    weakest = sorted(rest, key=lambda row: 2 if row["f1"] is None else row["f1"])[: MAX_CLASSES // 2]
    return Shown(sorted(largest + weakest, key=lambda row: row["label"]), len(rows))


def heat_map(confusion: dict[str, Any]) -> HeatMap:
    """Of too many classes, those of the commonest mistakes, so that both ends of each are in view."""
    labels, matrix = confusion["labels"], np.array(confusion["rows"])
    support = np.maximum(matrix.sum(axis=1), 1)
    cells = np.argwhere(matrix)
    cells = cells[cells[:, 0] != cells[:, 1]]
    cells = cells[np.argsort(-matrix[cells[:, 0], cells[:, 1]], kind="stable")]
    ranked = dict.fromkeys([*cells.ravel().tolist(), *np.argsort(-support, kind="stable").tolist()])
    kept = sorted(list(ranked)[:MAX_HEAT_MAP_CLASSES])
    pairs = [
        {"label": labels[i], "prediction": labels[j], "size": matrix[i, j], "share": matrix[i, j] / support[i]}
        for i, j in cells[:MAX_CONFUSED_PAIRS]
    ]
    rows = [[(int(matrix[i, j]), float(matrix[i, j] / support[i])) for j in kept] for i in kept]
    return HeatMap([labels[i] for i in kept], rows, pairs, len(labels))


def setting_rows(settings: list[Row]) -> Shown:
    """The marked settings, then the others from the best down."""
    ranked = sorted(settings, key=lambda row: (not row["best"], not row["smallest"], -row["macro_f1"], row["terms"]))
    return Shown(ranked[:MAX_SETTINGS], len(ranked))
