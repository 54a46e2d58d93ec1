"""select: scores and a vocabulary from count tables alone."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from textcat_spark.config import Config, load_settings
from textcat_spark.corpus import check_labels
from textcat_spark.counts.terms import Classes, TermCounts, summed
from textcat_spark.errors import UserError
from textcat_spark.runs.count_runs import count_runs, refuse_overlaps, refuse_repeats
from textcat_spark.runs.files import read_large_table
from textcat_spark.runs.run import Run
from textcat_spark.selection.scores import find_score
from textcat_spark.selection.vocabulary import Selector
from textcat_spark.settings import SelectSettings
from textcat_spark.steps.accounting import write_classes
from textcat_spark.steps.job import Job, Path
from textcat_spark.steps.recipes import common_recipe, record_recipe
from textcat_spark.steps.selecting import choose, selection_defaults, write_selection
from textcat_spark.steps.sources import Sources, listed

_BYTES_PER_ROW = 8  # of a compressed count table, roughly


def select(runs: Path | Sequence[Path], output: Path, *, config: Config = None, **options: Any) -> Run:
    """Sum the tables of some count runs, score their terms, and choose a vocabulary."""
    settings, paths = load_settings(SelectSettings, config, options), listed(runs)
    method, top_k = selection_defaults(settings)
    find_score(method)
    with Job("select", output, settings, paths) as job:
        with job.stage("sum counts"):
            counted = [run for path in paths for run in _count_runs(job, path)]
            refuse_repeats(counted)
            recipe = common_recipe(counted)
            classes = Classes.of(sum((Counter(run.manifest["classes"]) for run in counted), Counter()))
            check_labels(classes.as_dict())
            refuse_overlaps(counted, job.note)
            tables = read_large_table(
                [file for run in counted for file in run.reader.files("counts")],
                lambda _, table: (TermCounts.from_rows(rows, classes) for rows in table.iter_batches(1 << 18)),
            )
            size = sum(n for run in counted for path, n in run.manifest["files"].items() if path.startswith("counts/"))
            selector = Selector(job.enter_context(summed(tables, size // _BYTES_PER_ROW).cached()), classes, settings)
        with job.stage("select"):
            vocabulary = choose(selector, method, top_k, settings)
        with job.stage("write"):
            documents = int(classes.sizes.sum())
            job.manifest["settings"] |= {"method": method, "top_k": top_k}
            job.manifest["inputs"] = Sources(None, counted).inputs
            job.manifest["documents"] = {"read": documents, "used": documents, "rejected": 0}
            record_recipe(job, "text.json", recipe, counted)
            write_classes(job, classes)
            write_selection(job, selector, vocabulary)
        return job.publish()


def _count_runs(job: Job, path: Any) -> list[Run]:
    if isinstance(path, str) and (runs := count_runs(path, job.note)):
        return runs
    raise UserError(f"{path} is not a complete count run. Run count first, and give its --output.")
