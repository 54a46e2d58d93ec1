"""Documents whose label the judges would change."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from textcat_spark.auditing.documents import described
from textcat_spark.auditing.judges import FOLDS, MIN_EXAMPLES, Judges, fold_numbers
from textcat_spark.model.model import Scored
from textcat_spark.model.predictions import explanations
from textcat_spark.text.block import Block

SUSPECTS = pa.schema(
    dict.fromkeys(["source", "id", "label", "suggestion"], pa.string())
    | {"score": pa.float64(), "explanation": pa.list_(pa.string()), "excerpt": pa.string()}
)
LIKELY = 0.95  # a score from which a suspect is counted apart


@dataclass(frozen=True)
class Opinion:
    """Of one block."""

    suspects: pa.Table
    right: np.ndarray  # for each document, whether its label was the prediction
    totals: Counter[str]


def judge(block: Block, judges: Judges | None, seed: int) -> Opinion:
    folds = fold_numbers(block.chosen_hashes, len(judges.models) if judges else FOLDS, seed)
    right, judged = np.zeros(len(block), bool), 0
    tables = [SUSPECTS.empty_table()]
    for fold, rows, documents, vectors, labels in _by_fold(block, folds, judges) if judges else ():
        assert judges
        scored = Scored(judges.models[fold][0], documents, vectors, judges.probabilities(fold, vectors))
        right[rows] = scored.winners == labels
        can_judge = (scored.known_terms > 0) & (judges.examples[fold, labels] >= MIN_EXAMPLES)
        judged += int(can_judge.sum())
        if len(doubted := np.flatnonzero(can_judge & ~right[rows])):
            tables.append(_rows(scored.take(doubted), labels[doubted]))
    suspects = pa.concat_tables(tables)
    totals = {"judged": judged, "suspects": len(suspects), "likely": (suspects["score"].to_numpy() >= LIKELY).sum()}
    totals |= {"held_out": (folds == 0).sum(), "held_out_right": right[folds == 0].sum()}
    return Opinion(suspects, right, Counter({name: int(total) for name, total in totals.items()}))


def _by_fold(
    block: Block, folds: np.ndarray, judges: Judges
) -> Iterator[tuple[int, np.ndarray, pa.Table, sparse.csr_array, np.ndarray]]:
    """The block is turned into vectors once for all the folds."""
    model, start = judges.models[0][0], 0
    labels = block.class_numbers(model.classes.labels)
    for documents, vectors in model.queries(block):
        for fold in range(len(judges.models)):
            if len(own := np.flatnonzero(folds[start : start + len(documents)] == fold)):
                yield fold, start + own, documents.take(own), vectors[own], labels[start + own]
        start += len(documents)


def _rows(scored: Scored, labels: np.ndarray) -> pa.Table:
    """The score is the suggestion's share of the probability that it and the label have together."""
    places = np.arange(len(labels))
    best, own = scored.scores[places, scored.winners], scored.scores[places, labels]
    duel = np.zeros_like(scored.scores)  # so that the terms favour the suggestion over the label
    duel[places, labels], duel[places, scored.winners] = 1, 2
    terms = explanations(Scored(scored.model, scored.documents, scored.vectors, duel))
    found = {"suggestion": scored.model.classes.labels.take(scored.winners), "score": best / (best + own)}
    return pa.table(described(scored.documents) | found | {"explanation": terms}).select(SUSPECTS.names).cast(SUSPECTS)
