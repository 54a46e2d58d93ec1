"""--baseline: is this model worse than the one in use?"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from textcat_spark.core.arrays import positions
from textcat_spark.core.parts import Parts
from textcat_spark.corpus import respelled
from textcat_spark.counts.copies import Texts
from textcat_spark.errors import NoGoodRun, UserError
from textcat_spark.model.model import Model, Scored
from textcat_spark.model.pairing import paired_figures
from textcat_spark.pipeline.dataset import Dataset
from textcat_spark.pipeline.job import Job
from textcat_spark.pipeline.labelling import training_texts
from textcat_spark.pipeline.sources import Sources, segment
from textcat_spark.runs.claims import claims_in, is_attempt
from textcat_spark.runs.history import siblings
from textcat_spark.runs.model_files import Trained
from textcat_spark.runs.trained import open_trained
from textcat_spark.storage.locations import Location, locate
from textcat_spark.text.block import Block, text_hashes
from textcat_spark.text.recipe import Recipe


def open_baseline(job: Job, path: str | None, measured: Trained | None = None) -> Trained | None:
    """None on a schedule's first night. Any other path without a model is a mistake, and must not pass."""
    if path is None:
        return None
    place = locate(path)
    is_ours = place in (job.output, job.output.parent)
    try:
        if not is_ours or (place.exists() and not is_attempt(claims_in(place))):
            return open_trained(job, path, other_than=measured.run_id if measured else None)
    except NoGoodRun:
        if not (is_ours or _is_for_models(place)):
            raise
    job.note(f"{place} holds no model yet, so --baseline passes.")
    return None


def _is_for_models(place: Location) -> bool:
    """Whether it is an empty folder, or one that training jobs have written under."""
    return place.is_folder() and (
        all(entry.location.name[0] in "._" for entry in place.entries())
        or any(each.command == "train" for each in siblings(place))
    )


def check_readable(baseline: Trained | None, sources: Sources, recipe: Recipe) -> None:
    if baseline and sources.sides[-1].runs and baseline.recipe != recipe:
        raise UserError(
            f"--baseline {baseline.path} has other text settings than the count runs, which keep no text to segment"
            " its way. Give test documents as text, or leave --baseline out once."
        )


def against_baseline(
    job: Job, trained: Trained, seen: Texts | None, baseline: Trained, sources: Sources, dataset: Dataset
) -> dict[str, Any]:
    """`seen` is what may also have trained `trained`."""
    testing, named = dataset.testing, {"path": baseline.path, "run_id": baseline.run_id}
    labels = pa.array(sorted(testing.census.class_sizes), pa.string())
    is_alike = baseline.recipe == trained.recipe
    blocks = testing.blocks if is_alike else _segmented_again(sources, dataset, baseline.recipe)
    excluded = [texts for texts in (seen, training_texts(job, baseline)) if texts]
    ours, theirs = _answers(trained.model, testing.blocks, labels), _answers(baseline.model, blocks, labels)
    figures = paired_figures(ours, theirs, excluded, labels.to_pylist(), testing.census.documents)
    if not figures["texts"]:
        job.note(f"No test document is new to both this model and {baseline.path}, so --baseline passes untested.")
    return named | figures


def _segmented_again(sources: Sources, dataset: Dataset, recipe: Recipe) -> Parts[Block]:
    corpus, is_test = sources.sides[-1].corpus, dataset.is_test
    assert corpus
    tested = corpus.documents.map(lambda batch: batch.filter(is_test(text_hashes(batch["text"]))))
    return segment(replace(corpus, documents=tested), recipe)


def _answers(model: Model, blocks: Parts[Block], labels: pa.StringArray) -> Parts[tuple[np.ndarray, ...]]:
    """Text hashes, true classes and predictions, as places in `labels`. Each model has its own spelling of those."""
    places = positions(respelled(model.classes.labels, labels.to_pylist()), labels)

    def answers(scored: Scored) -> tuple[np.ndarray, ...]:
        truth = positions(scored.documents["label"].cast(pa.string()), labels)
        return scored.documents["hash"].to_numpy(), truth, places[scored.winners]

    hashed = blocks.map(lambda block: replace(block, documents=block.documents.append_column("hash", [block.hashes])))
    return model.score_all(hashed).map(answers)
