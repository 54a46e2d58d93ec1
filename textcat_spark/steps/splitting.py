"""The training and test documents of `train` and `compare`."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from textcat_spark.config import Config, load_settings
from textcat_spark.corpus import check_labels
from textcat_spark.counts.copies import count_shared
from textcat_spark.errors import UserError
from textcat_spark.evaluation.splits import held_out
from textcat_spark.runs.count_runs import refuse_repeats
from textcat_spark.runs.run import Run
from textcat_spark.settings import CompareSettings, CountSettings, TrainSettings
from textcat_spark.steps.accounting import Documents, Side, record_documents, take_census
from textcat_spark.steps.job import Job, Work
from textcat_spark.steps.sources import Inputs, Sources, listed, quote_all
from textcat_spark.text.recipe import Recipe

S = TypeVar("S", TrainSettings, CompareSettings)


def with_test(kind: type[S], test: Inputs | None, config: Config, options: dict[str, Any]) -> tuple[S, list[Any]]:
    """The settings and the test inputs. Those may be DataFrames, which no setting can hold."""
    inputs = listed(test) if test is not None else []
    paths = {"test": [item for item in inputs if isinstance(item, str)]} if inputs else {}
    settings = load_settings(kind, config, options | paths)
    return settings, inputs or settings.test


@dataclass(frozen=True)
class Split:
    documents: Documents
    training: Side
    testing: Side


class Splitter:
    """Test documents come from inputs of their own, or else are held out."""

    def __init__(self, job: Work, inputs: list[Any], test_inputs: list[Any], settings: CountSettings) -> None:
        self._job, self._settings = job, settings
        self.main = Sources.open(job, inputs, settings)
        self.test = Sources.open(job, test_inputs, settings) if test_inputs else None
        self.all = list(filter(None, [self.main, self.test]))
        refuse_repeats(self.runs)

    @property
    def runs(self) -> list[Run]:
        return [run for sources in self.all for run in sources.runs]

    def split(self, recipe: Recipe, fraction: float, quote: bool) -> Split:
        job, seed, limit = self._job, self._settings.seed, self._settings.max_rejected

        def is_test(hashes: np.ndarray) -> np.ndarray:
            return held_out(hashes, fraction, seed)

        if self.test:
            trained, [training] = take_census(job, self.main.blocks(recipe), limit)
            tested, [testing] = take_census(job, self.test.blocks(recipe, quote_all if quote else None), limit)
            split = Split(trained + tested, training, testing)
            check_labels(split.training.census.class_sizes)
            if not split.testing.census.documents:
                raise UserError("--test has no usable document. Check its path and columns.")
            return split
        sides = [
            lambda block: block.where(~is_test(block.chosen_hashes)),
            lambda block: block.where(is_test(block.chosen_hashes)),
        ]
        documents, measured = take_census(job, self.main.blocks(recipe, is_test if quote else None), limit, sides)
        split = Split(documents, *measured)
        check_labels((split.training.census + split.testing.census).class_sizes)
        if len(split.training.census.class_sizes) < 2:
            raise UserError(
                "The hold-out leaves fewer than two classes to train on. Add documents, or pass --test-fraction 0."
            )
        return split

    def record(self, job: Job, split: Split) -> None:
        job.manifest |= {"inputs": self.main.inputs, "test_inputs": self.test.inputs if self.test else []}
        record_documents(job, split.documents, [sources.corpus for sources in self.all])
        job.manifest["documents"] |= {
            "training": split.training.census.documents,
            "test": split.testing.census.documents,
        }
        if self.test:
            tested, trained = (side.blocks.map(lambda b: b.chosen_hashes) for side in (split.testing, split.training))
            if shared := count_shared(tested, trained, split.documents.intake.used):
                job.note(f"{shared:,} test documents are also training documents, which flatters the scores.")
