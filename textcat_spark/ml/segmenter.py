"""Text to arrays of terms."""

from typing import Any

import pyarrow as pa
from pyspark.ml import Transformer
from pyspark.ml.param.shared import HasOutputCol
from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType, StringType

from textcat_spark.engine.functions import arrow_function
from textcat_spark.ml.columns import text_of
from textcat_spark.ml.stage import Stage, with_settings
from textcat_spark.runs.files import Reader, Writer
from textcat_spark.runs.model_files import read_recipe
from textcat_spark.settings import TextSettings
from textcat_spark.storage.decoding import read_text
from textcat_spark.text.analyzer import analyze
from textcat_spark.text.recipe import Recipe


@with_settings(*TextSettings.model_fields)
class Segmenter(Stage, Transformer, HasOutputCol):
    """Adds `outputCol`: the text's terms in order, then any n-grams. Its word lists are saved with it."""

    _read: tuple[dict[str, Any], Recipe] | None = None

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        self._setDefault(outputCol="terms")

    def _recipe(self) -> Recipe:
        settings = self.given_settings()
        if self._read is None or self._read[0] != settings:
            self._read = settings, Recipe.from_settings(TextSettings.parse(settings), read_text)
        return self._read[1]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        recipe = self._recipe()
        segment = arrow_function(lambda texts: _terms(texts, recipe), ArrayType(StringType()))
        return dataset.withColumn(self.getOutputCol(), segment(text_of(dataset, self.getInputCol())))

    def save_files(self, writer: Writer) -> None:
        writer.write("data/text.json", self._recipe().to_json())

    def load_files(self, reader: Reader) -> None:
        self._read = self.given_settings(), read_recipe(reader, "data")


def _terms(texts: pa.StringArray, recipe: Recipe) -> pa.ListArray:
    return analyze(texts.cast(pa.string()).fill_null(""), recipe).in_order()
