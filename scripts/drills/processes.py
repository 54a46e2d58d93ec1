"""Jobs that can be watched and killed."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path


class Job:
    """A command in a process group of its own, which ends with the `with` block."""

    def __init__(self, command: list, log: Path, environment: Mapping[str, str]) -> None:
        self._log = log
        with log.open("wb") as file:
            self._process = subprocess.Popen(command, stdout=file, stderr=file, env=environment, start_new_session=True)

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.poll() is None:
            self.kill()

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def reaches(self, condition: Callable[[], object], pause: float = 0.05) -> bool:
        """Wait for the condition. False if the job succeeds first."""
        while not condition():
            if self._process.poll() is not None:
                self.finish()
                return False
            time.sleep(pause)
        return True

    def steps_to(self, condition: Callable[[], object], step: float) -> bool:
        """Likewise, but the job stands still while it is looked at, and stays so once the condition holds."""

        def holds() -> object:
            self._signal(signal.SIGSTOP)
            return condition() or self._signal(signal.SIGCONT)

        return self.reaches(holds, pause=step)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        self._process.wait()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def finish(self, status: int = 0) -> None:
        assert self._process.wait() == status, f"The job's status is {self._process.returncode}:\n{self.log[-6000:]}"
