"""Failures that the user can act on. Each message names the cause and what to do next."""


class UserError(ValueError):
    """The input or the settings are at fault. The command line exits with status 2."""


class GateError(RuntimeError):
    """A model fell below a quality gate. The command line exits with status 3."""
