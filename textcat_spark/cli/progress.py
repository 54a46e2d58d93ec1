"""Progress by stage: a spinner on a terminal, and plain timed lines in a log."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


class _Terminal(logging.Handler):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress = progress

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "seconds"):
            self.progress.update(self.progress.task_ids[-1], completed=1)
        elif hasattr(record, "stage"):
            self.progress.add_task(record.stage, total=1)
        else:
            self.progress.console.print(f"Note: {record.getMessage()}", style="yellow", markup=False, emoji=False)


@contextmanager
def showing_progress() -> Iterator[None]:
    log = logging.getLogger("textcat_spark")
    with ExitStack() as stack:
        if sys.stderr.isatty():
            columns = SpinnerColumn(finished_text="✓"), TextColumn("{task.description}"), TimeElapsedColumn()
            handler: logging.Handler = _Terminal(stack.enter_context(Progress(*columns, console=Console(stderr=True))))
        else:
            handler = logging.StreamHandler()
            handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        yield
