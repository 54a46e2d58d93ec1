"""A parent folder of runs: which one it stands for, and clearing out the old."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from textcat_spark.core.wording import some
from textcat_spark.core.work import warn
from textcat_spark.errors import DamagedRun, NoGoodRun, UserError
from textcat_spark.runs.claims import MANIFEST, Claim, claims_in, is_attempt, remove
from textcat_spark.runs.lock import Busy, Lock
from textcat_spark.runs.order import Age, newest_first
from textcat_spark.runs.run import Run, run_at
from textcat_spark.storage.locations import Entry, Location, locate

_PROBED = 16
Note = Callable[[str], None]


@dataclass(frozen=True)
class Sibling:
    """What a folder under a parent holds: a run, a damaged one, an attempt at one, or nothing of ours."""

    folder: Location
    is_link: bool = False
    claims: tuple[Claim, ...] = ()
    run: Run | None = None  # if its manifest is whole
    damage: DamagedRun | None = None

    @staticmethod
    def at(folder: Location, is_link: bool = False) -> "Sibling":
        try:
            found = Sibling(folder, is_link, tuple(claims_in(folder)))
        except PermissionError:  # somebody else's
            return Sibling(folder, is_link)
        try:
            return replace(found, run=run_at(folder))
        except DamagedRun as damage:
            return replace(found, damage=damage)

    @property
    def command(self) -> str | None:
        return self.run.command if self.run else next((claim.command for claim in self.claims), None)

    @property
    def is_attempt(self) -> bool:
        return bool(self.claims) and not (self.run or self.damage)

    @property
    def finished(self) -> float:
        with suppress(ValueError):
            if self.run:
                return datetime.fromisoformat(self.run.manifest["finished"]).timestamp()
        return max((claim.made for claim in self.claims), default=float("inf"))

    def fault(self) -> DamagedRun | None:
        return self.run.fault() if self.run else self.damage


def siblings(parent: Location) -> list[Sibling]:
    return [Sibling.at(entry.location, entry.is_link) for entry in _visible_folders(parent)]


def _visible_folders(parent: Location) -> list[Entry]:
    return [entry for entry in parent.folders() if entry.location.name[0] not in "._"]


def holds_runs(parent: Location) -> bool:
    """Judged by its last folders, by name and by time, because a corpus may have thousands."""
    folders = _visible_folders(parent)
    latest = {*folders[-_PROBED:], *sorted(folders, key=lambda entry: entry.modified)[-_PROBED:]}
    return any(each.run or each.claims for each in (Sibling.at(entry.location) for entry in latest))


def in_order(found: list[Sibling], command: str) -> list[tuple[Sibling, Age]]:
    """The command's runs, damaged ones too, newest first."""
    runs = {each.folder.name: each for each in found if each.command == command and not each.is_attempt}
    return [(runs[age.name], age) for age in newest_first({name: each.finished for name, each in runs.items()})]


def refuse_attempt(folder: Location) -> None:
    if is_attempt(claims_in(folder)):
        raise UserError(f"The run {folder} is incomplete: its job is still running, or failed. Wait, or run it again.")


def open_run(path: str | os.PathLike[str], command: str | None = None) -> Run:
    """The run at `path`, or else the newest training run directly under it that is whole and passed its gates."""
    return read_run(path, command, lambda run: run)


def read_run[T](
    path: str | os.PathLike[str],
    command: str | None,
    read: Callable[[Run], T],
    note: Note = warn,
    other_than: str | None = None,
) -> T:
    """Read from the run that `path` stands for, and start again if another job replaced it meanwhile.

    A parent does not stand for the run whose id is `other_than`.
    """
    while True:
        faults: list[DamagedRun] = []
        candidates = _candidates(locate(path), command, other_than)
        for candidate in candidates:
            try:
                if not (fault := candidate.fault()) and candidate.run:
                    result = read(candidate.run)
            except DamagedRun as damage:
                fault = damage
            if Sibling.at(candidate.folder).run != candidate.run:
                break
            if fault is None:
                for each in dict.fromkeys([*faults, *(other.damage for other in candidates if other.damage)]):
                    note(f"A run was left out. {each}")
                return result
            faults.append(fault)
        else:
            raise faults[0]


def _candidates(folder: Location, command: str | None, other_than: str | None) -> list[Sibling]:
    if run := run_at(folder):
        if command and run.command != command:
            raise UserError(f"{folder} was written by {run.command}. Give a run that {command} wrote.")
        return [Sibling(folder, run=run)]
    if not folder.exists():
        raise UserError(f"The run {folder} does not exist. Check the path.")
    refuse_attempt(folder)
    found = [each for each in siblings(folder) if not (each.run and each.run.run_id == other_than)]
    command = command or "train"
    # Damage may have taken the command's name with it.
    unknown = [each for each in found if each.damage and not each.command]
    runs = in_order([each for each in found if not each.is_link], command) or in_order(found, command)
    if good := unknown + [each for each, _ in runs if each.damage or (each.run and each.run.manifest["passed"])]:
        return good
    if runs:
        raise NoGoodRun(f"No run under {folder} passed its gates. Train again, or name one of them.")
    raise NoGoodRun(f"{folder} has no {MANIFEST} and holds no complete run. Give the --output of a finished train.")


def prune(written: Location, command: str, keep: int, note: Note = warn) -> list[str]:
    """Beside the run just written, delete abandoned attempts, and runs that `keep` good ones are surely newer than."""
    found = siblings(written.parent)
    real = [each for each in found if not each.is_link]
    doomed: list[Sibling] = []
    doubtful: list[Sibling] = []
    good: list[Age] = []
    for sibling, age in in_order(real, command):
        if len(good) >= keep and sibling.folder.name != written.name:
            is_old = sum(newer.surely_newer(age) for newer in good) >= keep
            (doomed if is_old and sibling.claims else doubtful).append(sibling)
            if is_old:
                continue
        if sibling.run and sibling.run.manifest["passed"] and not sibling.fault():
            good.append(age)
    unproven = [each for each in found if each.is_link or not (each.command or each.is_attempt)]
    for kept, reason in ((doubtful, "not provably old runs of ours"), (unproven, "links, or not provably ours")):
        if kept:
            note(f"--keep-runs leaves what is {reason}: {some(each.folder.name for each in kept)}.")
    return [each.folder.name for each in (*doomed, *(each for each in real if each.is_attempt)) if _delete(each)]


def _delete(sibling: Sibling) -> bool:
    try:
        lock = Lock(sibling.folder)
    except Busy:
        return False
    try:
        now = Sibling.at(sibling.folder)
        unchanged = now.run == sibling.run and now.is_attempt == sibling.is_attempt  # no job finished there meanwhile
        for claim in now.claims if unchanged else ():
            claim.record()  # an older format's proof is among the files that are about to go
            remove(claim)
    finally:
        lock.release()
    sibling.folder.delete_if_empty()
    return unchanged
