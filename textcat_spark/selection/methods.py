"""What `--method` may name: a score of the counts, or a ranking that needs the documents."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from textcat_spark.core.examples import TrainingSet
from textcat_spark.errors import UserError
from textcat_spark.selection.elimination import Ranking, eliminate
from textcat_spark.selection.scores import SCORES


class Picked(Protocol):
    @property
    def terms(self) -> np.ndarray:
        """Column numbers, in the order of their merit."""


# It is given the raw counts of the terms that a score put first. Rough-set reduction is one too.
type DocumentSelector[P: Picked] = Callable[[TrainingSet], P]

RANKINGS: dict[str, DocumentSelector[Ranking]] = {"rfe": eliminate}


def check_method(name: str | None) -> None:
    if name is not None and name not in SCORES | RANKINGS:
        names = ", ".join([*SCORES, *RANKINGS])
        raise UserError(f"Unknown method {name!r}. Choose from {names}, or add it with register_score.")
