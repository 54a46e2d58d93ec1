"""Figures and corpus text as the page prints them."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")


def count(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


def percent(share: float | None, unit: str = "%") -> str:
    return "–" if share is None else f"{100 * share:.1f}{unit}"


def score(value: float | None) -> str:
    if value is None:
        return "–"
    return count(value) if abs(value) >= 1000 else f"{value:#.4g}"


def plain(text: str) -> str:
    """Without characters that XML refuses or that reorder the text around them."""
    return _CONTROL.sub(" ", text)


def clip(value: object, length: int = 48) -> str:
    """Plain and bounded. The middle is what goes, because paths and nested labels differ at their ends."""
    text = str(value)
    if len(text) > length:
        text = f"{text[: length // 2]}…{text[1 - length // 2 :]}"
    return plain(text)


def in_reading_order(label: str) -> tuple[float, list[str], str]:
    """A sort key: labels that are numbers by value, then the others, with 类别2 before 类别10."""
    value = float(label) if re.fullmatch(r"-?\d+(\.\d+)?", label) else float("inf")
    pieces = re.split(r"(\d+)", label)
    return value, [piece.zfill(20) if place % 2 else piece for place, piece in enumerate(pieces)], label
