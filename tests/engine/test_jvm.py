import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from textcat_spark.engine import jvm
from textcat_spark.engine.rehearsal import rehearse

PLAIN = shlex.join(jvm.QUICK_START)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache. `at_exit` holds what a process would do as it ends."""
    folder, at_exit = tmp_path / "a cache", []
    folder.mkdir()
    for name in (jvm.SWITCH, "SPARK_SUBMIT_OPTS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path / "conf"))
    monkeypatch.setattr(jvm, "cache_folder", lambda: folder)
    monkeypatch.setattr(jvm, "atexit", SimpleNamespace(register=lambda *call: at_exit.append(call)))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 40))
    return SimpleNamespace(folder=folder, at_exit=at_exit, files=lambda pattern: sorted(folder.glob(pattern)))


@pytest.fixture
def no_java(monkeypatch):
    """Writes a few bytes where a JVM would write its archive."""
    monkeypatch.setattr(jvm, "_run", lambda _, folder, *options: jvm.Path(folder, "archive").write_bytes(b"classes"))


def test_java_accepts_the_archive_and_one_cut_short_is_never_kept(cache, monkeypatch, tmp_path):
    submit, whole = jvm._spark_home() / "bin" / "spark-submit", tmp_path / "whole"
    monkeypatch.setattr(jvm, "REHEARSAL", [submit, "--version"])
    jvm.build_archive()
    (archive,) = cache.files("*.jsa")
    env = os.environ | {"SPARK_SUBMIT_OPTS": f"{jvm.java_options()} -verbose:class"}
    said = subprocess.run([submit, "--version"], env=env, capture_output=True, text=True, check=True).stdout
    assert "org.apache.spark.deploy.SparkSubmit source: shared objects file" in said and not cache.at_exit

    archive.rename(whole)
    monkeypatch.setattr(jvm, "REHEARSAL", ["sh", "-c", f'head -c {whole.stat().st_size // 2} "$0" >archive', whole])
    jvm.build_archive()
    assert not cache.files("*.jsa") and b"spark-submit" in cache.files("*.log")[0].read_bytes()


@pytest.mark.parametrize("damaged", [b"", b"class", b"clAsses"])
def test_a_damaged_archive_is_not_used_and_is_replaced(cache, no_java, damaged):
    jvm.build_archive()
    (archive,) = cache.files("*.jsa")
    archive.write_bytes(damaged)
    assert jvm.java_options() == PLAIN and len(cache.at_exit) == 1
    jvm.build_archive()
    assert f"-XX:SharedArchiveFile={archive}" in shlex.split(jvm.java_options())


def test_each_spark_has_its_own_and_the_least_recently_used_go(cache, no_java, monkeypatch, tmp_path):
    def use(number):
        if not (jars := tmp_path / str(number) / "jars").exists():
            jars.mkdir(parents=True)
            (jars / "spark.jar").touch()
        monkeypatch.setenv("SPARK_HOME", str(jars.parent))
        return jvm.java_options() != PLAIN

    (cache.folder / "classes-draft-of-a-killed-job").mkdir()
    (cache.folder / "other.numba").touch()
    for number in range(5):
        use(0)
        assert not use(number)
        jvm.build_archive()
        for archive in cache.files("*.jsa"):
            os.utime(archive, (0, archive.stat().st_mtime - 10))
    assert [use(number) for number in range(5)] == [True, False, False, True, True]
    assert not cache.files("*draft*") and cache.files("other.numba")
    (tmp_path / "4" / "jars" / "added.jar").touch()
    assert not use(4)


def test_only_one_process_builds(cache, no_java):
    with (cache.folder / "classes.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        jvm.build_archive()
    assert not cache.files("*.jsa")


def test_a_failure_is_not_repeated_that_day(cache, monkeypatch):
    monkeypatch.setattr(jvm, "REHEARSAL", ["sh", "-c", "echo no luck; exit 1"])
    jvm.build_archive()
    (log,) = cache.files("classes-*")
    assert b"no luck\n" in log.read_bytes()
    assert jvm.java_options() == PLAIN and not cache.at_exit
    os.utime(log, (0, 0))
    assert jvm.java_options() == PLAIN and cache.at_exit


@pytest.mark.parametrize("obstacle", ["switch", "own archive", "no folder", "full disk", "settings"])
def test_where_there_can_be_no_archive_none_is_tried(cache, no_java, monkeypatch, tmp_path, obstacle):
    {
        "switch": lambda: monkeypatch.setenv(jvm.SWITCH, "0"),
        "own archive": lambda: monkeypatch.setenv("SPARK_SUBMIT_OPTS", "-XX:ArchiveClassesAtExit=mine"),
        "no folder": lambda: monkeypatch.setattr(jvm, "cache_folder", lambda: None),
        "full disk": lambda: monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 20)),
        "settings": lambda: (tmp_path / "conf" / "spark-defaults.conf").mkdir(parents=True),
    }[obstacle]()
    jvm.build_archive()
    assert jvm.java_options() == PLAIN and not cache.at_exit and not cache.files("classes-*")


def test_nobody_waits_for_the_builder(tmp_path):
    """It is still there after the job's output has closed."""
    os.mkfifo(pipe := tmp_path / "pipe")
    job = f"""
from textcat_spark.engine import jvm
jvm.BUILDER = ["sh", "-c", "echo building >pipe"]
jvm._build_in_background({str(tmp_path)!r})
"""
    subprocess.run([sys.executable, "-c", job], capture_output=True, check=True, timeout=60)
    assert pipe.read_text() == "building\n"


def test_the_rehearsal_runs(spark, tmp_path):
    rehearse(tmp_path)
    assert sorted(row.text for row in spark.read.parquet(str(tmp_path / "rows")).collect()) == ["1", "2"]
