"""The parent of local mode's Python workers, which imports the libraries once before it forks them."""

import gc
import importlib
import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    # Spark puts first a zip of pyspark, which has no bytecode. Where pip installed that same pyspark, use it.
    sys.path[:] = [
        entry
        for entry in sys.path
        if not (entry.endswith("/pyspark/python/lib/pyspark.zip") and str(Path(entry).parents[3]) in sys.path)
        and not entry.endswith(".jar")
    ]
    gc.disable()  # imports make many objects and little garbage
    for name in ("pandas", "textcat_spark.commands.train", "textcat_spark.commands.predict"):
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    # A stopping JVM hangs up on idle workers, which would end a good job's log with their tracebacks.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    from textcat_spark.engine.internals import serve_workers

    serve_workers()
