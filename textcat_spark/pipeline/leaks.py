"""Say where test documents had a part in what is measured on them."""

from textcat_spark.core.work import Work
from textcat_spark.counts.copies import Texts, count_shared
from textcat_spark.pipeline.dataset import Dataset
from textcat_spark.pipeline.sources import Sources
from textcat_spark.runs.blocks import read_hashes
from textcat_spark.runs.history import Sibling
from textcat_spark.runs.run import Run
from textcat_spark.storage.locations import locate


def note_leaks(work: Work, sources: Sources, dataset: Dataset) -> None:
    if sources.test and (shared := count_shared(dataset.testing.texts, dataset.training.texts)):
        work.note(f"{shared:,} test documents are also training documents, which flatters the scores.")


def note_vocabulary_leaks(work: Work, tested: Texts, terms_run: Run) -> None:
    """`terms_run` is the run that chose the vocabulary."""
    advice = "Measure on other documents with --test."
    if not (runs := _with_its_hashes(terms_run)):
        work.note(f"Any test documents that helped to choose --vocabulary are a leak, and flatter the scores. {advice}")
        return
    chose = Texts(read_hashes(runs).map(lambda lot: lot[1]), terms_run.manifest["documents"]["used"])
    if shared := count_shared(tested, chose):
        work.note(f"{shared:,} test documents helped to choose --vocabulary: this leak flatters the scores. {advice}")


def _with_its_hashes(run: Run) -> list[Run]:
    """The run itself, or else the count runs that it read, if they are all still there."""
    if run.manifest.get("hash_table"):
        return [run]
    inputs = run.manifest["inputs"]
    found = [(Sibling.at(locate(entry["path"])), entry["run_id"]) for entry in inputs if "run_id" in entry]
    counted = [each.run for each, run_id in found if each.run and each.run.run_id == run_id and not each.fault()]
    return counted if len(counted) == len(inputs) else []
