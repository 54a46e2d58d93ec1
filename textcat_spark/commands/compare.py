"""compare: methods × vocabulary sizes × reduction × classifiers, from one pass over the text."""

from typing import Any

import pyarrow as pa

from textcat_spark.classifiers import find_classifier
from textcat_spark.config import Config
from textcat_spark.model.findings import Evaluation
from textcat_spark.pipeline.dataset import read_dataset
from textcat_spark.pipeline.job import Job, Path
from textcat_spark.pipeline.leaks import note_leaks
from textcat_spark.pipeline.manifest import Results
from textcat_spark.pipeline.outputs import write_classes, write_rejected
from textcat_spark.pipeline.recipes import given_text, inherit_text
from textcat_spark.pipeline.sources import Inputs, listed, open_sources, with_test
from textcat_spark.runs.run import Run
from textcat_spark.runs.schemas import RESULTS
from textcat_spark.selection.methods import check_method
from textcat_spark.settings import CompareSettings
from textcat_spark.training.comparison import against_the_best, run_grid, summarise
from textcat_spark.training.learner import fit_settings


def compare(data: Inputs, output: Path, *, test: Inputs | None = None, config: Config = None, **options: Any) -> Run:
    """Cross-validate a grid of settings, or measure it on `test`. Each fold learns from its training part only."""
    inputs = listed(data)
    settings, tests = with_test(CompareSettings, test, config, options)
    for method in settings.methods:
        check_method(method)
    fits = {name: fit_settings(find_classifier(name, settings.multi_label), settings) for name in settings.classifiers}
    with Job("compare", output, settings, [*inputs, *tests]) as job:
        with job.stage("read and segment"):
            text = given_text(settings)
            sources = open_sources(job, inputs, settings, tests)
            settings = job.adopt(settings, sources.multi_label)
            for name in fits:
                find_classifier(name, settings.multi_label)
            text = inherit_text(text, settings, sources.all_runs)
            dataset = read_dataset(job, sources, text.recipe, settings)
            training, testing = dataset.training, dataset.testing
            note_leaks(job, sources, dataset)
        with job.stage("compare"):
            sides = training.blocks, testing.blocks if tests else None
            rows = run_grid(*sides, dataset.census, settings, at_least_one=not training.census.unlabelled)
            summary = summarise(rows, (testing if tests else training).census.documents)
            evaluation = Evaluation({"settings": against_the_best(summary, rows)})
        with job.stage("write"):
            classes = training.classes
            job.writer.write("text.json", text.recipe.to_json())
            job.writer.small_table("results", pa.Table.from_pylist(rows, RESULTS))
            write_classes(job.writer, classes)
            write_rejected(job.writer, dataset.documents, dataset.records)
        return job.publish(
            Results(sources, dataset.records, dataset, text, classes, evaluation=evaluation, compared=fits)
        )
