"""A complete run, and how to find one."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pyspark.sql import DataFrame

from textcat_spark.engine.session import session
from textcat_spark.errors import UserError
from textcat_spark.storage.locations import Location, locate

T = TypeVar("T")

FORMAT, FORMAT_VERSION = "textcat-spark", 1
MANIFEST = "manifest.json"
STAGING, LOCK, FAILED = "_staging-", "_lock-", "_failed"
_REQUIRED = {
    "format_version": int,
    "command": str,
    "run_id": str,
    "finished": str,
    "passed": bool,
    "files": dict,
}


@dataclass(frozen=True, repr=False)
class Run:
    folder: Location  # where its files are now: the staging folder, while it is being copied into place
    manifest: dict[str, Any]

    def __repr__(self) -> str:
        return f"<{self.command} run at {self.folder}>"

    def __fspath__(self) -> str:
        return self.path

    @property
    def path(self) -> str:
        return str(self.folder)

    @property
    def command(self) -> str:
        return self.manifest["command"]

    @property
    def run_id(self) -> str:
        return self.manifest["run_id"]

    @property
    def metrics(self) -> dict[str, Any]:
        return json.loads(self.part("metrics.json").read())

    def table(self, name: str) -> DataFrame:
        return session().read.parquet(self.part(name).pattern)

    def part(self, name: str) -> Location:
        """A file or folder of the run, checked against the sizes in the manifest."""
        written = {path: size for path, size in self.manifest["files"].items() if f"{path}/".startswith(f"{name}/")}
        if not written:
            raise UserError(f"{self.folder} is a {self.command} run, which has no {name}.")
        found = file_sizes(self.folder, name)
        for path in sorted(written.keys() | found.keys()):
            if written.get(path) != found.get(path):
                raise self.damaged(f"{path} is {'not as it was written' if path in found else 'missing'}")
        return self.folder / name

    def damaged(self, cause: str) -> UserError:
        return UserError(f"The run {self.folder} is damaged: {cause}. Restore it, or use another run.")


def file_sizes(folder: Location, name: str) -> dict[str, int]:
    """The files at `name`, by path within the run. Hidden ones come and go when a run is copied."""
    entry = (folder / name).entry()
    files = entry.files() if entry else []
    start = len((folder / "").path)
    return {file.location.path[start:]: file.size for file in files if file.location.name[0] not in "._"}


def read_manifest(folder: Location) -> Run | None:
    """None if the folder has no manifest of ours."""
    try:
        data = (folder / MANIFEST).read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    try:
        manifest = json.loads(data)
    except ValueError:
        if not any((folder / name).is_folder() for name in ("classes", "rejected")):
            return None
        raise Run(folder, {}).damaged(f"{MANIFEST} is not valid JSON") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        return None
    if isinstance(version := manifest.get("format_version"), int) and version > FORMAT_VERSION:
        raise UserError(
            f"The run {folder} has format version {version}, and this release reads up to {FORMAT_VERSION}."
            " Upgrade textcat-spark, or name an older run."
        )
    for key, kind in _REQUIRED.items():
        if not isinstance(manifest.get(key), kind):
            raise Run(folder, {}).damaged(f"{MANIFEST} lacks {key}")
    return Run(folder, manifest)


def own_entries(folder: Location, prefix: str) -> list[Location]:
    # A run has few entries; the limit spares us from listing a folder of documents.
    return [entry.location for entry in folder.entries(limit=64) if entry.location.name.startswith(prefix)]


def run_at(folder: Location) -> Run | None:
    """The complete run in this very folder. A complete staging folder is the newer of the two."""
    candidates = [*own_entries(folder, STAGING), folder]
    return next(filter(None, map(read_manifest, candidates)), None)


def is_attempt(folder: Location) -> bool:
    """Whether a job of ours is writing here, or died while it did."""
    return bool(own_entries(folder, STAGING) or own_entries(folder, LOCK))


def refuse_attempt(folder: Location) -> None:
    if is_attempt(folder):
        raise UserError(f"The run {folder} is incomplete: its job is still running, or failed. Wait, or run it again.")


def runs_under(parent: Location, command: str) -> list[tuple[Location, Run]]:
    """The complete runs of one command, each with its folder, newest first."""
    folders = [entry.location for entry in parent.entries() if entry.is_folder and entry.location.name[0] not in "._"]
    found = [(folder, run) for folder in folders if (run := run_at(folder)) and run.command == command]
    return sorted(found, key=lambda pair: pair[1].manifest["finished"], reverse=True)


def open_run(path: str | os.PathLike[str], command: str | None = None) -> Run:
    """The run at `path`, or else the newest training run directly under it that passed its gates."""
    folder = locate(path)
    if run := run_at(folder):
        if command and run.command != command:
            raise UserError(f"{folder} was written by {run.command}. Give a run that {command} wrote.")
        return run
    if not folder.exists():
        raise UserError(f"The run {folder} does not exist. Check the path.")
    refuse_attempt(folder)
    runs = [run for _, run in runs_under(folder, command or "train")]
    if good := next((run for run in runs if run.manifest["passed"]), None):
        return good
    if runs:
        raise UserError(f"No run under {folder} passed its gates. Train again, or name one of them.")
    raise UserError(f"{folder} has no {MANIFEST} and holds no complete run. Give the --output of a finished train.")


def read_consistently(path: str | os.PathLike[str], command: str, read: Callable[[Run], T]) -> T:
    """Read from a run, and read again if another job replaced it meanwhile."""
    while True:
        run = open_run(path, command)
        try:
            result = read(run)
        except (UserError, OSError):
            if open_run(path, command) == run:
                raise
        else:
            if open_run(path, command) == run:
                return result
