"""All that is measured of a model on some documents, in a form that tasks can sum, and the gates on it."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.arrays import ratio
from textcat_spark.core.labels import SEPARATOR
from textcat_spark.counts.census import tally
from textcat_spark.counts.terms import Classes
from textcat_spark.model.coverage import Coverage
from textcat_spark.model.metrics import Outcomes, averages, confusion_matrix, intervals, metrics
from textcat_spark.model.model import Model, Scored
from textcat_spark.model.predictions import explanations
from textcat_spark.settings import GateSettings, flag

GATES = {f"min_{metric}": metric for metric in ("accuracy", "macro_f1", "micro_f1")}  # by setting
MISTAKES_KEPT = 30
RANKS = (1, 3, 5)  # at which precision and recall are given, with several labels
_BINS = 10


def failed_gate(figures: dict[str, Any], settings: GateSettings) -> str | None:
    for setting, name in GATES.items():
        if (minimum := getattr(settings, setting)) is not None and (figures[name] is None or figures[name] < minimum):
            value = figures[name]
            figure = "could not be measured on unseen documents, for" if value is None else f"is {value:.4f}, below"
            return f"The gate failed: {name} {figure} {flag(setting)} {minimum:g}."
    if (paired := figures.get("baseline")) and paired["worse"]:
        name = "micro_f1" if "micro_f1" in paired else "accuracy"
        return (
            f"The gate failed: {name} is {paired[name]:.4f}, below the {paired[f'baseline_{name}']:.4f} of"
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
    documents: int = 0
    without_terms: int = 0
    seen: Outcomes = field(default_factory=Outcomes)  # documents that the model was trained on, which the rest omit
    outcomes: Outcomes = field(default_factory=Outcomes)
    # For each tenth of the probability scale: its predictions' probabilities summed, less the number right.
    overconfidence: np.ndarray = field(default_factory=lambda: np.zeros(_BINS))
    mistakes: list[dict[str, Any]] = field(default_factory=list)
    found_by_rank: Counter[int] = field(default_factory=Counter)  # true labels among the first so many classes
    coverage: Coverage | None = None

    @staticmethod
    def unlabelled(scored: Scored) -> "Findings":
        predicted = tally(scored.model.classes.labels.take(scored.winners))
        return Findings(predicted, len(scored.scores), int((scored.known_terms == 0).sum()))

    @staticmethod
    def labelled(scored: Scored, top_n: int | None = None) -> "Findings":
        found = Findings.unlabelled(scored)
        if "seen" in scored.documents.column_names and (seen := scored.documents["seen"].to_numpy()).any():
            found = replace(found, seen=Outcomes.of(scored.take(np.flatnonzero(seen))))
            scored = scored.take(np.flatnonzero(~seen))
        right, confidence = scored.right, scored.confidence
        bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
        wrong, ranks = np.flatnonzero(~right), _ranks(scored.model, top_n)
        hits = np.take_along_axis(scored.truth, scored.ranking(max(ranks)), axis=1) if ranks else np.empty(0)
        return replace(
            found,
            outcomes=Outcomes.of(scored),
            overconfidence=np.bincount(bins, confidence - right, _BINS),
            mistakes=_described(scored, wrong[np.argsort(-confidence[wrong], kind="stable")[:MISTAKES_KEPT]]),
            found_by_rank=Counter({rank: int(hits[:, :rank].sum()) for rank in ranks}),
            coverage=Coverage.of(scored) if scored.model.thresholds else None,
        )

    def __add__(self, other: "Findings") -> "Findings":
        mistakes = sorted(self.mistakes + other.mistakes, key=lambda row: (-row["probability"], str(row["id"])))
        return Findings(
            self.predicted + other.predicted,
            self.documents + other.documents,
            self.without_terms + other.without_terms,
            self.seen + other.seen,
            self.outcomes + other.outcomes,
            self.overconfidence + other.overconfidence,
            mistakes[:MISTAKES_KEPT],
            self.found_by_rank + other.found_by_rank,
            self.coverage + other.coverage if self.coverage and other.coverage else self.coverage or other.coverage,
        )

    def shares(self, prior: Classes | None = None) -> dict[str, Any]:
        """The figures in which drift shows. Without any document, the `prior` classes stand in."""
        total = self.documents
        sizes, whole = (self.predicted, total) if total or not prior else (prior.as_dict(), prior.documents)
        return {
            "class_shares": {label: size / whole for label, size in sorted(sizes.items())},
            "without_terms_share": self.without_terms / total if total else None,
        }

    def figures(self, model: Model, independent: float, top_n: int | None) -> dict[str, Any]:
        """`independent` is how many observations the unseen documents are worth."""
        outcomes, multi_label = self.outcomes, model.classes.multi_label
        total, true_labels = outcomes.documents, outcomes.support.total()
        given = sum(size for (_, prediction), size in outcomes.pairs.items() if prediction)
        figures = metrics(outcomes) | {
            "documents_without_terms": self.without_terms,
            "calibration_error": float(ratio(np.abs(self.overconfidence).sum(), given)) if total else None,
            "intervals": intervals(outcomes, independent, multi_label) if total else None,
        }
        if total and multi_label:
            for rank in _ranks(model, top_n):
                figures[f"precision_at_{rank}"] = self.found_by_rank[rank] / (rank * total)
                figures[f"recall_at_{rank}"] = float(ratio(self.found_by_rank[rank], true_labels))
        elif total:
            figures["confusion"] = confusion_matrix(outcomes)
        if self.seen.documents:
            seen = averages(self.seen)
            figures["seen"] = {"documents": self.seen.documents} | {name: seen[name] for name in GATES.values()}
        if top_n and total:
            figures["top_n"] = {"n": top_n, "accuracy": float(ratio(self.found_by_rank[top_n], true_labels))}
        if self.coverage and (thresholds := model.thresholds):
            lowest = {label: thresholds.lowest.get(label) for label in model.classes.as_dict()}
            figures["thresholds"] = {"min_precision": thresholds.precision} | self.coverage.figures(lowest)
        return figures

    def evaluation(self, figures: dict[str, Any], gates: GateSettings, vocabulary: pa.Table) -> Evaluation:
        return Evaluation(figures, vocabulary, self.mistakes, failed_gate(figures, gates))


def _ranks(model: Model, top_n: int | None) -> list[int]:
    return sorted({*(RANKS if model.classes.multi_label else ()), *([top_n] if top_n else ())})


def _described(scored: Scored, predictions: np.ndarray) -> list[dict[str, Any]]:
    if not len(predictions):
        return []
    named = [name for name in ("source", "id", "excerpt") if name in scored.documents.column_names]
    documents, few = scored.rows[predictions], scored.documents.select(named)
    columns = {
        "label": pc.replace_substring(scored.labels.take(documents), SEPARATOR, ", "),
        "prediction": scored.model.classes.labels.take(scored.winners[predictions]),
        "probability": scored.confidence[predictions],
        "explanation": explanations(scored, predictions),
    }
    return pa.table({name: few[name].take(documents) for name in named} | columns).to_pylist()
