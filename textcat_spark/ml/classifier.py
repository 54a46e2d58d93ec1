"""The whole of `train` and `predict` as one stage."""

from typing import Any

import pyarrow as pa
from pyspark import ml
from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasLabelCol, HasPredictionCol, HasProbabilityCol
from pyspark.sql import DataFrame

from textcat_spark.core.work import Work
from textcat_spark.engine.internals import from_arrow_schema
from textcat_spark.ml.columns import arrow_function, column_type, labelled_text, text_of
from textcat_spark.ml.stage import Stage, read_training, with_settings
from textcat_spark.model.model import Model
from textcat_spark.model.predictions import Verdicts, label_texts
from textcat_spark.pipeline.manifest import chosen_settings
from textcat_spark.runs.files import Reader, Writer
from textcat_spark.runs.model_files import read_model, read_recipe, write_model
from textcat_spark.settings import FitSettings, ReductionSettings, SelectionSettings, TextSettings, TrainSettings
from textcat_spark.text.recipe import Recipe
from textcat_spark.training.fit import choose_model, fit_model


class _Columns(Stage, HasPredictionCol, HasProbabilityCol):
    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        self._setDefault(probabilityCol="confidence")  # MLlib's evaluators expect a vector under "probability"


@with_settings(*TextSettings.model_fields, *SelectionSettings.model_fields, *ReductionSettings.model_fields)
@with_settings(*FitSettings.model_fields, "classifier", "seed", "max_rejected")
class TextClassifier(_Columns, ml.Estimator, HasLabelCol):
    """`inputCol` holds text, or arrays of terms. What is left unset is chosen as `train` chooses it."""

    def _fit(self, dataset: DataFrame) -> "TextClassifierModel":
        documents, implied = labelled_text(dataset, self.getInputCol(), self.getLabelCol())
        settings = TrainSettings.parse(self.given_settings() | implied)
        with Work() as work:
            text, training = read_training(work, documents, settings, may_add_ngrams=True)
            choice = choose_model(work, training, settings)
            fitted = fit_model(choice).in_memory()
        model = TextClassifierModel(
            inputCol=self.getInputCol(),
            predictionCol=self.getPredictionCol(),
            probabilityCol=self.getProbabilityCol(),
            labelType=column_type(dataset, self.getLabelCol()).simpleString(),
            chosen=chosen_settings(choice, text),
        )
        model._recipe, model._model = text.recipe, fitted
        return model


class TextClassifierModel(_Columns, ml.Model):
    """Adds `predictionCol`, in the type of the training labels, and its probability as `probabilityCol`."""

    labelType: Param[str] = Param(Params._dummy(), "labelType", "The SQL type of the training labels.")
    chosen: Param[dict[str, Any]] = Param(Params._dummy(), "chosen", "The settings that were chosen automatically.")
    _recipe: Recipe
    _model: Model

    def _transform(self, dataset: DataFrame) -> DataFrame:
        recipe, model, verdicts = self._recipe, self._model, Verdicts()

        def label(texts: pa.StringArray) -> pa.Array:
            return label_texts(texts, recipe, model, verdicts).to_struct_array().combine_chunks()

        held = f"{self.uid}_verdict"
        verdict = arrow_function(label, from_arrow_schema(verdicts.schema))(text_of(dataset, self.getInputCol()))
        labelled = dataset.withColumn(held, verdict)
        columns = {
            self.getPredictionCol(): labelled[held]["prediction"].cast(self.getOrDefault(self.labelType)),
            self.getProbabilityCol(): labelled[held]["probability"],
        }
        return labelled.withColumns(columns).drop(held)

    def save_files(self, writer: Writer) -> None:
        write_model(writer, "data", self._model, self._recipe)

    def load_files(self, reader: Reader) -> None:
        self._recipe, self._model = (
            read_recipe(reader, "data"),
            read_model(reader, "data").in_memory(),
        )
