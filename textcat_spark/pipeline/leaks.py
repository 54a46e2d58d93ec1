"""Say where test documents also had a part in training."""

import numpy as np

from textcat_spark.core.parts import Parts
from textcat_spark.core.work import Work
from textcat_spark.counts.copies import count_shared
from textcat_spark.pipeline.dataset import Dataset
from textcat_spark.pipeline.sources import Sources
from textcat_spark.runs.blocks import read_hashes
from textcat_spark.runs.history import Sibling
from textcat_spark.runs.run import Run
from textcat_spark.storage.locations import locate
from textcat_spark.training.learner import Labelled


def note_leaks(work: Work, sources: Sources, dataset: Dataset, terms_run: Run | None = None) -> None:
    """`terms_run` is the run that chose the vocabulary."""
    tested = _hashes(dataset.testing)
    if sources.test and (shared := count_shared(tested, _hashes(dataset.training), dataset.records.used)):
        work.note(f"{shared:,} test documents are also training documents, which flatters the scores.")
    if terms_run is None or not dataset.testing.census.documents:
        return
    inputs, advice = terms_run.manifest["inputs"], "Measure on other documents with --test."
    found = [(Sibling.at(locate(entry["path"])), entry["run_id"]) for entry in inputs if "run_id" in entry]
    counted = [each.run for each, run_id in found if each.run and each.run.run_id == run_id and not each.fault()]
    if len(counted) < len(inputs):
        work.note(f"Any test documents that helped to choose --vocabulary are a leak, and flatter the scores. {advice}")
    elif shared := count_shared(
        tested, read_hashes(counted).map(lambda lot: lot[1]), terms_run.manifest["documents"]["used"]
    ):
        work.note(f"{shared:,} test documents helped to choose --vocabulary: this leak flatters the scores. {advice}")


def _hashes(documents: Labelled) -> Parts[np.ndarray]:
    return documents.blocks.map(lambda block: block.chosen_hashes)
