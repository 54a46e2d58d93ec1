"""Charts as inline SVG. leather draws them, and the page's own style sheet colours them."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
from markupsafe import Markup

from textcat_spark.report.formats import clip, count, percent
from textcat_spark.report.rows import Row

Point = tuple[float, float, str]  # a size, an F1 in per cent, and the words shown on hovering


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
    rows = [row for row in classes if row["f1"] is not None]
    points = [_point(r["size"], r["f1"], f"{clip(r['label'])}: {count(r['size'])} documents, F1") for r in rows]
    return _plot([points], [row["f1"] for row in rows], "Documents in the class", "F1", joined=False)


def precision_by_coverage(curve: dict[str, list[float]]) -> Markup:
    points = [
        (100 * x, 100 * y, f"From probability {percent(threshold)}: coverage {percent(x)}, precision {percent(y)}")
        for threshold, x, y in zip(curve["threshold"], curve["coverage"], curve["precision"], strict=True)
    ]
    return _plot([sorted(points)], curve["precision"], "Coverage, %", "Precision", joined=True, x_is_share=True)


def _curves(panels: dict[tuple[str, str], list[Row]]) -> list[Curves]:
    """The panels share their vertical scale and their colours, so that they can be compared."""
    everything = [row for rows in panels.values() for row in rows]
    methods = list(dict.fromkeys(row["method"] for row in everything))
    shares = [row["macro_f1"] for row in everything]

    def point(row: Row) -> Point:
        return _point(row["size"], row["macro_f1"], f"{clip(row['method'])}, {count(row['size'])} terms:")

    def lines(rows: list[Row]) -> list[list[Point]]:
        return [sorted({point(row) for row in rows if row["method"] == method}) for method in methods]

    return [
        Curves(title, methods, _plot(lines(rows), shares, axis, "Macro-F1", joined=True))
        for (title, axis), rows in panels.items()
    ]


def _point(size: float, f1: float, words: str) -> Point:
    return max(size, 1), 100 * f1, f"{words} {percent(f1)}"


def _plot(
    series: list[list[Point]], shares: list[float], x_title: str, y_title: str, joined: bool, x_is_share: bool = False
) -> Markup:
    """The vertical axis spans `shares`."""
    chart, lowest = leather.Chart(), min(math.floor(10 * min(shares)), 9)
    sizes = [point[0] for points in series for point in points]
    chart.set_x_scale(leather.Linear(0, 100) if x_is_share else _LogScale(sizes))
    chart.add_y_scale(10 * lowest, 10 * max(math.ceil(10 * max(shares)), lowest + 1))
    chart.add_x_axis(name=x_title)
    chart.add_y_axis(name=y_title, tick_formatter=lambda value, *_: f"{float(value):g}%")
    for colour, points in enumerate(series):
        if points:
            chart.add_series(leather.Series(points), _TitledDots(colour, joined))
    svg = Element("svg", viewBox="16 16 504 324", role="img")
    svg.append(chart.to_svg_group(540, 360))
    return Markup(tostring(svg, encoding="unicode"))  # safe, as an XML serialiser wrote it


class _TitledDots(leather.Dots):
    """Dots that show their words on hovering. The figure's caption is their legend."""

    def __init__(self, colour: int, joined: bool) -> None:
        super().__init__("gray", radius=3.5)
        self.colour, self.joined = colour, joined

    def to_svg(self, width: float, height: float, x_scale: Any, y_scale: Any, series: Any, palette: Any) -> Element:
        dots = super().to_svg(width, height, x_scale, y_scale, series, palette)
        dots.set("class", f"dots color-{self.colour}")
        for dot, datum in zip(dots, series.data(), strict=True):
            SubElement(dot, "title").text = datum.row[2]
        if self.joined:
            dots.insert(0, leather.Line("gray").to_svg(width, height, x_scale, y_scale, series, palette))
        return dots

    def legend_to_svg(self, series: Any, palette: Any) -> list[Element]:
        return []


class _LogScale(leather.Scale):
    """Between two round numbers that span the sizes."""

    def __init__(self, sizes: list[float]) -> None:
        steps = (1, 2, 5) if max(sizes) / min(sizes) <= 1000 else (1,)
        ticks = [step * 10**power for power in range(13) for step in steps]
        first = bisect_right(ticks, min(sizes)) - 1
        self.round_sizes = ticks[first : max(bisect_left(ticks, max(sizes)), first + 1) + 1]

    def ticks(self) -> list[int]:
        return self.round_sizes

    def contains(self, size: float) -> bool:
        return self.round_sizes[0] <= size <= self.round_sizes[-1]

    def project(self, size: float, start: float, end: float) -> float:
        low, *_, high = self.round_sizes
        return round(start + (end - start) * math.log(size / low, high / low), 1)

    def format_tick(self, size: int, *_: int) -> str:
        return f"{size / 1e6:g}M" if size >= 1e6 else f"{size / 1e3:g}k" if size >= 1e3 else str(size)
