"""The one Spark session: the user's own, or ours, started when it is first needed.

Our settings only fill gaps: whatever was submitted or configured wins.
"""

import os
import shutil
import sys
import tempfile
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path

import psutil
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark import __version__ as spark_version
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from textcat_spark.engine import internals, jvm
from textcat_spark.errors import GateError, UserError
from textcat_spark.settings import SparkSettings

# PySpark says this in every session and for `mapInArrow`, though none of our data passes through pandas there.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)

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
# Spark 3.5 bounds Arrow batches in rows alone. This many of the largest documents stay under Arrow's 2 GiB.
ROWS_PER_BATCH_ON_SPARK_3 = 120
JAVA = {"3.5": 17, "4.0": 21, "4.1": 21}.get(spark_version[:3], 25)  # the newest that this Spark runs on
LOCAL_ATTEMPTS = 3  # at each task; plain local mode would give up at the first passing read error

_START: ContextVar[Callable[[], SparkSession]] = ContextVar("how Spark starts")


@contextmanager
def using_spark(settings: SparkSettings, whole_process: bool = False) -> Iterator[None]:
    """Say how Spark starts if it is needed inside; many faults can be found first. The outermost use decides.

    With `whole_process`, the process ends with this context. The JVM then starts at once, beside the caller's imports,
    and Spark is stopped at the end. It logs to a file, which is kept only after an unforeseen failure.
    """
    log = Path(tempfile.gettempdir(), f"textcat-spark-{uuid.uuid4().hex}.log")
    owner, keep_log = whole_process and not running(), False
    background = ThreadPoolExecutor(1)
    prepare = background.submit(_prepare, settings, log).result if owner else partial(_prepare, settings)
    token = _START.set(_START.get(partial(_start, prepare, background)))
    try:
        yield
    except Exception as error:
        if owner and _follows_interrupt(error):  # a signal to the process group ends the JVM too, so tidying it fails
            raise KeyboardInterrupt from None
        if keep_log := log.exists() and log.stat().st_size > 0 and not isinstance(error, UserError | GateError):
            error.add_note(f"Spark's own log is in {log}")
        raise
    finally:
        _START.reset(token)
        background.shutdown()  # stopping Spark under a task would fill the log with errors
        if owner:
            with suppress(Py4JError, ConnectionError):  # the JVM has ended already
                internals.stop_executors()
        if not keep_log:
            log.unlink(missing_ok=True)


def _follows_interrupt(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, KeyboardInterrupt) or _follows_interrupt(error.__context__))


def running() -> SparkSession | None:
    """A classic session: one of Spark Connect has no JVM and no RDDs."""
    spark = _active()
    return None if _is_connect(spark) else spark


def _active() -> SparkSession | None:
    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None


def _is_connect(spark: SparkSession | None) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def session() -> SparkSession:
    """The running session, or a new one as `using_spark` asks."""
    if spark_version.startswith("3.") and sys.version_info >= (3, 14):  # pickling any function overflows the stack
        raise UserError(f"Spark {spark_version} does not run on Python 3.14 or later. Use Python 3.13.")
    if _is_connect(spark := _active()):
        raise UserError("Only udf works through Spark Connect, on a run on this machine's disk. Use a classic session.")
    if not spark:
        with using_spark(SparkSettings()):
            spark = _START.get()()
    rows_per_batch = "spark.sql.execution.arrow.maxRecordsPerBatch"
    if spark_version.startswith("3.") and spark.conf.get(rows_per_batch, None) is None:
        spark.conf.set(rows_per_batch, ROWS_PER_BATCH_ON_SPARK_3)
    return spark


def configured_copy(settings: Mapping[str, object]) -> SparkSession:
    """A copy of the session with other settings, so that the user's session is left alone."""
    copy = internals.clone(session())
    for key, value in settings.items():
        copy.conf.set(key, str(value))
    return copy


def is_local() -> bool:
    """Whether the executors are on the driver's machine."""
    return str(session().sparkContext.master).startswith("local")


def submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _start(prepare: Callable[[], SparkConf], background: ThreadPoolExecutor) -> SparkSession:
    conf = prepare()
    context = _context(conf)
    if conf.contains("spark.python.daemon.module"):
        # A first task starts the daemon, whose imports take as long as the session does. A fault waits for a real task.
        background.submit(lambda: context.range(1, numSlices=1).count())
    return SparkSession.builder.getOrCreate()


