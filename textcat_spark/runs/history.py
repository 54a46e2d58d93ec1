"""Clear old runs from a parent folder."""

from contextlib import suppress

from textcat_spark.engine.files import Location
from textcat_spark.runs.lock import Busy, Lock
from textcat_spark.runs.publication import clear
from textcat_spark.runs.run import MANIFEST, STAGING, is_attempt, own_entries, run_at, runs_under


def prune(parent: Location, command: str, keep: int) -> list[str]:
    """Delete abandoned attempts, and the command's runs that are older than its `keep` newest good ones."""
    runs = runs_under(parent, command)
    good = [place for place, (_, run) in enumerate(runs) if run.manifest["passed"]]
    doomed = dict(runs[good[keep - 1] + 1 :]) if len(good) >= keep else {}
    folders = [entry.location for entry in parent.entries() if entry.is_folder]
    attempts = [folder for folder in folders if is_attempt(folder) and run_at(folder) is None]
    deleted = []
    for folder in [*doomed, *attempts]:
        with suppress(Busy):
            lock = Lock(folder)
            if run_at(folder) == doomed.get(folder):  # unless a job finished there meanwhile
                clear(folder)
                for staging in own_entries(folder, STAGING):
                    (staging / MANIFEST).delete()
                    staging.delete()
                deleted.append(folder.name)
            lock.release()
            folder.delete_if_empty()
    return deleted
