"""The whole of `train` and `predict` as one stage."""

import os
from typing import Any, Self

from pyspark import ml
from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasLabelCol, HasPredictionCol, HasProbabilityCol
from pyspark.sql import DataFrame

from textcat_spark.commands.udf import labelling_function
from textcat_spark.core.work import Work
from textcat_spark.ml.columns import column_type, labelled_text, text_of
from textcat_spark.ml.stage import Stage, read_training, with_settings
from textcat_spark.pipeline.manifest import chosen_settings
from textcat_spark.runs.files import Reader, Writer
from textcat_spark.runs.model_files import Trained, read_model, reader_of_model, write_model
from textcat_spark.runs.trained import STAGE_FOLDER, open_trained
from textcat_spark.settings import (
    FitSettings,
    ReductionSettings,
    SelectionSettings,
    TextSettings,
    TrainSettings,
    VerdictSettings,
)
from textcat_spark.training.fit import choose_model, fit_model


class _Columns(Stage, HasPredictionCol, HasProbabilityCol):
    acceptedCol: Param[str] = Param(Params._dummy(), "acceptedCol", "Whether a prediction passes its threshold.")

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        # MLlib's evaluators expect a vector under "probability".
        self._setDefault(probabilityCol="confidence", acceptedCol="accepted")


@with_settings(*TextSettings.model_fields, *SelectionSettings.model_fields, *ReductionSettings.model_fields)
@with_settings(
    *FitSettings.model_fields, "classifier", "seed", "max_rejected", "max_loss", "min_precision", "multi_label"
)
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
            acceptedCol=self.getOrDefault(self.acceptedCol),
            labelType=column_type(dataset, self.getLabelCol()).simpleString(),
            chosen=chosen_settings(choice, text),
        )
        model._trained = Trained(fitted, text.recipe)
        return model


class TextClassifierModel(_Columns, ml.Model):
    """Adds `predictionCol`, in the type of the training labels, `probabilityCol`, and with thresholds `acceptedCol`.

    With several labels, the first two are arrays.
    """

    labelType: Param[str] = Param(Params._dummy(), "labelType", "The SQL type of the training labels.")
    chosen: Param[dict[str, Any]] = Param(Params._dummy(), "chosen", "The settings that were chosen automatically.")
    _trained: Trained

    @classmethod
    def from_run(cls, run: str | os.PathLike[str], **params: Any) -> Self:
        """The model of a run that `train` wrote, as `load_model` finds it. Its labels are strings."""
        stage = cls(**{"labelType": "string"} | params)
        with Work() as work:
            stage._trained = open_trained(work, run, in_memory=True)
        return stage

    def _transform(self, dataset: DataFrame) -> DataFrame:
        held, verdict = f"{self.uid}_verdict", labelling_function(self._trained, VerdictSettings())
        labelled = dataset.withColumn(held, verdict(text_of(dataset, self.getInputCol())))
        kind, (label, probability) = self.getOrDefault(self.labelType), ("prediction", "probability")
        if self._trained.model.classes.multi_label:
            kind, label, probability = (
                kind if kind.startswith("array") else "array<string>",
                "predictions",
                "probabilities",
            )
        columns = {
            self.getPredictionCol(): labelled[held][label].cast(kind),
            self.getProbabilityCol(): labelled[held][probability],
        }
        if self._trained.model.thresholds:
            columns[self.getOrDefault(self.acceptedCol)] = labelled[held]["accepted"]
        return labelled.withColumns(columns).drop(held)

    def save_files(self, writer: Writer) -> None:
        write_model(writer, STAGE_FOLDER, self._trained)

    def load_files(self, reader: Reader) -> None:
        self._trained = read_model(reader_of_model(reader.folder / STAGE_FOLDER), "", in_memory=True)
