"""Write a run so that, wherever the job dies, the output is a complete run or visibly none.

Everything is written to a staging folder. If the output holds no run, the files are moved into place and the
manifest is written last. Otherwise the staging folder gets a manifest first, readers switch to it, and it is
copied over the old run.
"""

import json
from typing import Any

from textcat_spark.errors import UserError
from textcat_spark.runs.lock import Lock
from textcat_spark.runs.run import (
    FAILED,
    MANIFEST,
    STAGING,
    Run,
    file_sizes,
    is_attempt,
    own_entries,
    read_manifest,
    run_at,
)
from textcat_spark.storage.locations import Location

# Only these names are ever deleted, so files that users put beside them survive.
OUTPUTS = (
    *("classes", "counts", "documents", "scores", "vocabulary", "reduct", "model", "predictions", "results"),
    *("rejected", "text.json", "metrics.json", "report.html", FAILED),
)


def to_json(value: Any) -> bytes:
    # A path that is not valid Unicode must not fail the run at its last step.
    return json.dumps(value, ensure_ascii=False, indent=1, allow_nan=False).encode(errors="replace")


class Publication:
    def __init__(self, output: Location, command: str, run_id: str, overwrite: bool) -> None:
        """Refuse an unsuitable output at once. Nothing is written until `staging` is first used."""
        self.output, self._command, self._overwrite = output, command, overwrite
        self._staging = output / f"{STAGING}{run_id}"
        self._lock: Lock | None = None
        self._created: list[Location] = []
        self._check()

    def _check(self) -> None:
        if run := run_at(self.output):
            if run.command != self._command:
                raise UserError(f"{self.output} holds a {run.command} run. Choose another --output.")
            if not self._overwrite:
                raise UserError(f"{self.output} already exists. Choose another --output, or pass --overwrite.")
        elif self.output.exists() and not is_attempt(self.output):
            is_empty = self.output.is_folder() and not self.output.entries(limit=1)
            if not is_empty:
                raise UserError(f"{self.output} exists and is not a run, so it is never replaced. Choose another.")

    @property
    def staging(self) -> Location:
        if self._lock is None:
            self._claim()
        return self._staging

    def _claim(self) -> None:
        folder = self.output
        while not folder.exists() and folder.parent != folder:
            self._created.append(folder)
            folder = folder.parent
        try:
            self._lock = Lock(self.output)
        except OSError as error:
            raise UserError(f"Cannot write to {self.output}: {error.strerror}. Choose another --output.") from None
        self._check()  # another job may have finished here meanwhile
        for abandoned in own_entries(self.output, STAGING):
            if run := read_manifest(abandoned):
                self._replace_with(run)
            abandoned.delete()

    def publish(self, manifest: dict[str, Any]) -> Run:
        staged = [entry.location.name for entry in self.staging.entries()]
        files = {path: size for name in staged for path, size in file_sizes(self.staging, name).items()}
        manifest = json.loads(to_json(manifest | {"files": files}))
        earlier = read_manifest(self.output)
        if earlier is None:
            self._clear()
            return self._move(self.output, manifest)
        if self._command == "train" and earlier.manifest["passed"] and not manifest["passed"]:
            self._fence()
            (self.output / FAILED / MANIFEST).delete()
            (self.output / FAILED).delete()
            return self._move(self.output / FAILED, manifest)
        self._fence()
        (self.staging / MANIFEST).write_whole(to_json(manifest))
        self._replace_with(Run(self.staging, manifest))
        return Run(self.output, manifest)

    def _move(self, target: Location, manifest: dict[str, Any]) -> Run:
        target.make_folder()
        for entry in self.staging.entries():
            self._fence()
            entry.location.move(target / entry.location.name)
        (target / MANIFEST).write_whole(to_json(manifest))
        return Run(target, manifest)

    def _replace_with(self, run: Run) -> None:
        """Safe to repeat, so the next job can finish it."""
        self._clear()
        for entry in run.folder.entries():
            if entry.location.name in OUTPUTS:
                self._fence()
                entry.location.copy(self.output / entry.location.name)
        (self.output / MANIFEST).write_whole(to_json(run.manifest))
        (run.folder / MANIFEST).delete()

    def _clear(self) -> None:
        self._fence()
        clear(self.output)

    def _fence(self) -> None:
        assert self._lock
        self._lock.check()

    def close(self) -> None:
        """Leave nothing of a failed job behind, unless its staging folder is already the current run."""
        if self._lock is None:
            return
        if self._lock.held and run_at(self.output) is None:
            clear(self.output)
        if read_manifest(self._staging) is None:
            self._staging.delete()
        self._lock.release()
        for folder in self._created:
            folder.delete_if_empty()


def clear(folder: Location) -> None:
    """Remove a run's files, its manifest first."""
    for name in (MANIFEST, f"_{MANIFEST}.draft", *OUTPUTS):
        (folder / name).delete()
