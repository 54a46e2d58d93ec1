"""Charts as inline SVG. pygal draws them, and the page's own style sheet colours them."""

import math
import sys
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pygal
from markupsafe import Markup

from textcat_spark.report.formats import clip, count, percent
from textcat_spark.report.tables import Row

# pygal's import hook serves only its map plug-ins, and on Python 3.11 makes every later failed import warn.
sys.meta_path[:] = [finder for finder in sys.meta_path if type(finder).__module__ != "pygal"]

Point = tuple[float, float, str]  # a size, an F1, and the words shown on hovering


@dataclass(frozen=True)
class Curves:
    title: str
    methods: list[str]
    svg: Markup


def validation_curves(rows: list[Row]) -> list[Curves]:
    return _curves({("", "Terms selected"): [row | {"size": row["top_k"]} for row in rows]}) if rows else []


def comparison_curves(rows: list[Row]) -> list[Curves]:
    """A panel for each classifier, with and without the reduction."""
    panels = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["reduced"]):
        if row["reduced"]:
            panels[f"{row['classifier']}, reduced", "Terms before the reduction"].append(row | {"size": row["top_k"]})
        else:
            panels[row["classifier"], "Terms selected"].append(row | {"size": row["terms"]})
    return _curves(panels)


def f1_by_class_size(classes: list[Row]) -> Markup:
    """Shows at a glance whether small classes were abandoned."""
    points = [
        (row["size"], row["f1"], f"{clip(row['label'])}: {count(row['size'])} documents, F1 {percent(row['f1'])}")
        for row in classes
        if row["f1"] is not None
    ]
    return _plot([points], _percent_ticks([point[1] for point in points]), "Documents in the class", "F1", stroke=False)


def _curves(panels: dict[tuple[str, str], list[Row]]) -> list[Curves]:
    """The panels share their vertical scale and their colours, so that they can be compared."""
    everything = [row for rows in panels.values() for row in rows]
    methods = list(dict.fromkeys(row["method"] for row in everything))
    ticks = _percent_ticks([row["macro_f1"] for row in everything])

    def point(row: Row) -> Point:
        words = f"{clip(row['method'])}, {count(row['size'])} terms: {percent(row['macro_f1'])}"
        return row["size"], row["macro_f1"], words

    def lines(rows: list[Row]) -> list[list[Point]]:
        return [sorted({point(row) for row in rows if row["method"] == method}) for method in methods]

    return [
        Curves(title, methods, _plot(lines(rows), ticks, axis, "Macro-F1", stroke=True))
        for (title, axis), rows in panels.items()
    ]


def _plot(series: list[list[Point]], ticks: list[int], x_title: str, y_title: str, stroke: bool) -> Markup:
    # pygal's own logarithmic option would bend both axes.
    sizes = _size_ticks([point[0] for points in series for point in points])
    chart = pygal.XY(
        width=500,
        height=310,
        margin=6,
        margin_right=24,
        margin_top=10,
        style=pygal.style.Style(label_font_size=12, major_label_font_size=12, title_font_size=12),
        css=[],
        js=[],
        show_legend=False,
        show_x_guides=True,
        truncate_label=-1,
        stroke=stroke,
        dots_size=3.5,
        x_title=x_title,
        y_title=y_title,
        x_labels=[{"value": _log(size), "label": _short(size)} for size in sizes],
        y_labels=[{"value": tick, "label": f"{tick}%"} for tick in ticks],
        xrange=(_log(sizes[0]), _log(sizes[-1])),
        range=(ticks[0], ticks[-1]),
    )
    for points in series:
        chart.add("", [{"value": (_log(size), 100 * f1), "tooltip": words} for size, f1, words in points])
    chart.add_xml_filter(_drawing_only)
    # Safe, as an XML serialiser wrote it.
    svg = chart.render(is_unicode=True)
    return Markup(svg[svg.index("<svg") :])


def _drawing_only(root: Any) -> Any:
    """Drop what serves pygal's scripts, and the title that would show over the whole chart."""
    for parent in list(root.iter()):
        for child in list(parent):
            if child.tag in ("defs", "desc") or (child.tag == "title" and parent is root):
                parent.remove(child)
    root.set("role", "img")
    return root


def _log(size: float) -> float:
    return math.log10(max(size, 1))


def _short(size: int) -> str:
    return f"{size / 1e6:g}M" if size >= 1e6 else f"{size / 1e3:g}k" if size >= 1e3 else str(size)


def _size_ticks(sizes: list[float]) -> list[int]:
    """At least two round numbers, which span the sizes."""
    low, high = max(min(sizes), 1), max(*sizes, 1)
    steps = (1, 2, 5) if high / low <= 1000 else (1,)
    ticks = [step * 10**power for power in range(13) for step in steps]
    first = max(i for i, tick in enumerate(ticks) if tick <= low)
    last = min(i for i, tick in enumerate(ticks) if tick >= high)
    return ticks[first : max(last, first + 1) + 1]


def _percent_ticks(shares: list[float]) -> list[int]:
    """At least two round percentages, which span the shares."""
    low, high = 100 * min(shares), 100 * max(shares)
    step = next(step for step in (1, 2, 5, 10, 20) if high - low <= 6 * step)
    first = min(math.floor(low / step) * step, 100 - step)
    return list(range(first, max(math.ceil(high / step) * step, first + step) + 1, step))
