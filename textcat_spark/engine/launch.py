"""Start Spark. Our settings only fill gaps: whatever was submitted or configured wins."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

import psutil
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from textcat_spark.errors import UserError
from textcat_spark.settings import SparkSettings

DEFAULTS = {
    "spark.app.name": "textcat-spark",
    # Cached blocks are already compact, and most data flows through Python in large pieces.
    "spark.rdd.compress": "false",
    "spark.buffer.size": str(1 << 20),
    "spark.sql.execution.arrow.maxBytesPerBatch": str(8 << 20),
    # SQL tasks set this anyway. With equal environments, they and RDD tasks share one pool of Python workers.
    "spark.executorEnv.SPARK_SIMPLIFIED_TRACEBACK": "1",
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


def submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def start(settings: SparkSettings, short_job: bool, log: Path | None = None) -> SparkSession:
    """`short_job` trades the JVM's peak speed for a quicker start. With `log`, the JVM writes there."""
    launch = not submitted() and SparkContext._gateway is None
    SparkContext._ensure_initialized(gateway=_launch_jvm(settings, short_job, log) if launch else None)
    conf = SparkConf()
    if not submitted():
        conf.set("spark.ui.showConsoleProgress", "false")  # Spark takes any Python parent for its shell
        if settings.master:
            conf.setMaster(settings.master)
    defaults = dict(DEFAULTS)
    master = conf.get("spark.master") or "local[*]"
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        if not master.startswith("local-cluster"):
            defaults |= LOCAL_DEFAULTS | _daemon()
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


def _daemon() -> dict[str, str]:
    """Ours, if the workers' Python is this one. Only Linux forks safely after those imports."""
    workers = Path(shutil.which(os.environ["PYSPARK_PYTHON"]) or "").parent
    usable = sys.platform == "linux" and workers == Path(sys.executable).parent and Path(__file__).is_file()
    return {"spark.python.daemon.module": "textcat_spark.engine.daemon"} if usable else {}


def _logging_is_configured(conf: SparkConf) -> bool:
    folder = os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", "."), "conf")
    return "log4j" in (conf.get("spark.driver.extraJavaOptions") or "") or any(Path(folder).glob("log4j2.*s"))


def _launch_jvm(settings: SparkSettings, short_job: bool, log: Path | None) -> Any:
    """Its options go through the environment because it ranks below spark-defaults.conf."""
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
    if short_job:
        os.environ["SPARK_SUBMIT_OPTS"] = f"-XX:TieredStopAtLevel=1 {os.environ.get('SPARK_SUBMIT_OPTS', '')}"
    if log is None:
        return launch_gateway()
    with log.open("xb") as file:
        try:
            return launch_gateway(popen_kwargs={"stdout": file, "stderr": file})
        except PySparkRuntimeError:
            said = " ".join(log.read_text(errors="replace").split())[:400]
            raise UserError(
                f"Spark did not start. It needs Java 17 or later; check JAVA_HOME. It said: {said}"
            ) from None


def _heap_megabytes() -> int:
    """The JVM only moves and spills data, so most of the machine is left to the Python workers."""
    wanted = 1024 + 512 * (os.cpu_count() or 1)
    return max(1024, min(wanted, psutil.virtual_memory().total // 3 >> 20))
