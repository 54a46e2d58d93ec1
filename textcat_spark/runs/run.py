"""A complete run: a folder with a manifest."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textcat_spark.errors import DamagedRun, UserError
from textcat_spark.runs.claims import MANIFEST, claims_in, is_attempt
from textcat_spark.runs.files import Reader, checksum, to_json
from textcat_spark.runs.matrix import DocumentMatrix, document_matrix
from textcat_spark.runs.migration import upgraded_manifest
from textcat_spark.storage.locations import Location

if TYPE_CHECKING:  # a model is loaded without Spark
    from pyspark.sql import DataFrame

FORMAT, FORMAT_VERSION = "textcat-spark", 2
_ESSENTIAL = {"train": ["model"], "count": ["counts", "documents", "text.json"]}
_REQUIRED = {"command": str, "run_id": str, "finished": str, "passed": bool, "files": dict, "checksums": dict}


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
    def multi_label(self) -> bool:
        return bool(self.manifest["settings"].get("multi_label"))

    @property
    def reader(self) -> Reader:
        return Reader(self.folder, self.manifest["files"], self.manifest["checksums"])

    @property
    def metrics(self) -> dict[str, Any]:
        return self.reader.read("metrics.json", json.loads)

    def table(self, name: str) -> "DataFrame":
        from textcat_spark.engine.session import session

        options = {"parquet.page.verify-checksum.enabled": True, "ignoreMissingFiles": False}
        return session().read.options(**options).parquet(*(file.location.pattern for file in self.reader.files(name)))

    def to_scipy(self) -> DocumentMatrix:
        """A count run's document × term matrix, with its terms, labels and ids. It must fit in this process."""
        return document_matrix(self.reader, self.multi_label)

    def fault(self) -> DamagedRun | None:
        """Damage to what later jobs need of it, as far as that shows without reading the files."""
        try:
            hashes = [self.manifest["hash_table"]] if self.command == "count" else []
            for name in [*_ESSENTIAL.get(self.command, [""]), *hashes]:
                self.reader.files(name)
        except DamagedRun as damage:
            return damage
        return None

    def part(self, name: str) -> Location:
        """A file or folder of the run that is all there."""
        self.reader.files(name)
        return self.folder / name


def sealed(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest as it will be read back, with a checksum of the rest of it."""
    stored = json.loads(to_json({key: value for key, value in manifest.items() if key != "checksum"}))
    return stored | {"checksum": checksum(to_json(stored))}


def read_manifest(folder: Location) -> Run | None:
    """None if the folder has no manifest that says it is ours."""
    try:
        stored = json.loads((folder / MANIFEST).read())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError):
        return None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        return None
    refuse_newer(stored, f"The run {folder}")
    manifest = upgraded_manifest(stored) or (stored if is_sealed(stored) else {})
    if not all(isinstance(manifest.get(key), kind) for key, kind in _REQUIRED.items()):
        raise DamagedRun.of(folder, f"{MANIFEST} is not as it was written")
    return Run(folder, manifest)


def refuse_newer(stored: dict[str, Any], name: str) -> None:
    if isinstance(version := stored.get("format_version"), int) and version > FORMAT_VERSION:
        raise UserError(
            f"{name} has format version {version}, and this release reads up to {FORMAT_VERSION}."
            " Upgrade textcat-spark, or name an older run."
        )


def is_sealed(stored: dict[str, Any]) -> bool:
    try:
        return sealed(stored) == stored
    except ValueError:  # a number that JSON cannot hold
        return False


def run_at(folder: Location) -> Run | None:
    """The complete run in this very folder. A complete staging folder is the newer of the two."""
    if not folder.is_folder():
        return None
    for _ in range(2):  # between two looks, a job may have moved the manifest from one place to the other
        claims = claims_in(folder)
        for place in (*(claim.staging for claim in claims), folder):
            if run := read_manifest(place):
                return run
        if not claims:
            return None
    if is_attempt(claims):
        return None
    cause = "not as it was written" if (folder / MANIFEST).exists() else "missing"
    raise DamagedRun.of(folder, f"{MANIFEST} is {cause}")
