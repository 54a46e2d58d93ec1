"""evaluate: measure a trained run on labelled documents."""

from typing import Any

from textcat_spark.config import Config, load_settings
from textcat_spark.corpus import TrainedOn
from textcat_spark.counts.terms import Classes
from textcat_spark.pipeline.dataset import read_dataset
from textcat_spark.pipeline.job import Job, Path
from textcat_spark.pipeline.labelling import measure, open_trained
from textcat_spark.pipeline.manifest import Results
from textcat_spark.pipeline.outputs import write_rejected
from textcat_spark.pipeline.recipes import common_text
from textcat_spark.pipeline.sources import Inputs, listed, open_sources
from textcat_spark.runs.run import Run
from textcat_spark.settings import EvaluateSettings


def evaluate(run: Path, data: Inputs, output: Path, *, config: Config = None, **options: Any) -> Run:
    """`run` is a trained run, or a parent that stands for its newest good one."""
    settings, inputs = load_settings(EvaluateSettings, config, options), listed(data)
    with Job("evaluate", output, settings, [run, *inputs]) as job:
        trained, recipe, model = open_trained(job, run)
        vocabulary, known = trained.reader.small_table("vocabulary"), list(model.classes.as_dict())
        with job.stage("read and segment"):
            sources = open_sources(job, inputs, settings, trained=TrainedOn.of(trained.manifest["inputs"], known))
            if sources.runs:
                common_text([trained, *sources.runs])
            dataset = read_dataset(job, sources, recipe, settings, hold_out=1, model_classes=known)
        with job.stage("evaluate"):
            findings = measure(job, model, trained.run_id, dataset.testing, settings.explain)
        with job.stage("write"):
            write_rejected(job.writer, dataset.documents, dataset.records)
        classes, predicted = Classes.of(dataset.census.class_sizes), findings.shares()
        evaluation = findings.evaluation(settings, vocabulary, trained.manifest["terms"]["reduction_rate"])
        return job.publish(
            Results(
                sources,
                dataset.records,
                dataset,
                classes=classes,
                model_run=trained,
                predicted=predicted,
                evaluation=evaluation,
            )
        )
