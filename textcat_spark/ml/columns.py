"""A stage's input column as text, and Arrow functions as Spark columns."""

from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, StringType

from textcat_spark.errors import UserError

# An array of terms is read as segmented text, in which this stands for a space inside a term.
SPACE = "␣"
AS_SEGMENTED: dict[str, Any] = {
    "segmenter": "whitespace",
    "user_dict": None,
    "stopwords": "none",
    "remove": [],
    "stem": False,
    "ngrams": False,
}


def column_type(frame: DataFrame, name: str) -> DataType:
    if name not in frame.columns:
        raise UserError(f"There is no column {name!r}. The columns are {', '.join(frame.columns)}.")
    return frame.schema[name].dataType


def holds_terms(frame: DataFrame, name: str) -> bool:
    kind = column_type(frame, name)
    if (kind.elementType if isinstance(kind, ArrayType) else kind) != StringType():
        raise UserError(f"The column {name!r} is {kind.simpleString()}. It must hold text, or arrays of terms.")
    return isinstance(kind, ArrayType)


def text_of(frame: DataFrame, name: str) -> Column:
    if not holds_terms(frame, name):
        return frame[name]
    return F.replace(F.array_join(frame[name], "\t"), F.lit(" "), F.lit(SPACE))


def labelled_text(frame: DataFrame, text: str, label: str) -> tuple[DataFrame, dict[str, Any]]:
    """A training input, and the settings that go with it. As in MLlib, fitting holds nothing out."""
    column_type(frame, label)
    documents = frame.select(text_of(frame, text).alias("text"), frame[label].alias("label"))
    settings = {"test_fraction": 0, "report_text": False}
    # Segmenting may have left a document with no term, which is no fault of the input.
    return documents, settings | (AS_SEGMENTED | {"max_rejected": 1} if holds_terms(frame, text) else {})
