"""Executors, or their YARN containers, killed while documents and terms are being counted change no result."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from scripts.drills.local import assert_same_run, run_locally
from scripts.drills.processes import Job
from scripts.drills.servers import PLACES, Servers, argument_parser, servers_for, services_of

SETTINGS = ["--method", "chi", "--top-k", "5000", "--weighting", "tfidf", "--nb-type", "multinomial", "--no-ngrams"]


def busy_executor(servers: Servers) -> psutil.Process | None:
    """One that is in a task, and whose Python has done some work that will be lost."""
    for executor in servers.jvms("CoarseGrainedExecutorBackend"):
        with suppress(psutil.NoSuchProcess):  # such as the tar that unpacks the archive
            # A standalone worker writes the log for its executor, and under YARN the executor holds it open.
            files = [Path(executor.cwd(), "stderr"), *(Path(file.path) for file in executor.open_files())]
            log = b"".join(file.read_bytes() for file in set(files) if file.name == "stderr" and file.exists())
            seconds = sum(child.cpu_times().user for child in executor.children(recursive=True))
            if log.count(b"Running task") > log.count(b"Finished task") and seconds > 1:
                return executor
    return None


def kill_during(stage: str, job: Job, servers: Servers) -> None:
    assert job.reaches(lambda: f"INFO {stage}\n" in job.log), f"The job had no stage {stage!r}."
    victims: list[psutil.Process] = []

    def found() -> bool:
        victims.extend(filter(None, [busy_executor(servers)]))
        return bool(victims)

    job.reaches(found, pause=0.2)
    assert victims and f"INFO {stage}: " not in job.log, f"{stage!r} ended too soon. Give a larger corpus."
    lost = job.log.count("ExecutorLostFailure")
    victims[0].kill()
    assert job.reaches(lambda: job.log.count("ExecutorLostFailure") > lost), "The kill interrupted no task."
    print(f"  {stage}: killed an executor in the middle of a task", flush=True)


def main() -> None:
    parser = argument_parser(__doc__, ["standalone", "yarn-client"])
    parser.add_argument("corpus", type=os.path.abspath, help="A folder of labelled text: some tens of megabytes.")
    options = parser.parse_args()
    with servers_for(options, services_of(options.on)) as servers:
        data = servers.work / "data"
        shutil.copytree(options.corpus, data / "labelled")
        run_locally("train", data / "labelled", "-o", servers.work / "local", *SETTINGS)
        for name in options.on:
            there = servers.upload(data, PLACES[name].store, name)
            with servers.submit(PLACES[name], "train", f"{there}/labelled", "-o", f"{there}/run", *SETTINGS) as job:
                kill_during("read and segment", job, servers)  # where the document totals are taken
                kill_during("choose settings", job, servers)  # terms are counted beside it
                job.finish()
            assert_same_run(servers.work / "local", servers.download(f"{there}/run"))
            print(f"{name}: passed", flush=True)


if __name__ == "__main__":
    main()
