"""What the drills share: jobs that can be watched and killed, a cluster of their own, and comparison of runs."""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-m", "textcat_spark"]
# Common in Chinese news, and cut into pieces by a segmenter that lacks the dictionary.
USER_WORDS = ["记者了解到", "值得注意的是", "业内人士认为", "电缆隧道"]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=os.path.abspath, help="Labelled Chinese documents, as `train` takes them.")
    return parser


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="textcat-drill-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


class Job:
    """A command in a process group of its own, which ends with the `with` block."""

    def __init__(self, command: list, log: Path, environment: dict[str, str] | None = None) -> None:
        self._log = log
        with log.open("wb") as file:
            self._process = subprocess.Popen(
                command, stdout=file, stderr=file, env=os.environ | (environment or {}), start_new_session=True
            )

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.poll() is None:
            self.kill()

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def reaches(self, condition: Callable[[], object], pause: float = 0.02) -> bool:
        """Wait for the condition. False if the job succeeds first."""
        while not condition():
            if self._process.poll() is not None:
                self.finish()
                return False
            time.sleep(pause)
        return True

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def finish(self) -> None:
        assert self._process.wait() == 0, f"The job failed:\n{self.log[-6000:]}"


@dataclass(frozen=True)
class Cluster:
    url: str
    folder: Path
    archive: str

    def submit(self, arguments: list, log: Path) -> Job:
        tools = Path(sys.executable).parent
        command = [
            *(tools / "spark-submit", "--master", self.url, "--properties-file", ROOT / "conf/spark-cluster.conf"),
            *("--archives", f"{self.archive}#env", "--total-executor-cores", "2", "--conf", "spark.ui.enabled=false"),
            *("--conf", "spark.pyspark.python=./env/bin/python"),
            *("--conf", f"spark.pyspark.driver.python={sys.executable}"),
            *(ROOT / "jobs/train.py", *arguments),
        ]
        environment = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_DRIVER_PYTHON": sys.executable}
        if (java := Path(sys.prefix, "java/lib/jvm")).is_dir():
            environment["JAVA_HOME"] = str(java)
        return Job(command, log, environment)

    def executors(self) -> list[psutil.Process]:
        """Only children of this cluster's workers, so that no one else's executor is ever killed."""
        found = []
        for file in self.folder.glob("worker-*.pid"):
            for child in psutil.Process(int(file.read_text())).children():
                with suppress(psutil.Error):
                    if any(part.endswith("CoarseGrainedExecutorBackend") for part in child.cmdline()):
                        found.append(child)
        return found


@contextmanager
def standalone(work: Path, archive: str | None) -> Iterator[Cluster]:
    folder, script = work / "cluster", ROOT / "scripts/cluster.sh"
    if archive is None:
        archive = str(work / "env.tar.gz")
        subprocess.run([ROOT / "scripts/pack.sh", archive], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        environment = os.environ | {"CLUSTER_DIR": str(folder), "CLUSTER_PORT": str(free.getsockname()[1])}
    try:
        url = subprocess.check_output([script, "start"], env=environment, text=True).strip()
        for package in ("textcat_spark", "numpy", "pyarrow"):
            probe = subprocess.run([folder / "python/bin/python", "-Ic", f"import {package}"], capture_output=True)
            assert probe.returncode, f"The workers' own Python has {package}."
        yield Cluster(url, folder, archive)
    finally:
        subprocess.run([script, "stop"], env=environment, check=True)


def train_locally(corpus: str, work: Path) -> list:
    """Train into work/local with a user dictionary. Returns the arguments, all but --output."""
    (work / "words.txt").write_text("\n".join(USER_WORDS), "utf-8")
    arguments = [corpus, "--user-dict", work / "words.txt"]
    with Job([*COMMAND, "train", *arguments, "--output", work / "local"], work / "local.log") as job:
        job.finish()
    terms = pd.read_parquet(work / "local/counts", columns=["term"])["term"]
    assert terms.isin(USER_WORDS).any(), "No word of the dictionary was counted, so this corpus cannot test it."
    return arguments


def assert_same_run(expected: Path, actual: Path) -> None:
    keys = {
        "classes": ["label"],
        "counts": ["term", "label"],
        "vocabulary": ["rank"],
        "predictions": ["source", "id"],
        "rejected": ["source", "id"],
    }
    for name, key in keys.items():
        first, second = (
            pd.read_parquet(run / name).drop(columns="run_id", errors="ignore").sort_values(key, ignore_index=True)
            for run in (expected, actual)
        )
        # Sums of floats depend on their order in the last digits. Everything else must be identical.
        floats = list(first.select_dtypes("float"))
        pd.testing.assert_frame_equal(
            first.drop(columns=floats), second.drop(columns=floats), check_exact=True, obj=name
        )
        pd.testing.assert_frame_equal(first[floats], second[floats], rtol=1e-9, atol=1e-12, obj=name)
        print(f"{name}: the same {len(first):,} rows")
    first, second = (json.loads((run / "manifest.json").read_bytes())["documents"] for run in (expected, actual))
    assert first == second, f"The document totals differ: {first} and {second}."
    print(f"documents: the same totals, {first}")


def compare_with_local(description: str | None, *drills: Callable[[Job, Cluster], None]) -> None:
    """Train locally, then on a cluster once for each drill, which sees its job to the end."""
    parser = argument_parser(description)
    parser.add_argument("--archive", type=os.path.abspath, help="From scripts/pack.sh; by default packed afresh.")
    options = parser.parse_args()
    with scratch() as work:
        arguments = train_locally(options.corpus, work)
        with standalone(work, options.archive) as cluster:
            for drill in drills:
                output = work / drill.__name__
                with cluster.submit([*arguments, "--output", output], output.with_suffix(".log")) as job:
                    drill(job, cluster)
                assert_same_run(work / "local", output)
