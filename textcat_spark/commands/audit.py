"""audit: doubtful labels, copies, and terms that give a class away, from one pass over the text."""

import operator
from collections import Counter
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa

from textcat_spark.auditing.components import to_least_nodes
from textcat_spark.auditing.documents import without_copies
from textcat_spark.auditing.duplicates import DUPLICATES, find_duplicates, members
from textcat_spark.auditing.figures import figures
from textcat_spark.auditing.judges import MIN_EXAMPLES, draw_sample, fit_judges, sample_share
from textcat_spark.auditing.markers import find_markers
from textcat_spark.auditing.near_copies import near_copy_links
from textcat_spark.auditing.suspects import SUSPECTS, judge
from textcat_spark.config import Config, load_settings
from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.counts.census import Census
from textcat_spark.counts.terms import Classes
from textcat_spark.engine.rdd import beside
from textcat_spark.model.findings import Evaluation
from textcat_spark.pipeline.dataset import read_dataset
from textcat_spark.pipeline.job import Job, Path
from textcat_spark.pipeline.manifest import Results
from textcat_spark.pipeline.ordered import first_rows, write_ordered
from textcat_spark.pipeline.outputs import write_classes, write_rejected
from textcat_spark.pipeline.recipes import given_text, inherit_text, try_ngrams
from textcat_spark.pipeline.sources import Inputs, listed, open_sources
from textcat_spark.runs.run import Run
from textcat_spark.settings import AuditSettings, ThresholdSettings, TrainSettings
from textcat_spark.text.block import Block
from textcat_spark.training.learner import Labelled, count_for_learning

_BY_SCORE = [("score", "descending"), ("source", "ascending"), ("id", "ascending")]
_BY_GROUP = [("size", "descending"), ("group", "ascending"), ("source", "ascending"), ("id", "ascending")]
_ROWS_IN_THE_REPORT, _MARKERS_IN_THE_REPORT = 50, 200


def audit(data: Inputs, output: Path, *, config: Config = None, **options: Any) -> Run:
    """Write `suspects/`, `duplicates/` and `markers/`. The corpus is left as it is, for a person to mend."""
    settings, inputs = load_settings(AuditSettings, config, options), listed(data)
    with Job("audit", output, settings, inputs) as job:
        with job.stage("read and segment"):
            text, seed = given_text(settings), settings.seed
            sources = open_sources(job, inputs, settings)
            settings = job.adopt(settings, sources.multi_label)
            text = inherit_text(text, settings, sources.runs)
            text = try_ngrams(
                text, sources, TrainSettings.parse({"ngrams": settings.ngrams, "seed": seed}), long_bytes=0
            )
            dataset = read_dataset(job, sources, text.recipe, settings, quote_all=True)
            blocks, size = dataset.training.blocks, dataset.census.documents
            classes, ngrams = Classes.of(dataset.census.class_sizes), text.recipe.ngrams
        with job.stage("fit"):
            distinct = blocks.map(lambda block: without_copies(block, classes.labels))
            census = distinct.map(Census.of).reduce(operator.add)
            sample = draw_sample(distinct, census, seed)

            def link(caches: ExitStack) -> Parts[np.ndarray]:
                return to_least_nodes(near_copy_links(distinct, census.documents, ngrams), caches)

            links = job.enter_context(beside(link))
            learner = count_for_learning(Labelled(LocalParts([sample]), Census.of(sample)), ThresholdSettings(), job)
            markers, judges = find_markers(learner.selector.table, learner.classes, ngrams), fit_judges(learner, seed)
        with job.stage("judge labels"):

            def judged(block: Block) -> tuple[pa.Table, Counter[str], np.ndarray]:
                opinion = judge(block, judges, seed)
                return opinion.suspects, opinion.totals, members(block, classes.labels, opinion.right)

            opinions = job.enter_context(blocks.map(judged).cached())
            totals = opinions.map(operator.itemgetter(1)).fold(Counter(), operator.add)
            suspects, texts = opinions.map(operator.itemgetter(0)), opinions.map(operator.itemgetter(2))
            if unjudged := size - totals["judged"]:
                job.note(
                    f"The labels of {unjudged:,} documents were not judged: they share no term with others, or under"
                    f" {MIN_EXAMPLES} texts of their class were left to learn from."
                )
        with job.stage("group copies"):
            duplicates = find_duplicates(blocks, texts, links.result(), size, seed, job)
            copies = job.enter_context(duplicates.rows.cached())
        with job.stage("write"):
            writer = job.writer
            write_ordered(writer, "suspects", suspects, SUSPECTS, _BY_SCORE, totals["suspects"])
            write_ordered(writer, "duplicates", copies, DUPLICATES, _BY_GROUP, duplicates.totals["documents"])
            writer.small_table("markers", markers)
            writer.write("markers.txt", "".join(f"{term}\n" for term in markers["term"].to_pylist()).encode())
            writer.write("text.json", text.recipe.to_json())
            write_classes(writer, classes)
            write_rejected(writer, dataset.documents, dataset.records)
            doubted = first_rows(suspects, SUSPECTS, _BY_SCORE, _ROWS_IN_THE_REPORT, ["score", "label", "excerpt"])
            groups = first_rows(copies, DUPLICATES, _BY_GROUP, _ROWS_IN_THE_REPORT, ["group"])
        metrics = figures(totals, duplicates.totals) | {
            "markers": len(markers),
            "sample": {"documents": len(sample), "is_whole": sample_share(census) == 1},
            "examples": {"groups": groups, "markers": markers[:_MARKERS_IN_THE_REPORT].to_pylist()},
        }
        evaluation = Evaluation(metrics, mistakes=doubted)
        return job.publish(Results(sources, dataset.records, dataset, text, classes, evaluation=evaluation))
