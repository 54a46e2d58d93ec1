"""report.html: one self-contained page. Every value is escaped, and it may run nothing but its own script."""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import pyarrow as pa

from textcat_spark.report import audit, formats, rows, terms
from textcat_spark.report.marks import marked
from textcat_spark.text.recipe import Recipe

_CLASSES_FOR_A_SCATTER = 12  # with fewer, the table says it all


@dataclass(frozen=True)
class Report:
    manifest: dict[str, Any]
    metrics: dict[str, Any]
    vocabulary: pa.Table | None = None
    mistakes: list[dict[str, Any]] = field(default_factory=list)
    recipe: Recipe | None = None
    command: str | None = None  # that repeats the run
    term_figures: dict[str, rows.Row] = field(default_factory=dict)  # for `shown_terms`: documents, and scores

    def shown_terms(self) -> dict[str, str | None]:
        """Every term on the page, with the class that it is listed under."""
        if self.vocabulary is None:
            return {}
        named = [*self.vocabulary["term"][: terms.MAX_TERMS].to_pylist(), *self._core[: terms.MAX_CORE]]
        named += [term for mistake in self.mistakes for term in mistake.get("explanation") or []]
        classes = rows.class_rows(self.manifest, self.metrics).rows
        return dict.fromkeys(named) | {term: row["label"] for row in classes for term in row["terms"]}

    @property
    def _core(self) -> list[str]:
        return self.manifest.get("reduction", {}).get("core", [])

    def render(self) -> bytes:
        from textcat_spark.report import charts  # Spark's workers import this module too, and draw nothing

        manifest, metrics = self.manifest, self.metrics
        classes = rows.class_rows(manifest, metrics)
        values: dict[str, Any] = {"run": manifest, "metrics": metrics, "classes": classes, "command": self.command}
        values["mistakes"] = [
            row | {"pieces": marked(row.get("excerpt") or "", row.get("explanation") or [], self.recipe)}
            for row in self.mistakes
        ]
        if manifest["command"] == "audit":
            values["findings"] = audit.findings(metrics)
        elif "settings" in metrics:
            values["compared"] = rows.setting_rows(metrics["settings"])
            values["curves"] = charts.comparison_curves(metrics["settings"])
        elif "validation" in manifest:
            values["curves"] = charts.validation_curves(manifest["validation"]["curves"])
        if "confusion" in metrics:
            values["heat"] = rows.heat_map(metrics["confusion"])
        if sum(row["f1"] is not None for row in classes.rows) >= _CLASSES_FOR_A_SCATTER:
            values["scatter"] = charts.f1_by_class_size(classes.rows)
        if (sure := metrics.get("thresholds")) and sure["curve"]["coverage"]:
            values["coverage_curve"] = charts.precision_by_coverage(sure["curve"])
        if self.vocabulary is not None:
            values["terms"] = terms.term_table(self.vocabulary, self.shown_terms(), self.term_figures, self.recipe)
            values["core"] = rows.Shown(self._core[: terms.MAX_CORE], len(self._core))
        return _fill(values)


def _fill(values: dict[str, Any]) -> bytes:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset), autoescape=True, trim_blocks=True, lstrip_blocks=True, optimized=False
    )
    environment.filters |= {name: getattr(formats, name) for name in ("count", "percent", "score", "clip", "plain")}
    environment.filters["literal"] = lambda value: json.dumps(value, ensure_ascii=False, default=str)
    script = _asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template("page.html").render(values, style=_asset("page.css"), script=script, digest=digest)
    return page.encode(errors="replace")


def _asset(name: str) -> str:
    return (files(__name__) / "assets" / name).read_text("utf-8")
