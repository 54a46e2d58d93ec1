"""Executors killed while documents and terms are being counted change no result.

The corpus must be large enough for a task to be caught running: some tens of megabytes.
"""

from pathlib import Path

import psutil

from scripts.drills.harness import Cluster, Job, compare_with_local


def busy_executor(cluster: Cluster) -> psutil.Process | None:
    """One that is in a task, and whose Python has done some work that will be lost."""
    for executor in cluster.executors():
        file = Path(executor.cwd(), "stderr")
        log = file.read_bytes() if file.exists() else b""
        if log.count(b"Running task") > log.count(b"Finished task") and _python_seconds(executor) > 2:
            return executor
    return None


def _python_seconds(executor: psutil.Process) -> float:
    try:
        return sum(child.cpu_times().user for child in executor.children(recursive=True))
    except psutil.NoSuchProcess:  # a short-lived helper, such as the tar that unpacks the archive
        return 0


def kill_during(stage: str, job: Job, cluster: Cluster) -> None:
    assert job.reaches(lambda: f"INFO {stage}\n" in job.log), f"The job had no stage {stage!r}."
    victims: list[psutil.Process] = []

    def found() -> bool:
        victims.extend(filter(None, [busy_executor(cluster)]))
        return bool(victims)

    job.reaches(found)
    assert victims and f"INFO {stage}: " not in job.log, f"{stage!r} ended too soon. Give a larger corpus."
    lost = job.log.count("ExecutorLostFailure")
    victims[0].kill()
    assert job.reaches(lambda: job.log.count("ExecutorLostFailure") > lost), "The kill interrupted no task."
    print(f"{stage}: killed an executor in the middle of a task")


def lose_executors(job: Job, cluster: Cluster) -> None:
    kill_during("read and segment", job, cluster)  # where the document totals are taken
    kill_during("choose settings", job, cluster)  # terms are counted beside it
    job.finish()


if __name__ == "__main__":
    compare_with_local(__doc__, lose_executors)
