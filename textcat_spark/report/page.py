"""Put a run's figures into the page."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from textcat_spark.report import tables

_CLASSES_FOR_A_SCATTER = 12  # with fewer, the table says it all


@dataclass(frozen=True)
class Report:
    manifest: dict[str, Any]
    metrics: dict[str, Any]
    vocabulary: pa.Table | None = None
    mistakes: list[dict[str, Any]] = field(default_factory=list)

    def render(self) -> bytes:
        # Spark's workers import this module too, and should not pay for pygal and jinja2.
        from textcat_spark.report import charts, markup

        manifest, metrics = self.manifest, self.metrics
        classes = tables.class_rows(manifest, metrics)
        values = {"run": manifest, "metrics": metrics, "classes": classes, "mistakes": self.mistakes}
        if "settings" in metrics:
            values["compared"] = tables.setting_rows(metrics["settings"])
            values["curves"] = charts.comparison_curves(metrics["settings"])
        elif "validation" in manifest:
            values["curves"] = charts.validation_curves(manifest["validation"]["curves"])
        if "confusion" in metrics:
            values["heat"] = tables.heat_map(metrics["confusion"])
        if sum(row["f1"] is not None for row in classes.rows) >= _CLASSES_FOR_A_SCATTER:
            values["scatter"] = charts.f1_by_class_size(classes.rows)
        if self.vocabulary is not None:
            values["terms"] = tables.Shown(self.vocabulary[: tables.MAX_TERMS].to_pylist(), len(self.vocabulary))
        return markup.fill(values)
