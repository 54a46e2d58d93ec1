import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from samples import ROOT, SAMPLE, manifest, table, verdicts

from textcat_spark import UserError, load_model
from textcat_spark.cli import main
from textcat_spark.config import load_settings
from textcat_spark.engine.jvm import QUICK_START
from textcat_spark.settings import CompareSettings, TrainSettings

BIN = Path(sys.executable).parent
NO_JAVA = os.environ | {"JAVA_HOME": "/nonexistent"}


def run(*arguments, env=None):
    return subprocess.run([*map(str, arguments)], capture_output=True, text=True, env=env, check=False)


def test_help_loads_no_heavy_library():
    done = run(sys.executable, "-X", "importtime", "-m", "textcat_spark", "train", "--help")
    assert done.returncode == 0 and "--top-k" in done.stdout
    assert not {"pyspark", "numpy", "pyarrow"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv"),
        ([SAMPLE, "--top-k", "0"], "--top-k cannot be '0'"),
        ([SAMPLE, "--topk", "5"], "no option --topk. Did you mean --top-k"),
        ([SAMPLE, "--regularization=5"], "Did you mean --regularisation"),
        ([SAMPLE, "--min-score", "5"], "--min-score needs --method"),
        ([SAMPLE, "--classifier", "svm"], "Choose from nb, knn, c45, linear"),
        ([SAMPLE, "--stopwords", "missing.txt"], "missing.txt"),
        ([SAMPLE], "Spark did not start"),
    ],
)
def test_a_fault_gets_one_line_before_spark_starts(tmp_path, arguments, message):
    done = run(BIN / "textcat-spark", "train", *arguments, "--output", tmp_path / "run", env=NO_JAVA)
    said = [line for line in done.stderr.splitlines() if " INFO " not in line]
    assert (done.returncode, len(said)) == (2, 1)
    assert message in said[0]
    assert not list(tmp_path.iterdir())


def test_flags_win_over_the_file_and_unknown_keys_are_refused(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text('top-k = 7\nmin_df = 3\ntop_n = 2\n[compare]\ntop_k = [1, 2]\n[train]\nmethod = "IG"\n')
    settings = load_settings(TrainSettings, path, {"min_df": "5"})
    assert (settings.top_k, settings.min_df, settings.method) == (7, 5, "ig")
    assert load_settings(CompareSettings, path, {}).top_k == [1, 2]
    for text in ("smothing = 1", "[train]\nsmothing = 1", "[predict]\nsmothing = 1"):
        path.write_text(text)
        with pytest.raises(UserError, match=r"Unknown setting 'smothing' .*in .*job\.toml"):
            load_settings(TrainSettings, path, {})
    for text, advice in (("min_f1 = 0.5", "'min_macro_f1'"), ("output = 'run'", "arguments of the command")):
        path.write_text(text)
        with pytest.raises(UserError, match=advice):
            load_settings(TrainSettings, path, {})


def test_the_summary_can_be_pasted_and_a_gate_exits_with_3(spark, tmp_path, capsys):
    assert main(["train", str(SAMPLE), "--output", str(tmp_path / "run"), "--min-macro-f1", "0.999"]) == 3
    out, err = capsys.readouterr()
    assert "360 read, 360 used, 0 rejected" in out and "游客" in out
    assert tomllib.loads(out[out.index("# Chosen") : out.index("Wrote")]) == manifest(tmp_path / "run")["chosen"]
    assert "below --min-macro-f1 0.999" in err and "\x1b" not in out + err


def test_a_string_is_labelled_without_java(trained):
    done = run(BIN / "textcat-spark", "predict", trained, "--text", "bee1 bee2", "--text", "", "--explain", env=NO_JAVA)
    first, second = map(json.loads, done.stdout.splitlines())
    assert (first["prediction"], set(first["explanation"]), second["prediction"]) == ("bee", {"bee1", "bee2"}, "ant")


def test_spark_submit_with_separate_executors(tmp_path):
    """Also: a new process reproduces the run's predictions, and the submitted master wins."""
    import pyspark

    home = Path(pyspark.__file__).parent
    scala = next(home.glob("jars/scala-library-*")).name.split("-")[2].rpartition(".")[0]
    env = os.environ | {"SPARK_HOME": str(home), "SPARK_SCALA_VERSION": scala, "PYSPARK_PYTHON": sys.executable}
    (tmp_path / "words.txt").write_text("比赛结束后\n", "utf-8")
    submit = [home / "bin" / "spark-submit", "--master", "local-cluster[2,1,1024]"]
    submit += ["--conf", f"spark.executor.extraJavaOptions={' '.join(QUICK_START)}", ROOT / "jobs" / "train.py"]
    options = ["--master", "nonsense", "--min-df", "1", "--user-dict", tmp_path / "words.txt"]
    done = run(*submit, SAMPLE, "--output", tmp_path / "run", *options, env=env | {"SPARK_LOCAL_IP": "127.0.0.1"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert len((done.stdout + done.stderr).splitlines()) < 70
    texts = [line.split("\t")[1] for line in SAMPLE.read_text("utf-8").splitlines()[1:]]
    ours = {(row["prediction"], round(row["probability"], 6)) for row in load_model(tmp_path / "run").predict(texts)}
    assert set(verdicts(tmp_path / "run").values()) <= ours
    assert len(table(tmp_path / "run", "predictions")) == manifest(tmp_path / "run")["documents"]["test"] > 50


STALLED = """
import os, sys, time
import textcat_spark
from textcat_spark.cli import main
from textcat_spark.engine.session import session

def train(*arguments, **options):
    spark = session()
    try:
        print("working", os.getpid(), flush=True)
        for _ in range(1200):  # a signal that comes just before a sleep is handled only after it
            time.sleep(0.1)
    finally:
        time.sleep(1)
        spark.sparkContext.cancelAllJobs()

textcat_spark.train = train
sys.exit(main(["train", "input", "--output", "output"]))
"""


@pytest.mark.parametrize("submitted", [False, True])
def test_sigterm_ends_a_job_whose_jvm_it_ends_too(tmp_path, submitted):
    (script := tmp_path / "job.py").write_text(STALLED)
    command = [BIN / "spark-submit" if submitted else sys.executable, script]
    env, pipe = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}, subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=env, start_new_session=True) as job:
        python = psutil.Process(int(next(line for line in job.stdout if line.startswith("working")).split()[1]))
        (os.kill if submitted else os.killpg)(job.pid, signal.SIGTERM)
        said = job.communicate(timeout=60)[1]
    if submitted:
        deadline = time.monotonic() + 30
        with suppress(psutil.NoSuchProcess):
            while python.status() != psutil.STATUS_ZOMBIE:  # a container may have nothing that reaps orphans
                assert time.monotonic() < deadline
                time.sleep(0.1)
    else:
        assert job.returncode == 1 and said.endswith("textcat-spark: interrupted.\n")
