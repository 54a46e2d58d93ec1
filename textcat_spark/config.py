"""Settings from a TOML file and from the caller, who wins."""

import os
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from textcat_spark.errors import UserError
from textcat_spark.settings import COMMAND_SETTINGS, Settings

S = TypeVar("S", bound=Settings)
Config = str | os.PathLike[str] | None


def load_settings(kind: type[S], config: Config, given: dict[str, Any]) -> S:
    """Top-level keys serve every command that has them; a table such as [train] serves its own command."""
    values = {}
    if config is not None:
        stored = _read(config)
        known = {name for settings in COMMAND_SETTINGS.values() for name in settings.model_fields}
        # A key that no command has is passed on, to be refused.
        shared = {key: value for key, value in stored.items() if key in kind.model_fields or key not in known}
        values = {key: value for key, value in shared.items() if key not in COMMAND_SETTINGS}
        for command, settings in COMMAND_SETTINGS.items():
            if not isinstance(table := stored.get(command, {}), dict):
                raise UserError(f"In {config}, {command} must be a table: [{command}].")
            if settings is kind:
                values |= _underscored(table)
            else:
                settings.parse({key: 0 for key in _underscored(table) if key not in settings.model_fields})
    return kind.parse(values | {name: value for name, value in given.items() if value is not None})


def _read(config: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return _underscored(tomllib.loads(Path(config).read_text("utf-8-sig")))
    except OSError as error:
        raise UserError(f"Cannot read the settings file {config}: {error.strerror}.") from None
    except ValueError as error:
        raise UserError(f"{config} is not valid UTF-8 TOML: {error}.") from None


def _underscored(table: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in table.items()}
