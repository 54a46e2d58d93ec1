"""Failures that the user can act on. Each message names the cause and what to do next."""

from typing import Any


class UserError(ValueError):
    """The input or the settings are at fault. The command line exits with status 2."""


class GateError(RuntimeError):
    """A model fell below a quality gate. The command line exits with status 3."""

    def __init__(self, message: str, run: Any = None) -> None:
        super().__init__(message)
        self.run = run  # complete, with its metrics and report
