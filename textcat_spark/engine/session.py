"""The one Spark session: the user's own, or ours, started when it is first needed."""

import importlib
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from pyspark import SparkContext
from pyspark import __version__ as spark_version
from pyspark.sql import SparkSession

from textcat_spark.engine.launch import start
from textcat_spark.errors import GateError, UserError
from textcat_spark.settings import SparkSettings

# Spark 3.5 bounds Arrow batches in rows alone. This many of the largest documents stay under Arrow's 2 GiB.
ROWS_PER_BATCH_ON_SPARK_3 = 120

_NEEDED_LATER = ("pandas", "pyspark.ml.classification", "pyspark.ml.functions", "scipy.optimize", "jinja2", "pygal")

_job_log: Path | None = None
_requested = SparkSettings(), False


def running() -> SparkSession | None:
    return SparkSession.getActiveSession() or SparkSession._instantiatedSession


def prepare(settings: SparkSettings, short_job: bool = False) -> None:
    """Say how Spark should start, without starting it: many faults can be found first."""
    global _requested
    _requested = settings, short_job


@contextmanager
def one_job() -> Iterator[None]:
    """For a process that ends with its job. A session that starts inside is stopped.

    Its JVM writes to a file instead of the terminal, and the file is kept only after an unforeseen failure.
    """
    global _job_log
    earlier = running()
    _job_log = log = Path(tempfile.gettempdir(), f"textcat-spark-{uuid.uuid4().hex}.log")
    keep_log = False
    try:
        yield
    except Exception as error:
        if keep_log := log.exists() and not isinstance(error, UserError | GateError):
            error.add_note(f"Spark's own log is in {log}")
        raise
    finally:
        _job_log = None
        if not earlier and (spark := running()):
            spark._jsc.stop()  # `spark.stop` also waits up to a second for a thread that ends with the process
        if not keep_log:
            log.unlink(missing_ok=True)


def session() -> SparkSession:
    """The running session, or a new one as `prepare` asked."""
    spark = running() or (_start_job() if _job_log else start(*_requested))
    rows_per_batch = "spark.sql.execution.arrow.maxRecordsPerBatch"
    if spark_version.startswith("3.") and spark.conf.get(rows_per_batch, None) is None:
        spark.conf.set(rows_per_batch, ROWS_PER_BATCH_ON_SPARK_3)
    return spark


def is_local() -> bool:
    """Whether the executors are on the driver's machine."""
    return str(session().sparkContext.master).startswith("local")


def _start_job() -> SparkSession:
    """Starting is mostly waiting for one thread of the JVM, so Python gets ready meanwhile."""
    with ThreadPoolExecutor(1) as background:
        background.map(importlib.import_module, _NEEDED_LATER)
        spark = start(*_requested, _job_log)
    if is_local():
        threading.Thread(target=_wake_workers, args=[spark.sparkContext], daemon=True).start()
    return spark


def _wake_workers(context: SparkContext) -> None:
    with suppress(Exception):  # the job may already have ended; a real fault will meet its own first task
        context.range(1, numSlices=1).count()


def configured_copy(settings: Mapping[str, object]) -> SparkSession:
    """A copy of the session with other settings, so that the user's session is left alone."""
    spark = session()
    copy = SparkSession.__new__(SparkSession)  # the constructor would make the copy the active session
    copy.__dict__.update(spark.__dict__, _jsparkSession=spark._jsparkSession.cloneSession())
    for key, value in settings.items():
        copy._jsparkSession.conf().set(key, str(value))
    return copy
