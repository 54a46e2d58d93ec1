"""Spark's Python daemon for local mode, with the libraries imported once before it forks its workers."""

import gc
import importlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

PRELOADED = ("pyspark.worker", "pandas", "rjieba", "textcat_spark.commands.train", "textcat_spark.commands.predict")


def _quietly(worker: Callable[..., int], *arguments: object) -> int:
    """A stopping JVM hangs up on idle workers, which would end a good job's log with their tracebacks."""
    try:
        return worker(*arguments)
    except BrokenPipeError:
        return 1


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
    daemon = importlib.import_module("pyspark.daemon")
    vars(daemon)["worker"] = partial(_quietly, daemon.worker)
    daemon.manager()
