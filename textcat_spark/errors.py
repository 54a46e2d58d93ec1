"""Failures that the user can act on. Each message names the cause and what to do next."""

import re
from typing import Any

# What would steer a terminal, start a new line or reorder the text around it.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Users' text as one line that stays text. The escapes are JSON's, so JSON stays valid."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class UserError(ValueError):
    """The input or the settings are at fault. The command line exits with status 2."""

    def __str__(self) -> str:
        return "\n".join(map(printable, super().__str__().split("\n")))


class DamagedRun(UserError):
    """A stored file is not as it was written."""

    @classmethod
    def of(cls, folder: object, cause: str) -> "DamagedRun":
        return cls(f"The run {folder} is damaged: {cause}. Restore it or use another; if it was being replaced, retry.")


class NoGoodRun(UserError):
    """A parent folder holds no run that is complete and passed its gates."""


class GateError(RuntimeError):
    """A model fell below a quality gate. The command line exits with status 3."""

    def __init__(self, message: str, run: Any = None) -> None:
        super().__init__(printable(message))
        self.run = run  # complete, with its metrics and report
