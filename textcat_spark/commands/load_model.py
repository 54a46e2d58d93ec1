"""load_model: label a few strings in this process, without Spark."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from textcat_spark.core.work import Work
from textcat_spark.errors import UserError
from textcat_spark.model.model import Model
from textcat_spark.model.predictions import Verdicts, label_texts
from textcat_spark.pipeline.job import Path
from textcat_spark.pipeline.labelling import open_trained
from textcat_spark.runs.run import Run
from textcat_spark.settings import PredictSettings
from textcat_spark.text.recipe import Recipe


class Predictor:
    """A trained run in this process. Only a kNN run, or one on a remote file system, starts Spark."""

    def __init__(self, run: Run, recipe: Recipe, model: Model) -> None:
        self.run, self._recipe, self._model = run, recipe, model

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
    with Work() as work:
        trained, recipe, model = open_trained(work, run)
        return Predictor(trained, recipe, model.in_memory())
