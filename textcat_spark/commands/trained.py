"""Open a trained run, for a job or to label a few strings without Spark."""

import logging
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from textcat_spark.commands.job import Job, Path
from textcat_spark.errors import UserError
from textcat_spark.learning.model import Model
from textcat_spark.learning.predictions import Verdicts, label_texts
from textcat_spark.runs.model_files import read_trained
from textcat_spark.runs.run import Run, read_consistently
from textcat_spark.settings import PredictSettings
from textcat_spark.text.recipe import Recipe


def open_trained(path: Path, job: Job | None = None) -> tuple[Run, Recipe, Model]:
    run, recipe, model = read_consistently(path, "train", read_trained)
    if not run.manifest["passed"]:
        warn = job.note if job else logging.getLogger("textcat_spark").warning
        warn(f"{run.folder} did not pass its gates, and is used only because it was named.")
    if job:
        job.manifest["model"] = {
            "path": run.path,
            "run_id": run.run_id,
            "predicted": run.manifest["predicted"],
        }
    return run, recipe, model


class Predictor:
    """A trained run in this process. Only a kNN run, or one on a remote file system, starts Spark."""

    def __init__(self, run: Path) -> None:
        self.run, self._recipe, model = open_trained(run)
        self._model = model.in_memory()

    def predict(
        self, texts: str | Sequence[str], top_n: int | None = None, explain: bool = False
    ) -> list[dict[str, Any]]:
        """For each text: prediction, probability and known_terms, and what the options add."""
        PredictSettings.parse({"top_n": top_n, "explain": explain})
        try:
            strings = pa.array([texts] if isinstance(texts, str) else texts, pa.string())
        except (pa.ArrowException, UnicodeError) as error:
            raise UserError(f"Texts must be strings of valid Unicode: {error}.") from None
        return label_texts(strings, self._recipe, self._model, Verdicts(top_n, explain)).to_pylist()


def load_model(run: Path) -> Predictor:
    """`run` is a trained run, or a parent that stands for its newest good one."""
    return Predictor(run)
