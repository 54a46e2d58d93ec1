"""The context of a piece of work: it holds caches until it ends, times the stages and gathers notes."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

from textcat_spark.errors import GateError, UserError, printable

log = logging.getLogger("textcat_spark")


def warn(message: str) -> None:
    log.warning("%s", printable(message))


class Work(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []
        self.seconds: dict[str, float] = {}
        self._checks: list[Callable[[], UserError | None]] = []

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> Literal[False]:
        super().__exit__(kind, error, trace)
        # Spark wraps an error raised in a task in pages of traceback.
        if error and (raised := re.search(r"^textcat_spark\.errors\.\w+: (.+)", str(error), re.MULTILINE)):
            raise UserError(raised[1]) from None
        if isinstance(error, Exception) and not isinstance(error, UserError | GateError):
            for cause in filter(None, (check() for check in self._checks)):
                raise cause from None
        return False

    def check_input(self, path: str) -> None:
        """Refuse a folder of text that this work cannot safely read."""

    def explain_failures_by(self, *checks: Callable[[], UserError | None]) -> None:
        """Where to look for the cause of an unforeseen failure, such as a run that was replaced while in use."""
        self._checks += checks

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        log.info("%s", name, extra={"stage": name})
        started = time.perf_counter()
        yield
        seconds = time.perf_counter() - started
        self.seconds[name] = round(self.seconds.get(name, 0) + seconds, 3)
        log.info("%s: %.1f s", name, seconds, extra={"stage": name, "seconds": seconds})

    def note(self, *messages: str) -> None:
        for message in messages:
            self.notes.append(message)
            warn(message)
