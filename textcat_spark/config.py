"""Settings from a TOML file and from the caller, who wins."""

import os
import tomllib
from pathlib import Path
from typing import Any

from textcat_spark.errors import UserError
from textcat_spark.settings import COMMAND_SETTINGS, Settings

Config = str | os.PathLike[str] | None


def load_settings[S: Settings](kind: type[S], config: Config, given: dict[str, Any]) -> S:
    """Top-level keys serve every command that has them; a table such as [train] serves its own command."""
    values = {} if config is None else _stored(kind, config)
    return kind.parse(values | {name: value for name, value in given.items() if value is not None})


def _stored(kind: type[Settings], config: str | os.PathLike[str]) -> dict[str, Any]:
    stored = _read(config)
    shared = {key: value for key, value in stored.items() if key not in COMMAND_SETTINGS}
    values = {key: value for key, value in shared.items() if key in kind.model_fields}
    known = {name for settings in COMMAND_SETTINGS.values() for name in settings.model_fields}
    for key in shared.keys() - known:
        raise UserError(f"Unknown setting {key!r} in {config}. {kind.advice(key, repr)}")
    for command, settings in COMMAND_SETTINGS.items():
        if not isinstance(table := stored.get(command, {}), dict):
            raise UserError(f"In {config}, {command} must be a table: [{command}].")
        for key in _underscored(table).keys() - settings.model_fields.keys():
            raise UserError(f"Unknown setting {key!r} under [{command}] in {config}. {settings.advice(key, repr)}")
        if settings is kind:
            values |= _underscored(table)
    return values


def _read(config: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return _underscored(tomllib.loads(Path(config).read_text("utf-8-sig")))
    except OSError as error:
        raise UserError(f"Cannot read the settings file {config}: {error.strerror}.") from None
    except ValueError as error:
        raise UserError(f"{config} is not valid UTF-8 TOML: {error}.") from None


def _underscored(table: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in table.items()}
