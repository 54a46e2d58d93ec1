"""select: scores and a vocabulary, from documents or from count tables alone."""

from collections import Counter
from typing import Any

from textcat_spark.config import Config, load_settings
from textcat_spark.corpus import check_labels, resolve_labels
from textcat_spark.counts.census import RecordCounts
from textcat_spark.counts.terms import Classes
from textcat_spark.pipeline.dataset import read_dataset
from textcat_spark.pipeline.job import Job, Path
from textcat_spark.pipeline.manifest import Results
from textcat_spark.pipeline.outputs import write_rejected, write_selection
from textcat_spark.pipeline.recipes import given_text, inherit_text
from textcat_spark.pipeline.sources import Inputs, listed, open_sources
from textcat_spark.runs.count_runs import refuse_overlaps, summed_counts
from textcat_spark.runs.run import Run
from textcat_spark.selection.methods import RANKINGS, check_method
from textcat_spark.selection.vocabulary import Selector
from textcat_spark.settings import SelectSettings
from textcat_spark.training.fit import select_terms
from textcat_spark.training.learner import Learner, count_for_learning


def select(runs: Inputs, output: Path, *, config: Config = None, **options: Any) -> Run:
    """Score the terms of labelled documents or of count runs, and choose a vocabulary."""
    settings, inputs = load_settings(SelectSettings, config, options), listed(runs)
    check_method(settings.method)
    with Job("select", output, settings, [*inputs, settings.user_dict]) as job:
        source: Learner | Selector
        with job.stage("count"):
            sources = open_sources(job, inputs, settings)
            settings = job.adopt(settings, sources.multi_label)
            text = inherit_text(given_text(settings), settings, sources.runs)
            if sources.corpus or settings.method in RANKINGS:
                dataset = read_dataset(job, sources, text.recipe, settings)
                source, records = count_for_learning(dataset.training, settings, job), dataset.records
            else:  # the runs' tables are enough
                refuse_overlaps(sources.runs, job.note)
                dataset, (names, classes, records) = None, _classes(job, sources.runs, settings.multi_label)
                table = job.enter_context(summed_counts(sources.runs, names, classes).cached())
                source = Selector(table, classes, settings)
        with job.stage("select"):
            selection = select_terms(source, settings)
        with job.stage("write"):
            job.writer.write("text.json", text.recipe.to_json())
            write_selection(job.writer, selection)
            if dataset:
                write_rejected(job.writer, dataset.documents, dataset.records)
        return job.publish(Results(sources, records, dataset, text, selection.selector.totals.classes, selection))


def _classes(job: Job, runs: list[Run], multi_label: bool) -> tuple[dict[str, str], Classes, RecordCounts]:
    """Each stored label's class, the classes, and the documents that have none."""
    sizes = sum((Counter(run.manifest["classes"]) for run in runs), Counter[str]())
    spellings = resolve_labels(sizes, drop_single=not multi_label, multi_label=multi_label)
    merged, rejected = Counter[str](), Counter[str]()
    for label, size in sizes.items():
        if label in spellings.classes:
            merged[spellings.classes[label]] += size
        elif not multi_label:
            rejected[spellings.rejected[label]] += size
    job.note(*spellings.notes)
    check_labels(merged, multi_label, separator_given=True)
    documents = sum(run.manifest["documents"]["used"] for run in runs)
    return spellings.classes, Classes.of(merged, documents if multi_label else None), RecordCounts(documents, rejected)
