"""Quinlan's C4.5 for numeric attributes, with the defaults of Weka's J48."""

from textcat_spark.classifiers.c45.model import C45

__all__ = ["C45"]
