"""evaluate: measure a trained run on labelled documents."""

from typing import Any

from textcat_spark.config import Config, load_settings
from textcat_spark.corpus import TrainedOn
from textcat_spark.errors import UserError
from textcat_spark.pipeline.baseline import against_baseline, check_readable, open_baseline
from textcat_spark.pipeline.dataset import read_dataset
from textcat_spark.pipeline.job import Job, Path
from textcat_spark.pipeline.labelling import measure, refuse_other_labelling, training_texts
from textcat_spark.pipeline.manifest import Results
from textcat_spark.pipeline.outputs import write_rejected
from textcat_spark.pipeline.recipes import common_text
from textcat_spark.pipeline.sources import Inputs, listed, open_sources
from textcat_spark.runs.run import Run
from textcat_spark.runs.trained import open_trained
from textcat_spark.settings import EvaluateSettings


def evaluate(run: Path, data: Inputs, output: Path, *, config: Config = None, **options: Any) -> Run:
    """`run` is a trained run, or a parent that stands for its newest good one."""
    settings, inputs = load_settings(EvaluateSettings, config, options), listed(data)
    with Job("evaluate", output, settings, [run, *inputs]) as job:
        trained = open_trained(job, run)
        if not (stored := trained.run):
            raise UserError(f"{trained.path} is a model alone, with no list of what it was trained on. Give its run.")
        settings = job.adopt(settings, trained.model.classes.multi_label)
        baseline = open_baseline(job, settings.baseline, trained)
        vocabulary, known = stored.reader.small_table("vocabulary"), list(trained.model.classes.as_dict())
        with job.stage("read and segment"):
            sources = open_sources(job, inputs, settings, trained=TrainedOn.of(trained.inputs, known))
            refuse_other_labelling(trained, sources.multi_label)
            if sources.runs:
                common_text([stored, *sources.runs])
            check_readable(baseline, sources, trained.recipe)
            dataset = read_dataset(job, sources, trained.recipe, settings, hold_out=1, model_classes=known)
        with job.stage("evaluate"):
            seen = training_texts(job, trained)
            findings, figures = measure(job, trained, dataset.testing, settings, seen)
            figures["reduction_rate"] = stored.manifest["terms"]["reduction_rate"]
            if baseline:
                figures["baseline"] = against_baseline(job, trained, seen, baseline, sources, dataset)
        with job.stage("write"):
            write_rejected(job.writer, dataset.documents, dataset.records)
        return job.publish(
            Results(
                sources,
                dataset.records,
                dataset,
                classes=dataset.whole.classes,
                trained=trained,
                predicted=findings.shares(),
                evaluation=findings.evaluation(figures, settings, vocabulary),
            )
        )
