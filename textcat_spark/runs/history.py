"""Clear old runs from a parent folder."""

import re
from contextlib import suppress

from textcat_spark.runs.lock import Busy, Lock
from textcat_spark.runs.publication import clear
from textcat_spark.runs.run import MANIFEST, STAGING, Run, is_attempt, own_entries, run_at, runs_under
from textcat_spark.storage.locations import Location

DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)\D?(1[0-2]|0?[1-9])\D?(3[01]|[12]\d|0?[1-9])?")


def prune(written: Location, command: str, keep: int) -> list[str]:
    """Beside the run just written, delete abandoned attempts and the runs older than the `keep` newest good ones."""
    parent = written.parent
    runs = _by_date(runs_under(parent, command))
    good = [place for place, (_, run) in enumerate(runs) if run.manifest["passed"]]
    older = runs[good[keep - 1] + 1 :] if len(good) >= keep else []
    doomed = {folder: run for folder, run in older if folder.name != written.name}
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


def _by_date(runs: list[tuple[Location, Run]]) -> list[tuple[Location, Run]]:
    """Latest date first, if every name has one, so that doing an old day again does not push out a later day."""
    dates = {folder: DATE.search(folder.name) for folder, _ in runs}
    order = {folder: [int(part) for part in date.groups(0)] for folder, date in dates.items() if date}
    return sorted(runs, key=lambda pair: order[pair[0]], reverse=True) if len(order) == len(runs) else runs
