"""evaluate: measure a trained run on labelled documents."""

from typing import Any

from textcat_spark.config import Config, load_settings
from textcat_spark.errors import UserError
from textcat_spark.runs.run import Run
from textcat_spark.settings import EvaluateSettings
from textcat_spark.steps.accounting import record_documents, take_census
from textcat_spark.steps.job import Job, Path
from textcat_spark.steps.labelling import measure, write_evaluation
from textcat_spark.steps.recipes import common_recipe
from textcat_spark.steps.sources import Inputs, Sources, listed, quote_all
from textcat_spark.steps.trained import open_trained


def evaluate(run: Path, data: Inputs, output: Path, *, config: Config = None, **options: Any) -> Run:
    """`run` is a trained run, or a parent that stands for its newest good one."""
    settings, inputs = load_settings(EvaluateSettings, config, options), listed(data)
    with Job("evaluate", output, settings, [run, *inputs]) as job:
        trained, recipe, model = open_trained(run, job)
        vocabulary = trained.reader.small_table("vocabulary")
        with job.stage("read and segment"):
            sources = Sources.open(job, inputs, settings)
            if sources.runs:
                common_recipe([trained, *sources.runs])
            quote = quote_all if settings.report_text else None
            documents, [used] = take_census(job, sources.blocks(recipe, quote), settings.max_rejected)
            if not documents.intake.used:
                raise UserError("The input has no usable document. Check the path and the columns.")
        with job.stage("evaluate"):
            findings = measure(job, model, trained.run_id, used.blocks, settings.explain)
        with job.stage("write"):
            job.manifest |= {
                "inputs": sources.inputs,
                "classes": dict(sorted(used.census.class_sizes.items())),
            }
            job.manifest |= {key: trained.manifest[key] for key in ("terms", "top_terms")}
            record_documents(job, documents, [sources.corpus])
            write_evaluation(job, findings, vocabulary, settings)
        return job.publish()
