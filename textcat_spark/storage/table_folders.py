"""Folders whose files are not all live: only a log tells which rows count."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from textcat_spark.errors import UserError
from textcat_spark.storage.files import File
from textcat_spark.storage.locations import LocalPath, Location

# A folder at the top of such a table, and the name of something in it.
LOGS = {
    "Delta": ("_delta_log", r".+"),
    "Hudi": (".hoodie", r".+"),
    "Iceberg": ("metadata", r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?"),
    "Paimon": ("snapshot", r"snapshot-\d+"),
}
INNER_LOGS = {kind: re.compile(rf"(^|/){re.escape(folder)}/{name}$") for kind, (folder, name) in LOGS.items()}
HIVE_TRANSACTION = re.compile(r"/((delete_)?delta_\d{7,}|base)_\d{7,}(_\d{4})?(_v\d+)?/(bucket_\d{5}|\d{6}_\d)[^/]*$")
TABLE_FILE = re.compile(r"\.(parquet|orc|avro)$")


def refuse_tables(root: Location, files: list[File]) -> None:
    """Whether the input is such a table, lies inside one or holds one."""
    for kind, table in _tables(root, files):
        by_path = f" (or delta.`{table}`)" if kind == "Delta" else ""
        raise UserError(
            f"The files of the {kind} table in {table} include deleted rows. Give its name in the catalog{by_path} "
            "with --format table, and choose a partition with --where; or pass it as a DataFrame."
        )


def _tables(root: Location, files: list[File]) -> Iterator[tuple[str, Location]]:
    for file in files:
        if "/" in file.name:
            for kind, pattern in INNER_LOGS.items():
                if found := pattern.search(file.name):
                    yield kind, root / file.name[: found.start()] if found.start() else root
        if HIVE_TRANSACTION.search(file.location.path):
            yield "transactional Hive", file.location.parent.parent
    folders = {file.location.parent for file in files if TABLE_FILE.search(file.name) and not file.member}
    folders |= {LocalPath(os.path.realpath(folder.path)) for folder in folders if isinstance(folder, LocalPath)}
    for folder in sorted({above for each in folders for above in _upwards(each)}, key=str):
        if "=" not in folder.name or folder.holds(root):  # partitions are many, and no table starts at one
            for kind, (log, name) in LOGS.items():
                with suppress(PermissionError):  # above the input, folders may be somebody else's
                    if any(re.fullmatch(name, entry.location.name) for entry in (folder / log).entries()):
                        yield kind, folder


def _upwards(folder: Location) -> Iterator[Location]:
    yield folder
    if folder.parent != folder:
        yield from _upwards(folder.parent)


def committed(root: Location, files: list[File], skipped: dict[str, list[str]]) -> list[File]:
    """A streaming query's folder keeps the files of failed batches too, and so does each of its partitions."""
    top, logs = next((folder for folder in _upwards(root) if "=" not in folder.name), root), []
    with suppress(PermissionError):
        logs = [
            e.location for e in (top / "_spark_metadata").entries() if re.fullmatch(r"\d+(\.compact)?", e.location.name)
        ]
    if not logs:
        return files
    entries = (json.loads(line) for log in logs for line in log.read().splitlines()[1:])
    names = {entry["path"].rpartition("/")[2] for entry in entries}
    kept = [file for file in files if file.location.name in names or not file.location.name.startswith("part-")]
    for file in sorted(set(files) - set(kept), key=str):
        skipped["uncommitted file of a stream"].append(str(file))
    return kept
