"""Spark's Python daemon for local mode, with the libraries imported once before it forks its workers."""

import gc
import importlib
import sys
from pathlib import Path

PRELOADED = ("pyspark.worker", "pandas", "rjieba", "textcat_spark.commands.train", "textcat_spark.commands.predict")

if __name__ == "__main__":
    # Spark puts first a zip of pyspark, which has no bytecode. Where pip installed that same pyspark, use it.
    sys.path[:] = [
        entry
        for entry in sys.path
        if not (entry.endswith("/pyspark/python/lib/pyspark.zip") and str(Path(entry).parents[3]) in sys.path)
        and not entry.endswith(".jar")
    ]
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    importlib.import_module("pyspark.daemon").manager()
