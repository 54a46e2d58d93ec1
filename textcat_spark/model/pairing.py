"""Two models' answers on the same texts, and whether the first is worse."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from textcat_spark.core.arrays import mix, positions, ratio
from textcat_spark.core.parts import Parts
from textcat_spark.counts.copies import Texts
from textcat_spark.model.significance import LEVEL, paired_p_value

_TRUTH, _OURS, _BASELINE, _SEEN = range(4)
# A case is a text with one set of true labels. A document without a label has a row with the label -1.
_ROW = np.dtype([("text", np.uint64), ("case", np.uint64), ("label", np.int32), ("origin", np.uint8)])


class Answers(NamedTuple):
    """The matrices are documents × the labels of both models and of the documents."""

    texts: np.ndarray  # hashes
    truth: sparse.csr_array
    given: sparse.csr_array


def paired_figures(
    ours: Parts[Answers],
    baseline: Parts[Answers],
    seen: Sequence[Texts],
    labels: Sequence[str],
    n_labels: int,
    multi_label: bool = False,
) -> dict[str, Any]:
    """On the texts that none of `seen` holds. Copies count once, since they are no new evidence.

    A model wins a text by the F1 of its labels there. `n_labels` is about how many the documents have in all.
    """
    parts = [
        ours.flat_map(lambda lot: [_rows(_TRUTH, lot.texts, lot.truth), _rows(_OURS, lot.texts, lot.given)]),
        baseline.map(lambda lot: _rows(_BASELINE, lot.texts, lot.given)),
    ]
    parts += [texts.hashes.map(lambda lot: _rows(_SEEN, lot, sparse.csr_array((len(lot), 0)))) for texts in seen]
    n_bytes = (3 * n_labels + sum(texts.documents for texts in seen)) * _ROW.itemsize
    rows = functools.reduce(lambda first, second: first.union(second), parts)
    by_text = rows.reduce_by_key(lambda rows: rows["text"], np.concatenate, n_bytes)
    width = len(labels)
    sums = by_text.map(functools.partial(_outcomes, width=width)).fold(np.zeros(7 + 3 * width, int), np.add)
    (texts, wins, losses), exact, given = sums[:3].tolist(), sums[3:5], sums[5:7]
    support, *hits = by_label = sums[7:].reshape(3, width)

    p_value = paired_p_value(wins, losses)
    figures: dict[str, Any] = {"texts": texts} | _both("accuracy", exact, texts)
    worse = losses > wins and p_value < LEVEL
    if multi_label:
        figures |= _both("micro_f1", ratio(2 * np.sum(hits, axis=1), support.sum() + given) * texts, texts)
        worse = worse and figures["micro_f1"] < figures["baseline_micro_f1"]
    per_class = {
        label: {"texts": int(own[0])} | _both("recall", own[1:], own[0])
        for label, own in zip(labels, by_label.T, strict=True)
        if own[0]
    }
    return figures | {"wins": wins, "losses": losses, "p_value": p_value, "worse": worse, "per_class": per_class}


def _rows(origin: int, texts: np.ndarray, members: sparse.csr_array) -> np.ndarray:
    sizes = np.diff(members.indptr)
    cases = texts + members.astype(np.uint64) @ mix(np.arange(members.shape[1], dtype=np.uint64))
    owners = np.append(np.arange(len(texts)).repeat(sizes), np.flatnonzero(sizes == 0))
    rows = np.empty(len(owners), _ROW)
    rows["text"], rows["case"], rows["label"], rows["origin"] = texts[owners], cases[owners], -1, origin
    rows["label"][: members.nnz] = members.indices
    return rows


def _outcomes(rows: np.ndarray, width: int) -> np.ndarray:
    """Texts, wins and losses; each model's exact answers, and its labels; by label, its texts and each model's hits."""
    truths, ours, baseline, seen = (rows[rows["origin"] == origin] for origin in range(4))
    truths = truths[~np.isin(truths["text"], seen["text"]) & np.isin(truths["text"], baseline["text"])]
    cases, first = np.unique(truths["case"], return_index=True)
    texts, text_of_case = np.unique(truths["text"][first], return_inverse=True)
    truth = _members(truths, "case", cases, width)
    given = [_members(own, "text", texts, width)[text_of_case] for own in (ours, baseline)]
    hits = [truth * own for own in given]
    mentions = truth.sum(axis=1) + np.array([own.sum(axis=1) for own in given])
    f1 = np.where(mentions > 0, ratio(2 * np.array([own.sum(axis=1) for own in hits]), mentions), 1)
    totals = [len(cases), (f1[0] > f1[1]).sum(), (f1[0] < f1[1]).sum(), *(f1 == 1).sum(axis=1)]
    return np.concatenate([totals, [own.nnz for own in given], *(own.sum(axis=0) for own in (truth, *hits))])


def _members(rows: np.ndarray, key: str, wanted: np.ndarray, width: int) -> sparse.csr_array:
    places = positions(pa.array(rows[key]), pa.array(wanted))
    kept = (places >= 0) & (rows["label"] >= 0)
    return sparse.csr_array((kept[kept], (places[kept], rows["label"][kept])), shape=(len(wanted), width))


def _both(name: str, parts: np.ndarray, whole: int) -> dict[str, float | None]:
    shares = [float(part / whole) if whole else None for part in parts]
    return dict(zip((name, f"baseline_{name}"), shares, strict=True))
