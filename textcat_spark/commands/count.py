"""count: segment a whole corpus, and keep its blocks and its term × class table."""

from typing import Any

from textcat_spark.config import Config, load_settings
from textcat_spark.counts.terms import count_terms
from textcat_spark.pipeline.dataset import read_dataset
from textcat_spark.pipeline.job import Job, Path
from textcat_spark.pipeline.manifest import Results
from textcat_spark.pipeline.outputs import write_classes, write_counts, write_rejected
from textcat_spark.pipeline.recipes import given_text, inherit_text, text_of_siblings
from textcat_spark.pipeline.sources import Inputs, listed, open_sources
from textcat_spark.runs.blocks import write_blocks
from textcat_spark.runs.run import Run
from textcat_spark.settings import CountSettings


def count(data: Inputs, output: Path, *, config: Config = None, **options: Any) -> Run:
    """Count each term's documents by class. `select`, `train` and `compare` take the run as an input."""
    settings, inputs = load_settings(CountSettings, config, options), listed(data)
    with Job("count", output, settings, inputs) as job:
        with job.stage("read and segment"):
            text = given_text(settings)
            sources = open_sources(job, inputs, settings)
            settings = job.adopt(settings, sources.multi_label)
            if sources.runs:
                text = inherit_text(text, settings, sources.runs)
            else:
                text = text_of_siblings(text, settings, job.output, job.note)
            dataset = read_dataset(job, sources, text.recipe, settings, is_whole_corpus=False)
            blocks, classes = dataset.training.blocks, dataset.training.classes
            if len(classes) == 1:  # one quiet day must not fail a schedule
                kind = "labelled document" if settings.multi_label else "document"
                job.note(f"Every {kind} is in class {classes.labels[0]}, so this run cannot train alone.")
        with job.stage("count"):
            write_counts(job.writer, count_terms(blocks, classes, dataset.training.census.block_terms), classes)
        with job.stage("write"):
            job.writer.write("text.json", text.recipe.to_json())
            write_classes(job.writer, classes)
            write_blocks(job.writer, blocks)
            write_rejected(job.writer, dataset.documents, dataset.records)
        return job.publish(Results(sources, dataset.records, dataset, text, classes))
