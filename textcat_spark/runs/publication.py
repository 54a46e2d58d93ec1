"""Write a run so that, wherever the job dies, the output is a complete run or visibly none.

Everything is written to a staging folder. If the output holds no run, the files are moved into place and the
manifest is written last. Otherwise the staging folder gets a manifest first, readers switch to it, and it is
copied, by tasks if it is large. The copy is then moved over the old run.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from textcat_spark.errors import DamagedRun, UserError
from textcat_spark.runs.claims import MANIFEST, Claim, claims_in, entries_near, folders_above, remove
from textcat_spark.runs.files import DRAFTS, file_sizes, to_json
from textcat_spark.runs.lock import LOCK, Lock
from textcat_spark.runs.run import Run, read_manifest, run_at, sealed
from textcat_spark.storage.locations import Location
from textcat_spark.storage.tasks import copy_files

FAILED = "_failed"


class Publication:
    def __init__(self, output: Location, command: str, run_id: str, overwrite: bool) -> None:
        """Refuse an unsuitable output at once. Nothing is written until `staging` is first used."""
        self.output, self._overwrite = output, overwrite
        self._claim = Claim(output, command, run_id)
        self._lock: Lock | None = None
        self._created: list[Location] = []
        self._check()

    def _check(self) -> None:
        claims = claims_in(self.output)
        if not claims and self.output.exists():
            names = [entry.location.name for entry in self.output.entries()]
            if not self.output.is_folder() or not all(map(LOCK.fullmatch, names)):
                raise UserError(f"{self.output} exists, and no job of ours wrote it. Choose another --output.")
        try:
            run = run_at(self.output)
            commands = [run.command] if run else []
        except DamagedRun:
            commands = [claim.command or str(self._claim.command) for claim in claims]
        for command in commands:
            if command != self._claim.command:
                raise UserError(f"{self.output} holds a {command} run. Choose another --output.")
            if not self._overwrite:
                raise UserError(f"{self.output} already exists. Choose another --output, or pass --overwrite.")

    @property
    def staging(self) -> Location:
        if self._lock is None:
            self._take_over()
        return self._claim.staging

    def _take_over(self) -> None:
        folder = self.output
        while not folder.exists() and folder.parent != folder:
            self._created.append(folder)
            folder = folder.parent
        try:
            self._lock = Lock(self.output)
        except OSError as error:
            raise UserError(f"Cannot write to {self.output}: {error.strerror}. Choose another --output.") from None
        self._check()  # another job may have finished here meanwhile
        earlier = claims_in(self.output)
        for claim in sorted(earlier, key=lambda claim: not claim.files):
            if not claim.marker.exists():
                claim.record()
        for claim in earlier:
            if run := _whole_run(claim.staging):
                self._copy_into_place(claim, run)
                break
        self._claim.record()
        self._claim.staging.make_folder()
        for claim in self._others(self._claim):
            remove(claim, files=not claim.files)

    def publish(self, manifest: dict[str, Any]) -> Run:
        self._fence()
        manifest = sealed(manifest | {"files": file_sizes(self.staging)})
        earlier = _whole_run(self.output)
        staged = Run(self.staging, manifest)
        if earlier and earlier.command == "train" and earlier.manifest["passed"] and not manifest["passed"]:
            self._check_way_is_clear([f"{FAILED}/{path}" for path in (MANIFEST, *manifest["files"])])
            return self._install(self._claim, staged, self.staging, spared=earlier)
        self._check_way_is_clear([MANIFEST, *manifest["files"]])
        if earlier is None:
            return self._install(self._claim, staged, self.staging)
        (self.staging / MANIFEST).write_whole(to_json(manifest))
        return self._copy_into_place(self._claim, staged)

    def _copy_into_place(self, claim: Claim, run: Run) -> Run:
        """Safe to repeat, so the next job can finish it."""
        copy = run.folder / DRAFTS / self._claim.run_id
        copy_files(run.folder, run.manifest["files"], copy)
        self._fence()
        remove(claim, staging=False)
        installed = self._install(claim, run, copy)
        remove(claim, files=False)
        return installed

    def _install(self, claim: Claim, run: Run, source: Location, spared: Run | None = None) -> Run:
        """Move the `run`'s files from `source` in place of all else that is ours, or to `FAILED` beside `spared`."""
        target = self.output / FAILED if spared else self.output
        files = [(target / path).within(self.output) for path in (MANIFEST, *run.manifest["files"])]
        replace(claim, files=()).record()
        for other in self._others(claim):
            if not (spared and other.run_id == spared.run_id):
                self._fence()
                remove(other)
        if spared:  # an older format lists a failed run's files with the good one's
            remove(replace(claim, files=[*self._ours(f"{FAILED}/")]), staging=False)
        replace(claim, files=files).record()
        self._merge(source, target)
        manifest = (run.folder / MANIFEST).read() if (run.folder / MANIFEST).exists() else to_json(run.manifest)
        (target / MANIFEST).write_whole(manifest)
        return Run(target, run.manifest)

    def _merge(self, source: Location, target: Location) -> None:
        """A folder that is already there holds files of the user's, which stay."""
        target.make_folder()
        for entry in source.entries():
            name = entry.location.name
            self._fence()
            if entry.is_folder and (target / name).exists():
                self._merge(entry.location, target / name)
            elif name != MANIFEST and name[0] not in "._":
                entry.location.move(target / name)

    def _check_way_is_clear(self, files: list[str]) -> None:
        ours, wanted, folders = self._ours(), set(files), folders_above(files)
        for path, entry in entries_near(self.output, files):
            fits = entry.is_folder if path in folders else path in ours and not entry.is_folder
            if (path in wanted or path in folders) and (entry.is_link or not fits):
                raise UserError(
                    f"{entry.location} is in the way, and is not ours. Move it, or choose another --output."
                )

    def _ours(self, prefix: str = "") -> set[str]:
        return {path for claim in claims_in(self.output) for path in claim.files if path.startswith(prefix)}

    def _others(self, claim: Claim) -> list[Claim]:
        return [other for other in claims_in(self.output) if other.marker != claim.marker]

    def _fence(self) -> None:
        assert self._lock
        self._lock.check()

    def close(self) -> None:
        """Leave nothing of a failed job behind, unless its staging folder is already the current run."""
        if self._lock is None:
            return
        if not _whole_run(self._claim.staging):
            claim = next((c for c in claims_in(self.output) if c.marker == self._claim.marker), self._claim)
            published = any((self.output / path).exists() for path in claim.files[:1])
            remove(claim, files=self._lock.held and not published)
        self._lock.release()
        for folder in self._created:
            folder.delete_if_empty()


def _whole_run(folder: Location) -> Run | None:
    with suppress(DamagedRun):
        if (run := read_manifest(folder)) and not run.fault():
            return run
    return None
