"""Put a run's figures into the page."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class Report:
    manifest: dict[str, Any]
    metrics: dict[str, Any]
    vocabulary: pa.Table | None = None
    mistakes: list[dict[str, Any]] = field(default_factory=list)

    def render(self) -> bytes:
        return b"<!doctype html>"
