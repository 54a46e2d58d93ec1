"""load_model: label a few strings in this process, without Spark."""

import os
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from textcat_spark.core.work import Work
from textcat_spark.errors import UserError
from textcat_spark.model.predictions import Verdicts, label_texts
from textcat_spark.runs.model_files import Trained
from textcat_spark.runs.trained import open_trained
from textcat_spark.settings import VerdictSettings


class Predictor:
    """A trained model in this process. Only loading one from a remote file system needs Spark."""

    def __init__(self, trained: Trained) -> None:
        self.run, self.run_id = trained.run, trained.run_id  # no run for a model alone
        self._recipe, self._model = trained.recipe, trained.model

    def predict(
        self, texts: str | Sequence[str], top_n: int | None = None, explain: bool = False
    ) -> list[dict[str, Any]]:
        """For each text: prediction, probability and known_terms, and what thresholds and the options add."""
        settings = VerdictSettings.parse({"top_n": top_n, "explain": explain})
        try:
            strings = pa.array([texts] if isinstance(texts, str) else texts, pa.string())
        except (pa.ArrowException, UnicodeError) as error:
            raise UserError(f"Texts must be strings of valid Unicode: {error}.") from None
        return label_texts(strings, self._recipe, self._model, Verdicts.of(self._model, settings)).to_pylist()


def load_model(run: str | os.PathLike[str]) -> Predictor:
    """`run` is a trained run, a parent that stands for its newest good one, or a run's `model/` alone."""
    with Work() as work:
        return Predictor(open_trained(work, run, in_memory=True))
