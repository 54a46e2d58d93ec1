"""Scored documents as rows of `predictions/`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.arrays import row_numbers
from textcat_spark.core.labels import split
from textcat_spark.model.model import Model, Scored
from textcat_spark.settings import VerdictSettings
from textcat_spark.text.recipe import Recipe

TERMS_PER_EXPLANATION = 5


@dataclass(frozen=True)
class Verdicts:
    """The columns that say what the model thinks."""

    top_n: int | None = None
    explain: bool = False
    thresholds: bool = False
    multi_label: bool = False

    @staticmethod
    def of(model: Model, settings: VerdictSettings) -> "Verdicts":
        return Verdicts(settings.top_n, settings.explain, model.thresholds is not None, model.classes.multi_label)

    @cached_property
    def schema(self) -> pa.Schema:
        texts, numbers = pa.list_(pa.string()), pa.list_(pa.float64())
        if self.multi_label:
            fields = [("predictions", texts), ("probabilities", numbers), ("known_terms", pa.int32())]
        else:
            fields = [("prediction", pa.string()), ("probability", pa.float64()), ("known_terms", pa.int32())]
        if self.thresholds:
            fields += [("accepted", pa.bool_())] + [("accepted_labels", texts)] * self.multi_label
        if self.top_n:
            fields += [("top_labels", texts), ("top_probabilities", numbers)]
        if self.explain:
            fields += [("explanations", pa.list_(texts)) if self.multi_label else ("explanation", texts)]
        return pa.schema(fields)

    def __call__(self, scored: Scored) -> pa.Table:
        labels, size = scored.model.classes.labels, len(scored.scores)

        def by_document(values: pa.Array | np.ndarray) -> pa.Array | np.ndarray:
            return _grouped(scored.rows, size, values) if self.multi_label else values

        columns = [by_document(labels.take(scored.winners)), by_document(scored.confidence), scored.known_terms]
        if self.thresholds and self.multi_label:
            passed, doubted = scored.rows[scored.accepted], scored.rows[~scored.accepted]
            columns.append((np.bincount(passed, minlength=size) > 0) & (np.bincount(doubted, minlength=size) == 0))
            columns.append(_grouped(passed, size, labels.take(scored.winners[scored.accepted])))
        elif self.thresholds:
            columns.append(scored.accepted)
        if self.top_n:
            best = scored.ranking(self.top_n)
            rows = np.arange(size).repeat(best.shape[1])
            for values in (labels.take(best.ravel()), scored.probabilities[rows, best.ravel()]):
                columns.append(_grouped(rows, size, values))
        if self.explain:
            columns.append(by_document(explanations(scored)))
        return pa.table(columns, schema=self.schema)


@dataclass(frozen=True)
class PredictionColumns:
    run_id: str | None
    verdicts: Verdicts
    marks_seen: bool = False

    @property
    def schema(self) -> pa.Schema:
        label = ("labels", pa.list_(pa.string())) if self.verdicts.multi_label else ("label", pa.string())
        names = [("source", pa.string()), ("id", pa.string()), label]
        seen = [pa.field("seen", pa.bool_())] * self.marks_seen
        return pa.schema([*names, *self.verdicts.schema, pa.field("run_id", pa.string()), *seen])

    def rows(self, scored: Scored, kept: Sequence[str] = ()) -> pa.Table:
        documents, verdicts = scored.documents, self.verdicts(scored)
        columns = dict(zip(verdicts.column_names, verdicts.columns, strict=True))
        if documents["reason"].null_count < len(documents):  # a record that could not be read has no verdict
            columns = {
                name: pc.if_else(documents["reason"].is_null(), values, None) for name, values in columns.items()
            }
        if self.verdicts.multi_label:
            columns["labels"] = split(documents["label"])
        columns["run_id"] = pa.repeat(pa.scalar(self.run_id, pa.string()), len(documents))
        return pa.table(
            {name: columns[name] if name in columns else documents[name] for name in (*self.schema.names, *kept)}
        )


def label_texts(texts: pa.StringArray, recipe: Recipe, model: Model, verdicts: Verdicts) -> pa.Table:
    """A row for each text, in order."""
    tables = [verdicts(scored) for scored in model.score_texts(texts, recipe)]
    return pa.concat_tables(tables) if tables else verdicts.schema.empty_table()


def explanations(scored: Scored, predictions: np.ndarray | slice = np.s_[:]) -> pa.ListArray:
    """The terms that most favour each of these predictions: over the runner-up, where only one class can win."""
    documents, winners = scored.rows[predictions], scored.winners[predictions]
    rivals = np.full(len(winners), -1) if scored.model.classes.multi_label else scored.ranking(2)[documents, -1]
    support = scored.model.classifier.support(scored.vectors[documents], winners, rivals)
    rows = row_numbers(support.indptr)
    order = np.lexsort((support.indices, -support.data, rows))
    place = np.arange(support.nnz) - support.indptr[rows]
    shown = order[(place < TERMS_PER_EXPLANATION) & (support.data[order] > 0)]
    return _grouped(rows[shown], len(winners), scored.model.terms.take(support.indices[shown]))


def _grouped(rows: np.ndarray, size: int, values: pa.Array | np.ndarray) -> pa.ListArray:
    """`size` lists, from the values and their ascending rows."""
    return pa.ListArray.from_arrays(np.searchsorted(rows, np.arange(size + 1)).astype(np.int32), values)
