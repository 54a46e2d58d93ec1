"""Two models' answers on the same texts, and whether the first is worse."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from textcat_spark.core.arrays import positions
from textcat_spark.core.parts import Parts
from textcat_spark.counts.copies import Texts
from textcat_spark.model.significance import LEVEL, paired_p_value

Answers = Parts[tuple[np.ndarray, ...]]  # text hashes, true classes and predictions

_OURS, _BASELINE, _SEEN = range(3)
_ROW = np.dtype([("text", np.uint64), ("truth", np.int32), ("prediction", np.int32), ("origin", np.uint8)])


def paired_figures(
    ours: Answers, baseline: Answers, seen: Sequence[Texts], labels: Sequence[str], documents: int
) -> dict[str, Any]:
    """On the texts that none of `seen` holds. Copies count once, since they are no new evidence."""
    parts = [ours.map(lambda lot: _rows(_OURS, *lot)), baseline.map(lambda lot: _rows(_BASELINE, *lot))]
    parts += [texts.hashes.map(lambda hashes: _rows(_SEEN, hashes)) for texts in seen]
    n_bytes = (2 * documents + sum(texts.documents for texts in seen)) * _ROW.itemsize
    rows = functools.reduce(lambda first, second: first.union(second), parts)
    table = np.zeros((len(labels), 2, 2), int)
    by_text = rows.reduce_by_key(lambda rows: rows["text"], np.concatenate, n_bytes)
    table = by_text.map(functools.partial(_outcomes, n_classes=len(labels))).fold(table, np.add)

    whole = table.sum(axis=0)
    wins, losses = int(whole[1, 0]), int(whole[0, 1])
    p_value = paired_p_value(wins, losses)
    test = {"wins": wins, "losses": losses, "p_value": p_value, "worse": losses > wins and p_value < LEVEL}
    per_class = {label: _shares(own, "recall") for label, own in zip(labels, table, strict=True) if own.any()}
    return _shares(whole, "accuracy") | test | {"per_class": per_class}


def _rows(origin: int, hashes: np.ndarray, truth: np.ndarray | int = -1, said: np.ndarray | int = -1) -> np.ndarray:
    rows = np.empty(len(hashes), _ROW)
    rows["text"], rows["truth"], rows["prediction"], rows["origin"] = hashes, truth, said, origin
    return rows


def _outcomes(rows: np.ndarray, n_classes: int) -> np.ndarray:
    """Texts by [class, whether ours is right, whether the baseline is]."""
    ours, baseline, seen = (rows[rows["origin"] == origin] for origin in (_OURS, _BASELINE, _SEEN))
    ours = np.unique(ours[~np.isin(ours["text"], seen["text"])])
    places = positions(pa.array(ours["text"]), pa.array(baseline["text"]))
    ours, baseline = ours[places >= 0], baseline[places[places >= 0]]
    cells = 4 * ours["truth"] + 2 * (ours["prediction"] == ours["truth"]) + (baseline["prediction"] == ours["truth"])
    return np.bincount(cells, minlength=4 * n_classes).reshape(n_classes, 2, 2)


def _shares(outcomes: np.ndarray, name: str) -> dict[str, Any]:
    texts, rights = int(outcomes.sum()), {name: outcomes[1].sum(), f"baseline_{name}": outcomes[:, 1].sum()}
    return {"texts": texts} | {key: float(right / texts) if texts else None for key, right in rights.items()}
