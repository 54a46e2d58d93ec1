"""Scored documents as rows of `predictions/`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.arrays import row_numbers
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

    @staticmethod
    def of(model: Model, settings: VerdictSettings) -> "Verdicts":
        return Verdicts(settings.top_n, settings.explain, model.thresholds is not None)

    @cached_property
    def schema(self) -> pa.Schema:
        fields = [("prediction", pa.string()), ("probability", pa.float64()), ("known_terms", pa.int32())]
        if self.thresholds:
            fields += [("accepted", pa.bool_())]
        if self.top_n:
            fields += [("top_labels", pa.list_(pa.string())), ("top_probabilities", pa.list_(pa.float64()))]
        if self.explain:
            fields += [("explanation", pa.list_(pa.string()))]
        return pa.schema(fields)

    def __call__(self, scored: Scored) -> pa.Table:
        labels = scored.model.classes.labels
        columns = [labels.take(scored.winners), scored.confidence, scored.known_terms]
        if self.thresholds:
            columns.append(scored.accepted)
        if self.top_n:
            best = scored.ranking(self.top_n)
            bounds = np.arange(len(best) + 1, dtype=np.int32) * best.shape[1]
            probabilities = np.take_along_axis(scored.probabilities, best, axis=1)
            for values in (labels.take(best.ravel()), probabilities.ravel()):
                columns.append(pa.ListArray.from_arrays(bounds, values))
        if self.explain:
            columns.append(explanations(scored))
        return pa.table(columns, schema=self.schema)


@dataclass(frozen=True)
class PredictionColumns:
    run_id: str | None
    verdicts: Verdicts
    marks_seen: bool = False

    @property
    def schema(self) -> pa.Schema:
        names = [pa.field(name, pa.string()) for name in ("source", "id", "label")]
        seen = [pa.field("seen", pa.bool_())] * self.marks_seen
        return pa.schema([*names, *self.verdicts.schema, pa.field("run_id", pa.string()), *seen])

    def rows(self, scored: Scored, kept: Sequence[str] = ()) -> pa.Table:
        documents, verdicts = scored.documents, self.verdicts(scored)
        columns = dict(zip(verdicts.column_names, verdicts.columns, strict=True))
        if documents["reason"].null_count < len(documents):  # a record that could not be read has no verdict
            columns = {
                name: pc.if_else(documents["reason"].is_null(), values, None) for name, values in columns.items()
            }
        columns["run_id"] = pa.repeat(pa.scalar(self.run_id, pa.string()), len(documents))
        return pa.table(
            {name: columns[name] if name in columns else documents[name] for name in (*self.schema.names, *kept)}
        )


def label_texts(texts: pa.StringArray, recipe: Recipe, model: Model, verdicts: Verdicts) -> pa.Table:
    """A row for each text, in order."""
    tables = [verdicts(scored) for scored in model.score_texts(texts, recipe)]
    return pa.concat_tables(tables) if tables else verdicts.schema.empty_table()


def explanations(scored: Scored) -> pa.ListArray:
    """For each document, the terms that most favour its prediction over the runner-up."""
    ranking = scored.ranking(2)
    support = scored.model.classifier.support(scored.vectors, ranking[:, 0], ranking[:, -1])
    rows = row_numbers(support.indptr)
    order = np.lexsort((support.indices, -support.data, rows))
    place = np.arange(support.nnz) - support.indptr[rows]
    shown = order[(place < TERMS_PER_EXPLANATION) & (support.data[order] > 0)]
    bounds = np.searchsorted(rows[shown], np.arange(len(ranking) + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(bounds, scored.model.terms.take(support.indices[shown]))
