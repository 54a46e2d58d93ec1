"""What every command does around its own work: time stages, gather notes, and publish the run."""

import logging
import os
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from os import PathLike, fspath
from typing import Any, Literal

from textcat_spark.engine.rdd import cores, spread
from textcat_spark.engine.session import is_local, using_spark
from textcat_spark.errors import GateError, UserError, printable
from textcat_spark.runs.files import Writer
from textcat_spark.runs.history import prune
from textcat_spark.runs.publication import Publication
from textcat_spark.runs.run import FORMAT, FORMAT_VERSION, Run
from textcat_spark.settings import OutputSettings
from textcat_spark.storage.locations import LocalPath, Location, locate

log = logging.getLogger("textcat_spark")
Path = str | PathLike[str]


class Work(ExitStack):
    """A context that holds caches until it ends, and records stage times and notes."""

    output: Location | None = None

    def __init__(self) -> None:
        super().__init__()
        self.manifest: dict[str, Any] = {"settings": {}, "notes": [], "stages": {}}

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> Literal[False]:
        super().__exit__(kind, error, trace)
        # Spark wraps an error raised in a task in pages of traceback.
        if error and (raised := re.search(r"^textcat_spark\.errors\.\w+: (.+)", str(error), re.MULTILINE)):
            raise UserError(raised[1]) from None
        return False

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        log.info("%s", name, extra={"stage": name})
        started = time.perf_counter()
        yield
        seconds = time.perf_counter() - started
        self.manifest["stages"][name] = round(self.manifest["stages"].get(name, 0) + seconds, 3)
        log.info("%s: %.1f s", name, seconds, extra={"stage": name, "seconds": seconds})

    def note(self, message: str) -> None:
        self.manifest["notes"].append(message)
        log.warning("%s", printable(message))


class Job(Work):
    """Work that writes a run, and leaves no trace if it fails."""

    output: Location

    def __init__(self, command: str, output: Path, settings: OutputSettings, inputs: Sequence[Any] = ()) -> None:
        super().__init__()
        paths = [fspath(path) for path in inputs if isinstance(path, str | PathLike)]
        self.enter_context(using_spark(settings))
        self.settings = settings
        self.run_id = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:8]}"
        heading = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "release": version("textcat-spark"),
            "command": command,
            "run_id": self.run_id,
            "passed": True,
        }
        self.manifest = heading | self.manifest | {"settings": settings.model_dump()}
        self.output = locate(output)
        for location in filter(self.output.holds, map(locate, paths)):
            raise UserError(f"--output {self.output} is, or holds, the input {location}. Choose another --output.")
        self._publication = Publication(self.output, command, self.run_id, settings.overwrite)
        self.callback(self._publication.close)

    @cached_property
    def writer(self) -> Writer:
        """Where to write. The first use claims the output."""
        staging = self._publication.staging
        is_private = isinstance(staging, LocalPath) and not is_local()
        if is_private and not all(spread([staging.path] * cores()).map(os.path.isdir).collect()):
            raise UserError(
                f"The executors cannot see {self.output}, which is on the driver's own disk."
                " Give a URI that the whole cluster can reach, such as hdfs:// or s3a://."
            )
        return Writer(staging, self.run_id[-8:])

    def publish(self) -> Run:
        run = self._publication.publish(
            self.manifest
            | {"finished": datetime.now(UTC).isoformat(timespec="microseconds"), "checksums": self.writer.checksums}
        )
        if not run.manifest["passed"]:
            raise GateError(f"{run.manifest['failed_gate']} The report is in {run.folder}.", run)
        if self.settings.keep_runs:
            self._prune(run.command, self.settings.keep_runs)
        return run

    def _prune(self, command: str, keep: int) -> None:
        try:
            if gone := prune(self.output, command, keep):
                log.warning("Deleted, as --keep-runs asks: %s.", printable(", ".join(gone)))
        except (UserError, OSError) as error:  # the run is published, so the job has succeeded
            log.warning("Old runs were not all cleared. %s", error)
