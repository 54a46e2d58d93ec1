"""report.html: one self-contained page."""

from textcat_spark.report.page import Report

__all__ = ["Report"]