def _prepare(settings: SparkSettings, log: Path | None = None) -> SparkConf:
    """All of starting that asks nothing of a cluster."""
    if submitted():
        internals.connect_to_jvm()
    else:
        _launch_jvm(settings, log)
    if JAVA < 23 <= (java := internals.java_version()):  # its Hadoop needs the security manager's API
        raise UserError(f"Spark {spark_version} does not run on Java {java}. Set JAVA_HOME to Java {JAVA}.")
    conf = SparkConf()
    if not submitted():
        conf.set("spark.ui.showConsoleProgress", "false")  # Spark takes any Python parent for its shell
        if settings.master or conf.get("spark.master") in (None, "local[*]"):
            conf.setMaster(settings.master or f"local[*,{LOCAL_ATTEMPTS}]")
    defaults = dict(DEFAULTS)
    master = conf.get("spark.master") or "local[*]"
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        if not master.startswith("local-cluster"):
            defaults |= LOCAL_DEFAULTS | _daemon()
    else:
        defaults |= _act_as_submitter(conf)
    if _has_metastore(conf):
        defaults["spark.sql.catalogImplementation"] = "hive"
    if submitted() and not _logging_is_configured(conf):
        defaults["spark.log.level"] = "WARN"
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    if master.startswith("local"):
        _context(conf)
    return conf


def _context(conf: SparkConf) -> SparkContext:
    try:
        return SparkContext.getOrCreate(conf)
    except Exception as error:
        if "master URL" not in str(error).replace("Master", "master"):
            raise
        master = conf.get("spark.master")
        raise UserError(f"Spark does not know the master {master!r}. Try local[4] or spark://HOST:7077.") from None


def _daemon() -> dict[str, str]:
    """Ours, if the workers' Python is this one. Only Linux forks safely after those imports."""
    workers = Path(shutil.which(os.environ["PYSPARK_PYTHON"]) or "").parent
    usable = sys.platform == "linux" and workers == Path(sys.executable).parent and Path(__file__).is_file()
    return {"spark.python.daemon.module": "textcat_spark.engine.daemon"} if usable else {}


def _act_as_submitter(conf: SparkConf) -> dict[str, str]:
    """Make the submitter the user of this whole JVM, and return the settings that do so for the executors.

    Spark sets its user in one thread. On Java 25 new threads, such as those that serve Python, do not inherit that,
    and would reach HDFS as the node's own account. With Kerberos, the container's tokens say who is acting.
    """
    users = internals.hadoop_users()
    if users.isSecurityEnabled():
        return {}
    current = users.getCurrentUser()
    name = os.environ.get("SPARK_USER") or current.getShortUserName()
    in_container = conf.get("spark.master") == "yarn" and conf.get("spark.submit.deployMode") == "cluster"
    if in_container and name != current.getShortUserName():
        submitter = users.createRemoteUser(name)
        submitter.addCredentials(current.getCredentials())  # YARN's own token is among them
        users.setLoginUser(submitter)
    return {"spark.executorEnv.HADOOP_USER_NAME": name}


def _has_metastore(conf: SparkConf) -> bool:
    """Without one, Hive would make a Derby database in the working folder."""
    named = any(conf.contains(f"spark.{prefix}hive.metastore.uris") for prefix in ("", "hadoop."))
    needed = ["org/apache/hadoop/hive/conf/HiveConf.class", *([] if named else ["hive-site.xml"])]
    return all(map(internals.on_class_path, needed))


def _logging_is_configured(conf: SparkConf) -> bool:
    folder = os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", "."), "conf")
    return "log4j" in (conf.get("spark.driver.extraJavaOptions") or "") or any(Path(folder).glob("log4j2.*s"))


def _launch_jvm(settings: SparkSettings, log: Path | None) -> None:
    """Its options go through the environment because it ranks below spark-defaults.conf."""
    if not jvm.find_java():
        raise UserError(f"Spark needs Java: install openjdk-{JAVA}-jre-headless, or set JAVA_HOME.")
    if settings.driver_memory:
        os.environ["SPARK_DRIVER_MEMORY"] = settings.driver_memory
    # The JVM only moves and spills data, so most of the machine is left to the Python workers.
    heap = min(1024 + 256 * (os.cpu_count() or 1), psutil.virtual_memory().total // 3 >> 20)
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{max(1024, heap)}m")
    os.environ["SPARK_SUBMIT_OPTS"] = f"{jvm.java_options()} {os.environ.get('SPARK_SUBMIT_OPTS', '')}"
    if not settings.master or settings.master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    try:
        with log.open("ab") if log else nullcontext() as file:
            internals.connect_to_jvm(stdout=file, stderr=file)
    except PySparkRuntimeError as error:
        said = " ".join((log.read_text(errors="replace") if log else str(error)).split())[:400]
        raise UserError(f"Spark did not start. Check that JAVA_HOME is Java {JAVA}. It said: {said}") from None
