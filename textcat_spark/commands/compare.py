"""compare: methods × vocabulary sizes × reduction × classifiers, from one pass over the text."""

from typing import Any

import pyarrow as pa

from textcat_spark.classifiers import find_classifier
from textcat_spark.config import Config
from textcat_spark.counts.terms import Classes
from textcat_spark.evaluation.comparison import run_grid, summarise
from textcat_spark.learning.learner import fit_settings
from textcat_spark.report import Report
from textcat_spark.runs.files import to_json
from textcat_spark.runs.run import Run
from textcat_spark.runs.schemas import RESULTS
from textcat_spark.selection.scores import find_score
from textcat_spark.settings import CompareSettings
from textcat_spark.steps.accounting import write_classes
from textcat_spark.steps.job import Job, Path
from textcat_spark.steps.recipes import given_recipe, record_recipe, resolve_recipe
from textcat_spark.steps.sources import Inputs, listed
from textcat_spark.steps.splitting import Splitter, with_test


def compare(data: Inputs, output: Path, *, test: Inputs | None = None, config: Config = None, **options: Any) -> Run:
    """Cross-validate a grid of settings, or measure it on `test`. Each fold learns from its training part only."""
    inputs = listed(data)
    settings, test_inputs = with_test(CompareSettings, test, config, options)
    for method in settings.methods:
        find_score(method)
    fits = {name: fit_settings(find_classifier(name), settings) for name in settings.classifiers}
    with Job("compare", output, settings, [*inputs, *test_inputs]) as job:
        with job.stage("read and segment"):
            asked = given_recipe(settings)
            splitter = Splitter(job, inputs, test_inputs, settings)
            recipe = resolve_recipe(asked, settings, splitter.runs)
            split = splitter.split(recipe, fraction=0, quote=False)
            training, testing = split.training, split.testing
        with job.stage("compare"):
            size = training.census + testing.census
            rows = run_grid(training.blocks, testing.blocks if test_inputs else None, size, settings)
        with job.stage("write"):
            job.manifest["classifiers"] = {name: fit.model_dump(exclude_none=True) for name, fit in fits.items()}
            record_recipe(job, "text.json", recipe, splitter.runs)
            splitter.record(job, split)
            write_classes(job, Classes.of(training.census.class_sizes))
            job.writer.small_table("results", pa.Table.from_pylist(rows, RESULTS))
            metrics = {"settings": summarise(rows, (testing if test_inputs else training).census.documents)}
            job.writer.write("metrics.json", to_json(metrics))
            job.writer.write("report.html", Report(job.manifest, metrics).render())
        return job.publish()
