"""select: scores and a vocabulary from count tables alone."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from textcat_spark.config import Config, load_settings
from textcat_spark.corpus import check_labels, resolve_labels
from textcat_spark.counts.census import RecordCounts
from textcat_spark.counts.terms import Classes
from textcat_spark.errors import UserError
from textcat_spark.pipeline.job import Job, Path
from textcat_spark.pipeline.manifest import Results
from textcat_spark.pipeline.outputs import write_selection
from textcat_spark.pipeline.recipes import common_text
from textcat_spark.pipeline.sources import Sources, listed
from textcat_spark.runs.count_runs import count_runs, refuse_overlaps, refuse_repeats, summed_counts
from textcat_spark.runs.run import Run
from textcat_spark.selection.scores import find_score
from textcat_spark.selection.vocabulary import Selector
from textcat_spark.settings import SelectSettings
from textcat_spark.training.fit import select_terms


def select(runs: Path | Sequence[Path], output: Path, *, config: Config = None, **options: Any) -> Run:
    """Sum the tables of some count runs, score their terms, and choose a vocabulary."""
    settings, paths = load_settings(SelectSettings, config, options), listed(runs)
    find_score(settings.method or "chi")
    with Job("select", output, settings, paths) as job:
        with job.stage("sum counts"):
            counted = [run for path in paths for run in _count_runs(job, path)]
            refuse_repeats(counted)
            text = common_text(counted)
            refuse_overlaps(counted, job.note)
            names, classes, records = _classes(job, counted)
            selector = Selector(job.enter_context(summed_counts(counted, names, classes).cached()), classes, settings)
        with job.stage("select"):
            selection = select_terms(selector, settings)
        with job.stage("write"):
            job.writer.write("text.json", text.recipe.to_json())
            write_selection(job.writer, selection)
        return job.publish(Results(Sources(None, counted), records, text=text, classes=classes, selection=selection))


def _count_runs(job: Job, path: Any) -> list[Run]:
    if isinstance(path, str) and (runs := count_runs(path, job.note)):
        job.explain_failures_by(*(run.fault for run in runs))
        return runs
    raise UserError(f"{path} is not a complete count run. Run count first, and give its --output.")


def _classes(job: Job, runs: list[Run]) -> tuple[dict[str, str], Classes, RecordCounts]:
    """Each stored label's class, the classes, and the documents that have none."""
    sizes = sum((Counter(run.manifest["classes"]) for run in runs), Counter[str]())
    spellings, merged, rejected = resolve_labels(sizes), Counter[str](), Counter[str]()
    for label, size in sizes.items():
        if label in spellings.classes:
            merged[spellings.classes[label]] += size
        else:
            rejected[spellings.rejected[label]] += size
    job.note(*spellings.notes)
    check_labels(merged)
    return spellings.classes, Classes.of(merged), RecordCounts(sizes.total(), rejected)
