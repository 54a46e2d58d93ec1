"""Metrics and the gates on them, from findings that tasks can sum."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from textcat_spark.core.arrays import encode, positions, ratio
from textcat_spark.counts.census import tally
from textcat_spark.counts.terms import Classes
from textcat_spark.model.coverage import Coverage
from textcat_spark.model.model import Model, Scored
from textcat_spark.model.predictions import Verdicts
from textcat_spark.model.significance import wilson_interval
from textcat_spark.settings import GateSettings, flag

Confusion = Counter[tuple[str, str]]  # (label, prediction) → documents
GATES = {"min_accuracy": "accuracy", "min_macro_f1": "macro_f1"}  # each setting, and the metric that it bounds
MISTAKES_KEPT = 30
_BINS = 10
_LABELS_OF_A_DENSE_MATRIX = 500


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
    place = {label: i for i, label in enumerate(labels)}
    cells = sorted([place[label], place[prediction], size] for (label, prediction), size in confusion.items())
    matrix = {"labels": labels, "cells": cells}
    if len(labels) <= _LABELS_OF_A_DENSE_MATRIX:
        matrix["rows"] = [[confusion.get((row, column), 0) for column in labels] for row in labels]
    return {"documents": confusion.total(), **averages(confusion), "per_class": per_class, "confusion": matrix}


def intervals(confusion: Confusion, independent: float) -> dict[str, list[float]]:
    """Wilson's, for documents that are worth `independent` observations. Macro-F1's variance is by the delta method."""
    found, total = averages(confusion), confusion.total()
    labels, support, figures = _per_class(confusion)
    place = {label: i for i, label in enumerate(labels)}
    rows, columns = np.array([(place[label], place[prediction]) for label, prediction in confusion]).T
    sizes = np.array(list(confusion.values()))
    f1, mentions = figures["f1"], support + np.bincount(columns, sizes, len(labels))
    slopes = (2 * (rows == columns) - f1[rows]) / mentions[rows] - f1[columns] / mentions[columns]
    variance, macro = sizes @ (slopes / len(labels)) ** 2 * total / independent, found["macro_f1"]
    worth = min(independent, macro * (1 - macro) / variance) if variance > 1e-18 else independent
    return {
        "accuracy": wilson_interval(found["accuracy"], independent),
        "macro_f1": wilson_interval(macro, worth),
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


def failed_gate(figures: dict[str, Any], settings: GateSettings) -> str | None:
    for setting, name in GATES.items():
        if (minimum := getattr(settings, setting)) is not None and (figures[name] is None or figures[name] < minimum):
            value = figures[name]
            figure = "could not be measured on unseen documents, for" if value is None else f"is {value:.4f}, below"
            return f"The gate failed: {name} {figure} {flag(setting)} {minimum:g}."
    if (paired := figures.get("baseline")) and paired["worse"]:
        return (
            f"The gate failed: accuracy is {paired['accuracy']:.4f}, below the {paired['baseline_accuracy']:.4f} of"
            f" --baseline {paired['path']} on the same {paired['texts']:,} texts (p = {paired['p_value']:.2g})."
        )
    return None


@dataclass(frozen=True)
class Evaluation:
    """What `metrics.json` and the report show."""

    metrics: dict[str, Any]
    vocabulary: pa.Table | None = None
    mistakes: list[dict[str, Any]] = field(default_factory=list)
    failed_gate: str | None = None


@dataclass(frozen=True)
class Findings:
    predicted: Counter[str] = field(default_factory=Counter)
    without_terms: int = 0
    seen: Confusion = field(default_factory=Counter)  # documents that the model was trained on, which the rest omit
    confusion: Confusion = field(default_factory=Counter)
    # For each tenth of the probability scale: its documents' probabilities summed, less the number right.
    overconfidence: np.ndarray = field(default_factory=lambda: np.zeros(_BINS))
    mistakes: list[dict[str, Any]] = field(default_factory=list)
    among_top_n: int = 0
    coverage: Coverage | None = None

    @staticmethod
    def unlabelled(scored: Scored) -> "Findings":
        predicted = tally(scored.model.classes.labels.take(scored.winners))
        return Findings(predicted, int((scored.known_terms == 0).sum()))

    @staticmethod
    def labelled(scored: Scored, top_n: int | None = None) -> "Findings":
        found = Findings.unlabelled(scored)
        if "seen" in scored.documents.column_names and (seen := scored.documents["seen"].to_numpy()).any():
            found = replace(found, seen=confusion_of(scored.take(np.flatnonzero(seen))))
            scored = scored.take(np.flatnonzero(~seen))
        truth = positions(scored.documents["label"].cast(pa.string()), scored.model.classes.labels)
        right, confidence = truth == scored.winners, scored.confidence
        bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
        wrong = np.flatnonzero(~right)
        return replace(
            found,
            confusion=confusion_of(scored),
            overconfidence=np.bincount(bins, confidence - right, _BINS),
            mistakes=_described(scored.take(wrong[np.argsort(-confidence[wrong], kind="stable")[:MISTAKES_KEPT]])),
            among_top_n=int((scored.ranking(top_n) == truth[:, None]).sum()) if top_n else 0,
            coverage=Coverage.of(scored, truth) if scored.model.thresholds else None,
        )

    def __add__(self, other: "Findings") -> "Findings":
        mistakes = sorted(self.mistakes + other.mistakes, key=lambda row: (-row["probability"], str(row["id"])))
        return Findings(
            self.predicted + other.predicted,
            self.without_terms + other.without_terms,
            self.seen + other.seen,
            self.confusion + other.confusion,
            self.overconfidence + other.overconfidence,
            mistakes[:MISTAKES_KEPT],
            self.among_top_n + other.among_top_n,
            self.coverage + other.coverage if self.coverage and other.coverage else self.coverage or other.coverage,
        )

    @property
    def tested(self) -> Counter[str]:
        sizes = Counter[str]()
        for (label, _), size in self.confusion.items():
            sizes[label] += size
        return sizes

    def shares(self, prior: Classes | None = None) -> dict[str, Any]:
        """The figures in which drift shows. Without any document, the `prior` classes stand in."""
        total = self.predicted.total()
        sizes = self.predicted if total or not prior else Counter(prior.as_dict())
        whole = sizes.total()
        return {
            "class_shares": {label: size / whole for label, size in sorted(sizes.items())},
            "without_terms_share": self.without_terms / total if total else None,
        }

    def figures(self, model: Model, independent: float, top_n: int | None) -> dict[str, Any]:
        """`independent` is how many observations the unseen documents are worth."""
        total = self.confusion.total()
        figures = metrics(self.confusion) | {
            "documents_without_terms": self.without_terms,
            "calibration_error": float(np.abs(self.overconfidence).sum() / total) if total else None,
            "intervals": intervals(self.confusion, independent) if total else None,
        }
        if self.seen:
            seen = averages(self.seen)
            figures["seen"] = {"documents": self.seen.total()} | {name: seen[name] for name in GATES.values()}
        if top_n and total:
            figures["top_n"] = {"n": top_n, "accuracy": self.among_top_n / total}
        if self.coverage and (thresholds := model.thresholds):
            lowest = {label: thresholds.lowest.get(label) for label in model.classes.as_dict()}
            figures["thresholds"] = {"min_precision": thresholds.precision} | self.coverage.figures(lowest)
        return figures

    def evaluation(self, figures: dict[str, Any], gates: GateSettings, vocabulary: pa.Table) -> Evaluation:
        return Evaluation(figures, vocabulary, self.mistakes, failed_gate(figures, gates))


def _described(mistakes: Scored) -> list[dict[str, Any]]:
    if not len(mistakes.documents):
        return []
    named = [name for name in ("source", "id", "label", "excerpt") if name in mistakes.documents.column_names]
    rows = zip(mistakes.documents.select(named).to_pylist(), Verdicts(explain=True)(mistakes).to_pylist(), strict=True)
    return [document | verdict for document, verdict in rows]
