"""The command line that repeats a run."""

import shlex
from collections.abc import Iterator
from typing import Any

from textcat_spark.settings import Settings, flag, is_repeatable

# They change no result. The first two delete runs, and a master's address may hold a token.
_LEFT_OUT = {"overwrite", "keep_runs", "master", "driver_memory"}


def command_line(manifest: dict[str, Any], settings: Settings) -> str | None:
    """With the settings that were given, whether as flags or in a file. None if an input was a DataFrame."""
    if any(entry.get("format") == "dataframe" for entry in (*manifest["inputs"], *manifest.get("test_inputs", []))):
        return None
    paths = [entry["path"] for entry in (*filter(None, [manifest.get("model")]), *manifest["inputs"])]
    words = ["textcat-spark", manifest["command"], *(f"./{path}" if path[0] == "-" else path for path in paths)]
    for name, value in settings.model_dump(exclude_unset=True, exclude_none=True, exclude=_LEFT_OUT).items():
        words += _flags(name, value, is_repeatable(type(settings).model_fields[name]))
    return shlex.join([*words, "--output", f"repeat-{manifest['run_id']}"])


def _flags(name: str, value: Any, repeatable: bool) -> Iterator[str]:
    if isinstance(value, bool):
        yield flag(name if value else f"no_{name}")
        return
    items = list(map(str, value if isinstance(value, list) else [value]))
    for item in items if repeatable or not items else [",".join(items)]:
        item = item.replace("\t", "\\t")
        yield from [f"{flag(name)}={item}"] if item.startswith("-") else [flag(name), item]
