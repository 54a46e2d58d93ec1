"""The command line, which `jobs/` also calls."""

from textcat_spark.cli.app import main

__all__ = ["main"]
