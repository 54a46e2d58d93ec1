"""count: segment a whole corpus, and keep its blocks and its term × class table."""

from typing import Any

from textcat_spark.config import Config, load_settings
from textcat_spark.corpus import check_labels
from textcat_spark.counts.terms import Classes, count_terms
from textcat_spark.runs.blocks import write_blocks
from textcat_spark.runs.run import Run
from textcat_spark.settings import CountSettings
from textcat_spark.steps.accounting import record_documents, take_census, write_classes, write_counts
from textcat_spark.steps.job import Job, Path
from textcat_spark.steps.recipes import given_recipe, record_recipe, resolve_recipe
from textcat_spark.steps.sources import Inputs, Sources, listed


def count(data: Inputs, output: Path, *, config: Config = None, **options: Any) -> Run:
    """Count each term's documents by class. `select`, `train` and `compare` take the run as an input."""
    settings, inputs = load_settings(CountSettings, config, options), listed(data)
    with Job("count", output, settings, inputs) as job:
        with job.stage("read and segment"):
            asked = given_recipe(settings)
            sources = Sources.open(job, inputs, settings)
            recipe = resolve_recipe(asked, settings, sources.runs)
            documents, [used] = take_census(job, sources.blocks(recipe), settings.max_rejected)
            blocks, census = used.blocks, used.census
            if len(census.class_sizes) == 1:  # one quiet day must not fail a schedule
                job.note(
                    f"Every document is in class {next(iter(census.class_sizes))}, so this run cannot train alone."
                )
            else:
                check_labels(census.class_sizes)
        with job.stage("count"):
            classes = Classes.of(census.class_sizes)
            write_counts(job, count_terms(blocks, classes, census.block_terms), classes)
        with job.stage("write"):
            job.manifest |= {
                "inputs": sources.inputs,
                "hash_table": "hashes",
                "fingerprint": f"{census.documents}-{census.fingerprint:016x}",
            }
            record_recipe(job, "text.json", recipe, sources.runs)
            record_documents(job, documents, [sources.corpus])
            write_classes(job, classes)
            write_blocks(job.writer, blocks)
        return job.publish()
