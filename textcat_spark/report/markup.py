"""Fill the template. Every value is escaped, and the page may run nothing but its own script."""

import base64
import hashlib
import json
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from textcat_spark.report import formats


def fill(values: dict[str, Any]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset), autoescape=True, trim_blocks=True, lstrip_blocks=True, optimized=False
    )
    environment.filters |= {
        "count": formats.count,
        "percent": formats.percent,
        "score": formats.score,
        "clip": formats.clip,
        "literal": lambda value: json.dumps(value, ensure_ascii=False, default=str),
    }
    script = _asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template("page.html").render(
        values, style=Markup(_asset("page.css")), script=Markup(script), script_digest=digest
    )
    return page.encode(errors="replace")


def _asset(name: str) -> str:
    return (files("textcat_spark.report") / "assets" / name).read_text("utf-8")
