"""What in a folder is provably ours, and the one function that deletes it.

A job that claims a folder leaves a marker there. Before it puts any file into place, it lists them in the marker.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from textcat_spark.runs.migration import unmarked_claims
from textcat_spark.storage.locations import Entry, Location

MANIFEST = "manifest.json"
_MARKER = re.compile(r"_textcat-spark-([a-z]*)-([\w-]+)")
# What Hadoop and an interrupted write leave beside a file of ours.
_BY_PRODUCT = re.compile(r".+/(_SUCCESS|\._SUCCESS\.crc)|(_failed/)?_manifest\.json\.draft")


@dataclass(frozen=True)
class Claim:
    folder: Location
    command: str | None  # None if it is not known
    run_id: str
    files: Sequence[str] = ()
    made: float = float("inf")  # seconds

    @property
    def marker(self) -> Location:
        return self.folder / f"_textcat-spark-{self.command or ''}-{self.run_id}"

    @property
    def staging(self) -> Location:
        return self.folder / f"_staging-{self.run_id}"

    def record(self) -> None:
        self.marker.write(json.dumps(self.files, indent=0).encode())


def claims_in(folder: Location) -> list[Claim]:
    if not folder.is_folder():
        return []
    markers = [(entry, _MARKER.fullmatch(entry.location.name)) for entry in folder.entries("_textcat-spark-")]
    claims = [
        Claim(folder, name[1] or None, name[2], _listed(entry.location), entry.modified)
        for entry, name in markers
        if name and not entry.is_folder and not entry.is_link
    ]
    return claims or [Claim(folder, *each) for each in unmarked_claims(folder) if re.fullmatch(r"[\w-]+", each[1])]


def _listed(marker: Location) -> list[str]:
    with suppress(FileNotFoundError, ValueError, TypeError):  # a job died as it wrote the list, and so moved nothing
        return [path for path in json.loads(marker.read()) if isinstance(path, str)]
    return []


def is_attempt(claims: list[Claim]) -> bool:
    """Whether a folder without a run has a job that is writing there, or died while it did."""
    return bool(claims) and (not any(c.files for c in claims) or any(c.staging.exists() for c in claims))


def folders_above(paths: Sequence[str]) -> set[str]:
    return {path[:end] for path in paths for end, character in enumerate(path) if character == "/"}


def entries_near(folder: Location, paths: Sequence[str]) -> Iterator[tuple[str, Entry]]:
    """What lies in `folder` and in the real folders on the way to `paths`, innermost first. No link is entered."""
    on_the_way = folders_above(paths)

    def below(current: Location) -> Iterator[tuple[str, Entry]]:
        for entry in current.entries():
            path = entry.location.within(folder)
            if entry.is_folder and not entry.is_link and path in on_the_way:
                yield from below(entry.location)
            yield path, entry

    return below(folder)


def remove(claim: Claim, staging: bool = True, files: bool = True) -> None:
    """Delete a claim's files and its staging folder, and once both are gone, its marker.

    Paths come from listing the folder, not from the marker, so none can lead outside it or through a link.
    """
    if files and claim.files:
        ours, folders = set(claim.files), folders_above(claim.files)
        found = [(path, entry) for path, entry in entries_near(claim.folder, claim.files) if not entry.is_link]
        # The manifest goes first, so that nobody takes what is left for a run.
        for path, entry in sorted(found, key=lambda pair: pair[1].location.name != MANIFEST):
            if entry.is_folder and path in folders:
                entry.location.delete_if_empty()
            elif not entry.is_folder and (path in ours or _is_by_product(path, ours)):
                entry.location.delete()
    if staging and (held := claim.staging.entry()) and not held.is_link:
        (claim.staging / MANIFEST).delete()
        claim.staging.delete()
    if staging and files:
        claim.marker.delete()


def _is_by_product(path: str, ours: set[str]) -> bool:
    return bool(_BY_PRODUCT.fullmatch(path)) or re.sub(r"(^|/)\.([^/]+)\.crc$", r"\1\2", path) in ours
