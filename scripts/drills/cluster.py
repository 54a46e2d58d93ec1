"""A standalone cluster whose workers have only the packed environment gives the results of local mode."""

from scripts.drills.harness import Cluster, Job, compare_with_local


def undisturbed(job: Job, cluster: Cluster) -> None:
    job.finish()
    for worker in ("worker-1", "worker-2"):
        logs = (cluster.folder / worker).glob("*/*/stderr")
        assert any(b"Finished task" in log.read_bytes() for log in logs), f"{worker} ran no task."


if __name__ == "__main__":
    compare_with_local(__doc__, undisturbed)
