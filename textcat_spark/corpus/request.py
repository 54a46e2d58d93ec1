"""What a command asks of one input, and what it is told about it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from textcat_spark.settings import InputSettings


@dataclass(frozen=True)
class Request:
    source: str  # the input, as the user named it
    settings: InputSettings
    needs_labels: bool
    keep: tuple[str, ...] = ()
    alone: bool = True  # whether this is the command's only input


@dataclass
class Inventory:
    """For the summary and the manifest."""

    inputs: list[dict[str, Any]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    encodings: dict[str, str] = field(default_factory=dict)
