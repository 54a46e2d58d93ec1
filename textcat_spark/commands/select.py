"""select: scores and a vocabulary from count tables alone."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from textcat_spark.arrays import places_in_group
from textcat_spark.commands.accounting import write_classes
from textcat_spark.commands.job import Job, Path
from textcat_spark.commands.sources import (
    Sources,
    check_summable,
    common_recipe,
    count_runs,
    listed,
    record_recipe,
)
from textcat_spark.config import Config, load_settings
from textcat_spark.corpus import check_labels
from textcat_spark.counts.table import Classes, TermCounts, summed
from textcat_spark.engine.tables import read_parquet
from textcat_spark.errors import UserError
from textcat_spark.runs.run import Run
from textcat_spark.runs.tables import COUNTS, VOCABULARY, scores_schema, write_large, write_small
from textcat_spark.selection.scores import SCORES, find_score
from textcat_spark.selection.vocabulary import Selector, Vocabulary
from textcat_spark.settings import SelectionSettings, SelectSettings

TOP_TERMS_PER_CLASS = 12
_BYTES_PER_ROW = 8  # of a compressed count table, roughly


def select(runs: Path | Sequence[Path], output: Path, *, config: Config = None, **options: Any) -> Run:
    """Sum the tables of some count runs, score their terms, and choose a vocabulary."""
    settings, paths = load_settings(SelectSettings, config, options), listed(runs)
    method, top_k = selection_defaults(settings)
    find_score(method)
    with Job("select", output, settings, paths) as job:
        with job.stage("sum counts"):
            counted = [run for path in paths for run in _count_runs(job, path)]
            check_summable(counted)
            recipe = common_recipe(counted)
            classes = Classes.of(sum((Counter(run.manifest["classes"]) for run in counted), Counter()))
            check_labels(classes.as_dict())
            rows = read_parquet([run.part("counts").pattern for run in counted], COUNTS)
            tables = rows.map(lambda batch: TermCounts.from_rows(batch, classes))
            size = sum(n for run in counted for path, n in run.manifest["files"].items() if path.startswith("counts/"))
            selector = Selector(job.enter_context(summed(tables, size // _BYTES_PER_ROW).cached()), classes, settings)
        with job.stage("select"):
            vocabulary = choose(selector, method, top_k, settings)
        with job.stage("write"):
            documents = int(classes.sizes.sum())
            job.manifest["settings"] |= {"method": method, "top_k": top_k}
            job.manifest["inputs"] = Sources(None, counted).inputs
            job.manifest["documents"] = {"read": documents, "used": documents, "rejected": 0}
            record_recipe(job, job.folder, recipe, counted)
            write_classes(job, classes)
            write_selection(job, selector, vocabulary)
        return job.publish()


def _count_runs(job: Job, path: Any) -> list[Run]:
    if isinstance(path, str) and (runs := count_runs(job, path)):
        return runs
    raise UserError(f"{path} is not a complete count run. Run count first, and give its --output.")


def selection_defaults(settings: SelectionSettings) -> tuple[str, int | None]:
    """The method and the size, where there is no classifier to choose them for."""
    return settings.method or "chi", settings.top_k or (5000 if settings.min_score is None else None)


def choose(selector: Selector, method: str, top_k: int | None, settings: SelectionSettings) -> Vocabulary:
    vocabulary = selector.choose(method, top_k, settings.min_score)
    if not len(vocabulary):
        limits = f"--min-df {settings.min_df}, --max-df {settings.max_df:g}"
        limits += "" if settings.min_score is None else f", --min-score {settings.min_score:g}"
        raise UserError(
            f"None of the corpus's {selector.totals.n_terms:,} terms passes {limits}. Loosen these, or check the text."
        )
    return vocabulary


def write_selection(job: Job, selector: Selector, vocabulary: Vocabulary) -> None:
    classes = selector.totals.classes
    write_large(job.folder / "scores", selector.all_scores(), iter, scores_schema(list(SCORES)))
    write_small(job.folder / "vocabulary", vocabulary.rows(classes).cast(VOCABULARY))
    leading = np.flatnonzero((places_in_group(vocabulary.classes) < TOP_TERMS_PER_CLASS) & (vocabulary.classes >= 0))
    top_terms: dict[str, list[str]] = {label: [] for label in classes.as_dict()}
    for row in vocabulary.take(leading).rows(classes).to_pylist():
        top_terms[row["label"]].append(row["term"])
    before = selector.totals.n_terms
    rate = 1 - int(np.count_nonzero(vocabulary.frequencies)) / before
    job.manifest |= {
        "terms": {"counted": before, "selected": len(vocabulary), "reduction_rate": rate},
        "top_terms": top_terms,
    }
