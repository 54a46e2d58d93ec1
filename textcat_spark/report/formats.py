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


def clip(value: object, length: int = 48) -> str:
    """Bounded, and without characters that XML refuses or that reorder the text around them.

    The middle is what goes, because paths and nested labels differ at their ends.
    """
    text = str(value)
    if len(text) > length:
        text = f"{text[: length // 2]}…{text[1 - length // 2 :]}"
    return _CONTROL.sub(" ", text)
