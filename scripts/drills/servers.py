"""The servers of scripts/cluster.sh, and jobs on them that have nothing but the packed environment."""

import argparse
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil
import pyspark

from scripts.drills.processes import Job

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ROOT / "scripts/cluster.sh"
STORES = {"hdfs": "hdfs:///user/textcat", "s3": "s3a://textcat"}


@dataclass(frozen=True)
class Place:
    """Where a job runs, and where its files are."""

    manager: str  # a service of cluster.sh
    deploy_mode: str
    store: str | None = None  # likewise, or else the local disk

    @property
    def services(self) -> set[str]:
        return {self.manager, self.store} - {None}


PLACES = {
    "standalone": Place("spark", "client"),
    "yarn-client": Place("yarn", "client", "hdfs"),
    "yarn-cluster": Place("yarn", "cluster", "hdfs"),
    "s3": Place("yarn", "client", "s3"),
}


def argument_parser(description: str | None, places: Iterable[str]) -> argparse.ArgumentParser:
    parser, places = argparse.ArgumentParser(description=description), list(places)
    parser.add_argument("--on", nargs="+", choices=places, default=places, help="By default, all of them.")
    parser.add_argument("--cluster", type=os.path.abspath, help="The CLUSTER_DIR of running servers; or some start.")
    parser.add_argument("--archive", type=os.path.abspath, help="From scripts/pack.sh; by default packed afresh.")
    return parser


class Servers:
    def __init__(self, folder: Path, work: Path, archive: str | None, cleanup: ExitStack) -> None:
        self.folder, self.work, self._archive, self._cleanup = folder, work, archive, cleanup
        self._name = f"drill-{uuid.uuid4().hex[:8]}"
        self._used: set[str] = set()

    @property
    def environment(self) -> dict[str, str]:
        """What points Spark at the servers."""
        lines = (self.folder / "env").read_text().splitlines() if self.folder.exists() else []
        return dict(shlex.split(line)[1].split("=", 1) for line in lines)

    def fs(self, *arguments: object) -> None:
        own = {"CLUSTER_DIR": str(self.folder), "TEXTCAT_VENV": sys.prefix}
        done = subprocess.run(
            [SCRIPT, "fs", *map(str, arguments)], env=os.environ | own, capture_output=True, text=True
        )
        assert not done.returncode, done.stderr

    def home(self, store: str | None) -> str:
        """A folder of this drill's own, which is deleted at its end."""
        if store is None:
            return (self.work / "store").as_uri()
        home = f"{STORES[store]}/{self._name}"
        if store not in self._used:
            self._used.add(store)
            self.fs("-mkdir", home)
            self._cleanup.callback(self.fs, "-rm", "-r", home)
        return home

    def upload(self, path: Path, store: str | None, name: str) -> str:
        if store is None:
            shutil.copytree(path, self.work / "store" / name)
        else:
            self.fs("-put", path.as_uri(), f"{self.home(store)}/{name}")
        return f"{self.home(store)}/{name}"

    def download(self, uri: str) -> Path:
        target = self.work / f"fetched-{uuid.uuid4().hex[:8]}"
        self.fs("-get", uri, target.as_uri())
        return target

    @cached_property
    def archive(self) -> Path:
        archive = Path(self._archive or self.work / "textcat-env.tar.gz")
        if not self._archive:
            subprocess.run(
                [ROOT / "scripts/pack.sh", archive], env=os.environ | {"TEXTCAT_VENV": sys.prefix}, check=True
            )
        for package in ("textcat_spark", "numpy", "pyarrow"):
            probe = subprocess.run([self.folder / "python/bin/python", "-Ic", f"import {package}"], capture_output=True)
            assert probe.returncode, f"The nodes' own Python has {package}."
        return archive

    @cached_property
    def _shared_archive(self) -> str:
        """YARN unpacks it once for each name and time, which without Hadoop's native library takes a minute."""
        shared, packed = f"{STORES['hdfs']}/textcat-env.tar.gz", time.gmtime(self.archive.stat().st_mtime)
        self.fs("-put", "-f", self.archive.as_uri(), shared)
        self.fs("-touch", "-m", "-t", time.strftime("%Y%m%d:%H%M%S", packed), shared)
        return shared

    @cached_property
    def _driver_python(self) -> Path:
        (self.work / "env").mkdir()
        subprocess.run(["tar", "-xzf", self.archive, "-C", self.work / "env"], check=True)
        return self.work / "env/bin/python"

    def submit(self, place: Place, command: str, *arguments: object, spark: Iterable[str] = ()) -> Job:
        if place.manager == "yarn":
            options = ["--master", "yarn", "--deploy-mode", place.deploy_mode, "--num-executors", "2"]
            options += ["--executor-cores", "1", "--archives", f"{self._shared_archive}#env"]
        else:
            master = psutil.Process(int((self.folder / "master.pid").read_text())).cmdline()
            options = ["--master", f"spark://127.0.0.1:{master[master.index('--port') + 1]}"]
            options += ["--total-executor-cores", "2", "--archives", f"{self.archive}#env"]
        options += ["--properties-file", ROOT / "conf/spark-cluster.conf", "--load-spark-defaults"]
        options += ["--conf", "spark.pyspark.python=./env/bin/python"]
        if place.deploy_mode == "client":
            options += ["--conf", f"spark.pyspark.driver.python={self._driver_python}"]
        home = Path(pyspark.__file__).parent
        environment = {name: os.environ[name] for name in ("HOME", "JAVA_HOME", "XDG_CACHE_HOME") if name in os.environ}
        environment |= self.environment | {"SPARK_HOME": str(home), "LC_ALL": "C.UTF-8"}
        environment["PATH"] = f"{self.folder}/python/bin:{os.defpath}"
        line = [home / "bin/spark-submit", *options, *spark, ROOT / f"jobs/{command}.py", *map(str, arguments)]
        print(shlex.join(map(str, line)), flush=True)
        return Job(line, self.work / f"{command}.log", environment)

    def jvms(self, main_class: str) -> list[psutil.Process]:
        """Only those below this cluster's nodes, so that no one else's is ever killed."""
        found = []
        for file in (*self.folder.glob("worker-*.pid"), *self.folder.glob("nodemanager.pid")):
            for child in psutil.Process(int(file.read_text())).children(recursive=True):
                with suppress(psutil.Error):
                    if child.name() == "java" and any(part.endswith(main_class) for part in child.cmdline()):
                        found.append(child)
        return found


@contextmanager
def servers_for(options: argparse.Namespace, services: set[str]) -> Iterator[Servers]:
    with ExitStack() as cleanup:
        work = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="textcat-drill-")))
        folder = Path(options.cluster or work / "cluster")
        if services and not options.cluster:
            port = random.randrange(20_000, 30_000)  # below those that the system hands out
            own = os.environ | {"CLUSTER_DIR": str(folder), "CLUSTER_PORT": str(port), "TEXTCAT_VENV": sys.prefix}
            cleanup.callback(subprocess.run, [SCRIPT, "stop"], env=own, check=True)
            subprocess.run([SCRIPT, "start", *services], env=own, check=True)
        yield Servers(folder, work, options.archive, cleanup)


def services_of(places: Iterable[str]) -> set[str]:
    return {service for name in places for service in PLACES[name].services}
