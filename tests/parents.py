"""Runs without their jobs: quick to make, and published as real ones are."""

import os
import time
from datetime import UTC, datetime

from textcat_spark import open_run
from textcat_spark.runs.publication import Publication
from textcat_spark.storage.locations import locate


def begin(folder, name, overwrite=True):
    publication = Publication(locate(folder), "train", name, overwrite)
    for file in ("model/a", "model/b", "metrics.json"):
        (publication.staging / file).write(name.encode())
    return publication


def finish(publication, name, passed=True):
    heading = {"format": "textcat-spark", "format_version": 2, "checksums": {}, "command": "train", "run_id": name}
    publication.publish(heading | {"finished": datetime.now(UTC).isoformat(), "passed": passed})
    publication.close()


def publish(folder, name, passed=True, overwrite=True):
    finish(begin(folder, name, overwrite), name, passed)


def abandon(publication):
    """As if its process had died an hour ago."""
    held = publication._lock
    held._released.set()
    held._heart.join()
    if held.held:
        os.utime(held._file.path, (time.time() - 3600,) * 2)


def current(folder):
    run = open_run(folder)
    assert {(run.part("model") / name).read() for name in "ab"} == {run.run_id.encode()}
    return run.run_id
