"""Term selection and document classification on Spark."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from textcat_spark.errors import GateError, UserError

if TYPE_CHECKING:
    from textcat_spark.commands.audit import audit
    from textcat_spark.commands.compare import compare
    from textcat_spark.commands.count import count
    from textcat_spark.commands.evaluate import evaluate
    from textcat_spark.commands.export import export
    from textcat_spark.commands.load_model import load_model
    from textcat_spark.commands.predict import predict
    from textcat_spark.commands.register_score import register_score
    from textcat_spark.commands.select import select
    from textcat_spark.commands.train import train
    from textcat_spark.commands.udf import udf
    from textcat_spark.runs.history import open_run

__version__ = "0.3.0"
__all__ = [
    "GateError", "UserError", "audit", "compare", "count", "evaluate", "export", "load_model", "open_run", "predict",
    "register_score", "select", "train", "udf",
]  # fmt: skip

# Imported on first use, so that --help is instant and a worker loads only what its task needs.
_HOMES = {"open_run": "runs.history"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_HOMES.get(name, f'commands.{name}')}:{name}")
