"""What every command does around its own stages: claim the output, and publish the run."""

import os
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

from textcat_spark.core.work import Work, warn
from textcat_spark.engine.rdd import cores, spread
from textcat_spark.engine.session import is_local, using_spark
from textcat_spark.errors import GateError, UserError
from textcat_spark.pipeline.manifest import Results, make_manifest
from textcat_spark.pipeline.reporting import write_report
from textcat_spark.runs.files import Writer, to_json
from textcat_spark.runs.history import prune
from textcat_spark.runs.publication import Publication
from textcat_spark.runs.run import Run
from textcat_spark.settings import OutputSettings
from textcat_spark.storage.locations import LocalPath, locate

Path = str | os.PathLike[str]


class Job(Work):
    """Work that writes a run, and leaves no trace if it fails."""

    def __init__(self, command: str, output: Path, settings: OutputSettings, inputs: Sequence[Any] = ()) -> None:
        super().__init__()
        self.command, self.settings = command, settings
        self.run_id = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:8]}"
        self._output, self._inputs = output, [path for path in inputs if isinstance(path, str | os.PathLike)]

    def __enter__(self) -> Self:
        with ExitStack() as opening:
            opening.enter_context(using_spark(self.settings))
            self.output = locate(self._output)
            name, extension = os.path.splitext(self.output.name)
            if extension.lower() in (".csv", ".tsv", ".xlsx", ".xls") and not self.output.is_folder():
                raise UserError(
                    f"--output is a folder of tables, not a file. Give a folder such as {name}, then run:"
                    f" textcat-spark export {name} --output {name}.{'xlsx' if 'x' in extension.lower() else 'csv'}"
                )
            for location in filter(self.output.holds, map(locate, self._inputs)):
                raise UserError(f"--output {self.output} is, or holds, the input {location}. Choose another --output.")
            self._publication = Publication(self.output, self.command, self.run_id, self.settings.overwrite)
            opening.callback(self._publication.close)
            self.push(opening.pop_all())
        return self

    def adopt[S: OutputSettings](self, settings: S, multi_label: bool) -> S:
        """The settings from here on, once the count runs or the model have said how documents are labelled."""
        self.settings = settings = settings.for_several_labels() if multi_label else settings
        return settings

    def check_input(self, path: str) -> None:
        if locate(path).holds(self.output):
            raise UserError(f"--output is inside the input {path}, so the next job would read it. Choose another.")

    @cached_property
    def writer(self) -> Writer:
        """The first use claims the output."""
        staging = self._publication.staging
        is_private = isinstance(staging, LocalPath) and not is_local()
        if is_private and not all(spread([staging.path] * cores()).map(os.path.isdir).collect()):
            raise UserError(
                f"The executors cannot see {self.output}, which is on the driver's own disk."
                " Give a URI that the whole cluster can reach, such as hdfs:// or s3a://."
            )
        return Writer(staging, self.run_id[-8:])

    def publish(self, results: Results) -> Run:
        manifest = make_manifest(self.command, self.run_id, self.settings, self, results)
        if measured := results.evaluation:
            self.writer.write("metrics.json", to_json(measured.metrics))
            write_report(self.writer, manifest, self.settings, results)
        finished = datetime.now(UTC).isoformat(timespec="microseconds")
        run = self._publication.publish(manifest | {"finished": finished, "checksums": self.writer.checksums})
        if not run.manifest["passed"]:
            raise GateError(f"{run.manifest['failed_gate']} The report is in {run.folder}.", run)
        try:
            if self.settings.keep_runs and (gone := prune(self.output, self.command, self.settings.keep_runs)):
                warn(f"Deleted, as --keep-runs asks: {', '.join(gone)}.")
        except (UserError, OSError) as error:  # the run is published, so the job has succeeded
            warn(f"Old runs were not all cleared. {error}")
        return run
