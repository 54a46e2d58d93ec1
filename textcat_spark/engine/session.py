"""Start Spark. Our settings only fill gaps: whatever was submitted or configured wins."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from pyspark import SparkConf, SparkContext
from pyspark import __version__ as spark_version
from pyspark.sql import SparkSession

from textcat_spark.errors import UserError
from textcat_spark.settings import SparkSettings

DEFAULTS = {
    "spark.app.name": "textcat-spark",
    "spark.ui.showConsoleProgress": "false",
    # Cached blocks are already compact, and most data flows through Python in large pieces.
    "spark.rdd.compress": "false",
    "spark.buffer.size": str(1 << 20),
    "spark.sql.execution.arrow.maxBytesPerBatch": str(8 << 20),
    # Spark's 4,096 rows of long documents would not fit a small heap.
    "spark.sql.parquet.columnarReaderBatchSize": "512",
    "spark.sql.orc.columnarReaderBatchSize": "512",
}
LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.shuffle.compress": "false",
    "spark.python.unix.domain.socket.enabled": str(os.name == "posix").lower(),
    # Socket paths are limited to about 100 bytes, which a scheduler's TMPDIR can exceed.
    "spark.python.unix.domain.socket.dir": "/tmp",
    # Keep freed memory in the workers: faulting it in again for each batch costs as much as the arithmetic.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(1 << 28),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(1 << 28),
}
# Spark 3.5 bounds Arrow batches in rows alone. This many of the largest documents stay under Arrow's 2 GiB.
ROWS_PER_BATCH_ON_SPARK_3 = 128

_one_job = False
_requested = SparkSettings()


def submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def running() -> SparkSession | None:
    return SparkSession.getActiveSession() or SparkSession._instantiatedSession


def prepare(settings: SparkSettings) -> None:
    """Say how Spark should start, without starting it: many faults can be found first."""
    global _requested
    _requested = settings


@contextmanager
def one_job() -> Iterator[None]:
    """For a process that ends with its job. A session that starts inside is stopped."""
    global _one_job
    _one_job, earlier = True, running()
    try:
        yield
    finally:
        _one_job = False
        if not earlier and (spark := running()):
            spark.stop()


def session(settings: SparkSettings | None = None, short_job: bool = False) -> SparkSession:
    """The running session, or a new one. `short_job` trades the JVM's peak speed for a quicker start."""
    spark = running() or _start(settings or _requested, short_job or _one_job)
    rows_per_batch = "spark.sql.execution.arrow.maxRecordsPerBatch"
    if spark_version.startswith("3.") and spark.conf.get(rows_per_batch, None) is None:
        spark.conf.set(rows_per_batch, ROWS_PER_BATCH_ON_SPARK_3)
    return spark


def _start(settings: SparkSettings, short_job: bool) -> SparkSession:
    if not submitted():
        _prepare_jvm(settings, short_job)
    SparkContext._ensure_initialized()
    conf = SparkConf()
    if settings.master and not submitted():
        conf.setMaster(settings.master)
    defaults = dict(DEFAULTS)
    master = conf.get("spark.master") or "local[*]"
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        if not master.startswith("local-cluster"):
            defaults |= LOCAL_DEFAULTS
    if submitted() and not _logging_is_configured(conf):
        defaults["spark.log.level"] = "WARN"
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    try:
        return SparkSession.builder.config(conf=conf).getOrCreate()
    except Exception as error:
        if "master URL" not in str(error).replace("Master", "master"):
            raise
        raise UserError(f"Spark does not know the master {master!r}. Try local[4] or spark://HOST:7077.") from None


def _logging_is_configured(conf: SparkConf) -> bool:
    folder = os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", "."), "conf")
    return "log4j" in (conf.get("spark.driver.extraJavaOptions") or "") or any(Path(folder).glob("log4j2.*s"))


def _prepare_jvm(settings: SparkSettings, short_job: bool) -> None:
    """These go through the environment because it ranks below spark-defaults.conf."""
    beside_python = Path(sys.prefix, "java", "lib", "jvm")  # where scripts/setup.sh puts one
    if beside_python.is_dir():
        os.environ["JAVA_HOME"] = str(beside_python)
    if "JAVA_HOME" not in os.environ and not shutil.which("java"):
        raise UserError("Spark needs Java 17 or later: install openjdk-17-jre-headless, or set JAVA_HOME.")
    if settings.driver_memory:
        os.environ["SPARK_DRIVER_MEMORY"] = settings.driver_memory
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{_heap_megabytes()}m")
    if not settings.master or settings.master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    options = [f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"]
    if short_job:
        options.append("-XX:TieredStopAtLevel=1")
    os.environ["SPARK_SUBMIT_OPTS"] = f"{shlex.join(options)} {os.environ.get('SPARK_SUBMIT_OPTS', '')}"


def _heap_megabytes() -> int:
    """The JVM only moves and spills data, so most of the machine is left to the Python workers."""
    wanted = 1024 + 512 * (os.cpu_count() or 1)
    return max(1024, min(wanted, psutil.virtual_memory().total // 3 >> 20))
