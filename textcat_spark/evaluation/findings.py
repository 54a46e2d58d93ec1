"""What a pass of predictions shows, in a bounded form that tasks can sum."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from textcat_spark.core.arrays import positions
from textcat_spark.counts.census import tally
from textcat_spark.evaluation.metrics import Confusion, confusion_of, metrics
from textcat_spark.learning.model import Scored
from textcat_spark.learning.predictions import Verdicts

MISTAKES_KEPT = 30
_BINS = 10


@dataclass(frozen=True)
class Findings:
    predicted: Counter[str] = field(default_factory=Counter)
    without_terms: int = 0
    confusion: Confusion = field(default_factory=Counter)
    # For each tenth of the probability scale: its documents' probabilities summed, less the number right.
    overconfidence: np.ndarray = field(default_factory=lambda: np.zeros(_BINS))
    mistakes: list[dict[str, Any]] = field(default_factory=list)

    @staticmethod
    def unlabelled(scored: Scored) -> "Findings":
        predicted = tally(scored.model.classes.labels.take(scored.winners))
        return Findings(predicted, int((scored.known_terms == 0).sum()))

    @staticmethod
    def labelled(scored: Scored) -> "Findings":
        truth = positions(scored.documents["label"].cast(pa.string()), scored.model.classes.labels)
        right, confidence = truth == scored.winners, scored.confidence
        bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
        wrong = np.flatnonzero(~right)
        worst = scored.take(wrong[np.argsort(-confidence[wrong], kind="stable")[:MISTAKES_KEPT]])
        mistakes = []
        if len(wrong):
            named = [name for name in ("source", "id", "label", "excerpt") if name in worst.documents.column_names]
            rows = zip(
                worst.documents.select(named).to_pylist(),
                Verdicts(explain=True)(worst).to_pylist(),
                strict=True,
            )
            mistakes = [document | verdict for document, verdict in rows]
        judged = Findings(
            confusion=confusion_of(scored),
            overconfidence=np.bincount(bins, confidence - right, _BINS),
            mistakes=mistakes,
        )
        return Findings.unlabelled(scored) + judged

    def __add__(self, other: "Findings") -> "Findings":
        mistakes = sorted(self.mistakes + other.mistakes, key=lambda row: (-row["probability"], str(row["id"])))
        return Findings(
            self.predicted + other.predicted,
            self.without_terms + other.without_terms,
            self.confusion + other.confusion,
            self.overconfidence + other.overconfidence,
            mistakes[:MISTAKES_KEPT],
        )

    def shares(self) -> dict[str, Any]:
        """The figures in which drift shows."""
        total = self.predicted.total()
        return {
            "class_shares": {label: size / total for label, size in sorted(self.predicted.items())},
            "without_terms_share": self.without_terms / total if total else None,
        }

    def metrics(self) -> dict[str, Any]:
        total = self.confusion.total()
        error = float(np.abs(self.overconfidence).sum() / total) if total else None
        return metrics(self.confusion) | {
            "documents_without_terms": self.without_terms,
            "calibration_error": error,
        }
