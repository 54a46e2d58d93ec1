"""--baseline: is this model worse than the one in use?"""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from textcat_spark.core.arrays import one_hot, positions
from textcat_spark.core.labels import membership
from textcat_spark.core.parts import Parts
from textcat_spark.corpus import respelled
from textcat_spark.counts.copies import Texts
from textcat_spark.errors import NoGoodRun, UserError
from textcat_spark.model.model import Model, Scored
from textcat_spark.model.pairing import Answers, paired_figures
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
    tested = sorted(testing.census.class_sizes)
    # Each model has its own spelling of the labels.
    names = [respelled(each.model.classes.labels, tested).fill_null("") for each in (trained, baseline)]
    labels = pa.concat_arrays([pa.array(tested, pa.string()), *names]).unique()
    is_alike = baseline.recipe == trained.recipe
    blocks = testing.blocks if is_alike else _segmented_again(sources, dataset, baseline.recipe)
    excluded = [texts for texts in (seen, training_texts(job, baseline)) if texts]
    ours = _answers(trained.model, names[0], testing.blocks, labels)
    theirs = _answers(baseline.model, names[1], blocks, labels)
    n_labels = max(testing.census.documents, testing.census.class_sizes.total())
    figures = paired_figures(ours, theirs, excluded, labels.to_pylist(), n_labels, testing.multi_label)
    if not figures["texts"]:
        job.note(f"No test document is new to both this model and {baseline.path}, so --baseline passes untested.")
    return named | figures


def _segmented_again(sources: Sources, dataset: Dataset, recipe: Recipe) -> Parts[Block]:
    corpus, is_test = sources.sides[-1].corpus, dataset.is_test
    assert corpus
    tested = corpus.documents.map(lambda batch: batch.filter(is_test(text_hashes(batch["text"]))))
    return segment(replace(corpus, documents=tested), recipe)


def _answers(model: Model, names: pa.StringArray, blocks: Parts[Block], labels: pa.StringArray) -> Parts[Answers]:
    """`names` are the model's classes as `labels` spells them."""
    places = positions(names, labels)

    def answers(scored: Scored) -> Answers:
        given = one_hot(scored.rows, len(scored.labels), bool).T @ one_hot(places[scored.winners], len(labels), bool)
        return Answers(scored.documents["hash"].to_numpy(), membership(scored.labels, labels), given.tocsr())

    hashed = blocks.map(lambda block: replace(block, documents=block.documents.append_column("hash", [block.hashes])))
    return model.score_all(hashed).map(answers)
