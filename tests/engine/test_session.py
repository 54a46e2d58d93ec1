import json
import os
import subprocess
import sys

import pytest
from pyspark import SparkConf
from samples import ROOT

from textcat_spark import UserError
from textcat_spark.engine import internals, jvm
from textcat_spark.engine.session import _act_as_submitter, _has_metastore, _prepare, session, using_spark
from textcat_spark.settings import SparkSettings

WHOLE_PROCESS = """
import json, psutil, sys, time
from textcat_spark.engine import internals
from textcat_spark.engine.session import _has_metastore, session, using_spark
from textcat_spark.settings import SparkSettings

try:
    with using_spark(SparkSettings(master="local[3]"), whole_process=True), using_spark(SparkSettings(master="local")):
        while not psutil.Process().children():  # the JVM starts before anything asks for it
            time.sleep(0.01)
        spark = session()
        context = spark.sparkContext
        seen = {"master": context.master}
        seen["preloaded"] = context.range(1, numSlices=1).map(lambda _: "pandas" in sys.modules).collect()
        spark.range(1).mapInArrow(lambda batches: batches, "id long")  # PySpark would warn against pandas 3
        internals.jvm(spark).System.err.println("said by the JVM")
        raise KeyError
except KeyError as error:
    print(json.dumps(seen | {"stopped": context._jsc.sc().isStopped(), "notes": error.__notes__}))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only there do workers come preloaded")
def test_a_whole_process_starts_spark_at_once_stops_it_and_keeps_the_log_of_a_crash(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", WHOLE_PROCESS]
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=True, timeout=300)
    (log,) = tmp_path.glob("textcat-spark-*.log")
    assert json.loads(done.stdout) == {
        "master": "local[3]",
        "preloaded": [True],
        "stopped": True,
        "notes": [f"Spark's own log is in {log}"],
    }
    assert done.stderr == "" and "said by the JVM" in log.read_text() and "Traceback" not in log.read_text()


def test_a_running_session_is_used_as_it_is_and_left_running(spark):
    with using_spark(SparkSettings(master="local[7]"), whole_process=True):
        assert session().sparkContext is spark.sparkContext
    assert spark.range(3).count() == 3


def test_a_fault_in_a_submitted_job_is_not_buried_in_sparks_errors(tmp_path):
    submit = [jvm._spark_home() / "bin" / "spark-submit", "--driver-java-options", jvm.java_options()]
    env = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    command = [*submit, ROOT / "jobs" / "count.py", tmp_path / "missing.csv", "--output", tmp_path / "run"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env, check=False)
    assert done.returncode == 2 and "missing.csv" in done.stdout
    assert "ERROR" not in done.stdout and "Traceback" not in done.stdout


def test_hive_is_the_catalog_only_where_a_metastore_is_named(spark):
    assert not _has_metastore(SparkConf())
    assert _has_metastore(SparkConf().set("spark.hadoop.hive.metastore.uris", "thrift://127.0.0.1:9083"))


def test_a_java_that_is_too_new_for_spark_gets_one_message(spark, monkeypatch):
    assert internals.java_version() >= 17
    monkeypatch.setattr("textcat_spark.engine.session.JAVA", 21)
    monkeypatch.setattr("textcat_spark.engine.session._launch_jvm", lambda *_: None)
    monkeypatch.setattr(internals, "java_version", lambda: 25)
    with pytest.raises(UserError, match=r"does not run on Java 25\. Set JAVA_HOME to Java 21"):
        _prepare(SparkSettings())


@pytest.mark.skipif(sys.version_info < (3, 14), reason="this Python suits every Spark")
def test_a_python_that_is_too_new_for_spark_gets_one_message(monkeypatch):
    monkeypatch.setattr("textcat_spark.engine.session.spark_version", "3.5.10")
    with pytest.raises(UserError, match=r"Use Python 3\.13"):
        session()


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_on_yarn_every_thread_acts_as_the_submitter(spark, monkeypatch, request, mode):
    users = internals.hadoop_users()
    before = users.getLoginUser()
    request.addfinalizer(lambda: users.setLoginUser(before))
    monkeypatch.setenv("SPARK_USER", "submitter")
    conf = SparkConf().setMaster("yarn").set("spark.submit.deployMode", mode)
    assert _act_as_submitter(conf) == {"spark.executorEnv.HADOOP_USER_NAME": "submitter"}
    assert users.getCurrentUser().getUserName() == ("submitter" if mode == "cluster" else before.getUserName())
