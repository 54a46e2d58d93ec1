"""From a path, a glob or an archive to its files, with the junk left out and counted."""

import fnmatch
import itertools
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from textcat_spark.errors import UserError
from textcat_spark.storage.decoding import Decoder
from textcat_spark.storage.files import (
    ARCHIVE,
    COMPRESSED,
    READ_ERRORS,
    File,
    check_expansion,
    decompressed,
    members,
    reading,
)
from textcat_spark.storage.hadoop import HadoopPath, check_listable, check_locale
from textcat_spark.storage.locations import Entry, LocalPath, Location, locate
from textcat_spark.storage.table_folders import committed, refuse_tables
from textcat_spark.storage.tasks import for_each

JUNK = {
    "hidden file": re.compile(r"(^|/)\."),
    "system file": re.compile(
        r"(^|/)(__MACOSX/|_temporary/|_spark_metadata/|~\$|_(started|committed)_\d"
        r"|(thumbs\.db|desktop\.ini|_SUCCESS|_(common_)?metadata)$)|(\._COPYING_|_\$folder\$)$",
        re.IGNORECASE,
    ),
}
REPEATED_FOLDER = "link to a folder that is read already"
SAMPLES, SAMPLE_BYTES = 32, 8 << 10


@dataclass(frozen=True)
class Listing:
    root: Location  # what the files' names start from
    files: list[File]
    single: bool = False  # the user named this one file
    whole: bool = False  # the files are all that a Spark reader would find in `root`

    @property
    def is_archive(self) -> bool:
        return self.files[0].member is not None

    def samples(self) -> list[bytes]:
        """A bounded amount from all over the files. A file that cannot be read is met again later."""
        samples: list[bytes] = []
        if self.is_archive:  # which can only be read from its start
            wanted = {file.member for file in spaced(self.files[: 50 * SAMPLES], SAMPLES)}
            with suppress(*READ_ERRORS), self.root.open() as stored:
                starts = (
                    decompressed(opened()).read(SAMPLE_BYTES) for name, _, opened in members(stored) if name in wanted
                )
                samples += itertools.islice(starts, len(wanted))
        for file in [] if self.is_archive else spaced(self.files, SAMPLES):
            count = 1 if COMPRESSED.search(file.name) else max(1, SAMPLES // len(self.files))
            with suppress(*READ_ERRORS), file.open() as stream:
                for start in range(0, file.size, max(SAMPLE_BYTES, file.size // count + 1)):
                    if start:
                        stream.seek(start)
                        stream.readline(SAMPLE_BYTES)
                    samples.append(stream.read(SAMPLE_BYTES))
        return [
            sample[: sample.rfind(b"\n") + 1] or sample if len(sample) == SAMPLE_BYTES else sample for sample in samples
        ]


def spaced(files: list[File], limit: int) -> list[File]:
    """At most `limit` of the files, from first to last."""
    return files[:: 1 + (len(files) - 1) // limit]


def list_input(path: str, skipped: dict[str, list[str]]) -> list[Listing]:
    """Nothing if the path matches nothing; more than one listing only for a glob of archives."""
    location = locate(path)
    if isinstance(location, HadoopPath):
        check_locale(location.path)
    with reading(path):
        entry = location.entry()
        # A path that exists is never a pattern, whatever characters it holds.
        root, entries = _glob(location) if entry is None else (location, [entry])
        entries = _walk(entries, skipped)
    check_listable(root)
    if entry is None and not entries:
        return []
    if entries and (entry is None or not entry.is_folder) and all(ARCHIVE.search(e.location.name) for e in entries):
        # A tar has no index. On a local disk it is read while Spark starts.
        size = 0 if isinstance(root, LocalPath) else sum(entry.size for entry in entries)
        contents = for_each(entries, _archived, size, [root])
        return [_without_junk(e.location, files, skipped) for e, files in zip(entries, contents, strict=True)]
    if entry is not None and not entry.is_folder:
        if _is_broken_link(entry):
            raise UserError(f"The input {path} is a link to a file that does not exist. Check its target.")
        files = _readable([File(location, location.name, entry.size)])
        refuse_tables(location.parent, files)
        return [Listing(location.parent, files, single=True)]
    files = [File(e.location, e.location.within(root), e.size, is_broken_link=_is_broken_link(e)) for e in entries]
    live = committed(root, files, skipped)
    listing = _without_junk(root, live, skipped)
    plain = len(live) == len(files) and not (any(file.is_broken_link for file in files) or REPEATED_FOLDER in skipped)
    return [replace(listing, whole=entry is not None and plain)]


def _is_broken_link(entry: Entry) -> bool:
    return entry.is_link and not entry.size and not os.path.exists(entry.location.path)


def _walk(entries: list[Entry], skipped: dict[str, list[str]]) -> list[Entry]:
    """The files in and below the entries, each once. Linked folders wait, so that a folder keeps its own name."""
    files, seen, waiting = {}, set(), deque(sorted(entries, key=lambda entry: entry.is_link and entry.is_folder))
    while waiting:
        entry = waiting.popleft()
        place = entry.location
        if not entry.is_folder:
            files[place] = entry
            continue
        real = os.path.realpath(place.path) if isinstance(place, LocalPath) else place.path
        if real not in seen and not (entry.is_link and place.holds(place.parent)):
            seen.add(real)
            inside = place.entries()
            waiting.extendleft(each for each in reversed(inside) if not (each.is_link and each.is_folder))
            waiting.extend(each for each in inside if each.is_link and each.is_folder)
        elif entry.is_link:
            skipped[REPEATED_FOLDER].append(str(place))
    return list(files.values())


def _glob(pattern: Location) -> tuple[Location, list[Entry]]:
    """The folder above the first wildcard, and whatever matches."""
    root = pattern
    steps: list[str] = []
    while re.search(r"[*?\[{]", root.path) and not root.exists() and root.parent != root:
        steps.insert(0, root.name)
        root = root.parent
    start = root.entry()
    matches = [start] if start and steps else []
    for step in steps:
        if step == "**":
            matches = [entry for match in matches for entry in _descendants(match)]
            continue
        inside = [entry for match in matches for entry in match.location.entries()]
        names = _alternatives(step)
        matches = [e for e in inside if any(fnmatch.fnmatchcase(e.location.name, name) for name in names)]
    return root, matches


def _descendants(entry: Entry) -> Iterator[Entry]:
    yield entry
    for child in entry.location.entries():
        if child.is_folder:
            yield from [child] if child.is_link else _descendants(child)


def _alternatives(pattern: str) -> list[str]:
    """Expand Hadoop's {a,b}."""
    if not (braces := re.fullmatch(r"(.*?)\{([^{}]*)\}(.*)", pattern)):
        return [pattern]
    return [name for choice in braces[2].split(",") for name in _alternatives(braces[1] + choice + braces[3])]


def _archived(archive: Entry) -> list[File]:
    files, unpacked = [], 0
    with reading(archive.location), archive.location.open() as stored:
        for member, size, _ in members(stored):
            unpacked += size
            check_expansion(archive.size, unpacked)
            files.append(File(archive.location, re.sub(r"^(\.?/)+", "", member), size, member))
    return [replace(file, name=file.name.replace("\\", "/")) for file in _readable(files)]


def _readable(files: list[File]) -> list[File]:
    """Decode the names that are not UTF-8, as in a zip from Chinese Windows. One alone is too short to judge."""
    odd = {f.name: f.name.encode(errors="surrogateescape") for f in files if re.search("[\udc80-\udcff]", f.name)}
    if not odd:
        return files
    decoder = Decoder(Decoder().detect(b"\n".join(odd.values())))
    return [replace(f, name=decoder.decode(odd[f.name])[0]) if f.name in odd else f for f in files]


def _without_junk(root: Location, files: list[File], skipped: dict[str, list[str]]) -> Listing:
    refuse_tables(root, files)
    kept = []
    for file in _readable(files):
        if junk := next((reason for reason, pattern in JUNK.items() if pattern.search(file.name)), None):
            skipped[junk].append(str(file))
        else:
            kept.append(file)
    return Listing(root, kept)


def shared_depth(files: list[File]) -> int:
    """How many folders wrap all the files, as the top folder of an archive does."""
    folders = {tuple(file.name.split("/")[:-1]) for file in files}
    levels = list(zip(*folders, strict=False))
    return next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), len(levels))
