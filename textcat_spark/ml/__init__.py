"""Stages for `pyspark.ml` pipelines. They wrap the code that the commands run."""

from textcat_spark.ml.classifier import TextClassifier, TextClassifierModel
from textcat_spark.ml.segmenter import Segmenter
from textcat_spark.ml.selector import TermSelector, TermSelectorModel

__all__ = ["Segmenter", "TermSelector", "TermSelectorModel", "TextClassifier", "TextClassifierModel"]
