"""Choose terms, and turn documents into MLlib vectors over them."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.ml.linalg import VectorUDT
from pyspark.ml.param.shared import HasLabelCol, HasOutputCol
from pyspark.sql import DataFrame
from scipy import sparse

from textcat_spark.classifiers.weighting import Weights
from textcat_spark.core.work import Work
from textcat_spark.engine.functions import arrow_function
from textcat_spark.ml.columns import SPACE, labelled_text, text_of
from textcat_spark.ml.stage import Stage, read_training, with_settings
from textcat_spark.runs.files import Reader, Writer, to_json
from textcat_spark.runs.model_files import read_recipe
from textcat_spark.settings import ReductionSettings, SelectionSettings, TextSettings, TrainSettings
from textcat_spark.text.block import vectors_of_texts
from textcat_spark.text.recipe import Recipe
from textcat_spark.training.fit import reduce_selection, select_terms
from textcat_spark.training.learner import count_for_learning


class _Columns(Stage, HasOutputCol):
    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        self._setDefault(outputCol="features")


@with_settings(*TextSettings.model_fields, *SelectionSettings.model_fields, *ReductionSettings.model_fields)
@with_settings("weighting", "idf_offset", "multi_label")
class TermSelector(_Columns, Estimator, HasLabelCol):
    """`inputCol` holds text, or arrays of terms. Unless set, it keeps chi's top 5,000 and emits counts."""

    def _fit(self, dataset: DataFrame) -> "TermSelectorModel":
        documents, implied = labelled_text(dataset, self.getInputCol(), self.getLabelCol())
        settings = TrainSettings.parse({"weighting": "tf"} | self.given_settings() | implied)
        with Work() as work:
            text, training = read_training(work, documents, settings, may_add_ngrams=False)
            learner = count_for_learning(training, settings, work)
            vocabulary = reduce_selection(work, learner, select_terms(learner, settings), settings).vocabulary
        model = TermSelectorModel(inputCol=self.getInputCol(), outputCol=self.getOutputCol())
        model._recipe, model._terms = text.recipe, vocabulary.terms
        model._weights = Weights.fit(vocabulary.frequencies, learner.classes.documents, settings)
        return model


class TermSelectorModel(_Columns, Model):
    """Adds `outputCol`: sparse vectors whose places are those of `vocabulary`."""

    _recipe: Recipe
    _terms: pa.StringArray
    _weights: Weights

    @property
    def vocabulary(self) -> list[str]:
        return [term.replace(SPACE, " ") for term in self._terms.to_pylist()]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        recipe, terms, weights = self._recipe, self._terms, self._weights

        def vectors(texts: pa.StringArray) -> pa.Array:
            pieces = vectors_of_texts(texts, recipe, terms)
            return pa.concat_arrays([_as_mllib_vectors(weights(counts)) for counts in pieces])

        column = arrow_function(vectors, VectorUDT())(text_of(dataset, self.getInputCol()))
        size = {"ml_attr": {"num_attrs": len(terms)}}  # VectorAssembler needs it on a stream
        return dataset.withColumn(self.getOutputCol(), column.alias(self.getOutputCol(), metadata=size))

    def save_files(self, writer: Writer) -> None:
        features = {
            "terms": self._terms.to_pylist(),
            "weighting": self._weights.scheme,
            "idf": self._weights.idf.tolist(),
        }
        writer.write("data/features.json", to_json(features))
        writer.write("data/text.json", self._recipe.to_json())

    def load_files(self, reader: Reader) -> None:
        features = reader.read("data/features.json", json.loads)
        self._terms = pa.array(features["terms"], pa.string())
        self._weights = Weights(features["weighting"], np.array(features["idf"]))
        self._recipe = read_recipe(reader, "data")


def _as_mllib_vectors(matrix: sparse.csr_array) -> pa.StructArray:
    """VectorUDT's own layout, in which type 0 is sparse."""
    rows, size = matrix.shape
    bounds = matrix.indptr.astype(np.int32)
    lists = [pa.ListArray.from_arrays(bounds, values) for values in (matrix.indices.astype(np.int32), matrix.data)]
    parts = [pa.array(np.zeros(rows, np.int8)), pa.array(np.full(rows, size, np.int32)), *lists]
    return pa.StructArray.from_arrays(parts, ["type", "size", "indices", "values"])
