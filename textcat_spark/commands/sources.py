"""A job's inputs as blocks: text is segmented, and count runs are read back."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from textcat_spark.commands.job import Job, Work
from textcat_spark.corpus import Corpus, open_corpus, read_text
from textcat_spark.engine.files import Location, locate
from textcat_spark.errors import UserError
from textcat_spark.parts import Parts
from textcat_spark.runs.documents import read_blocks
from textcat_spark.runs.model_files import read_recipe
from textcat_spark.runs.run import Run, is_attempt, refuse_attempt, run_at, runs_under
from textcat_spark.settings import InputSettings, TextSettings, flag
from textcat_spark.text.block import Block, block_sized
from textcat_spark.text.recipe import Recipe

Input = str | os.PathLike[str] | DataFrame
Inputs = Input | Sequence[Input]
Quote = Callable[[np.ndarray], np.ndarray]  # from text hashes to the documents whose start is kept

EXCERPT_CHARACTERS = 200


def quote_all(hashes: np.ndarray) -> np.ndarray:
    return np.ones(len(hashes), bool)


def listed(data: Inputs) -> list[Any]:
    inputs: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    for item in inputs:
        if not isinstance(item, str | os.PathLike | DataFrame):
            raise UserError(f"An input must be a path or a Spark DataFrame, not a {type(item).__name__}.")
    if not inputs:
        raise UserError("No input was given.")
    return [item if isinstance(item, DataFrame) else os.fspath(item) for item in inputs]


@dataclass(frozen=True)
class Sources:
    corpus: Corpus | None
    runs: list[Run]

    @staticmethod
    def open(job: Work, inputs: list[Any], settings: InputSettings) -> "Sources":
        runs, texts = [], []
        for item in inputs:
            found = count_runs(job, item) if isinstance(item, str) else []
            runs += found
            texts += [] if found else [item]
        check_summable(runs)
        return Sources(open_text(job, texts, settings, "required") if texts else None, runs)

    @property
    def inputs(self) -> list[dict[str, Any]]:
        runs = [{"path": run.path, "format": "count run", "run_id": run.run_id} for run in self.runs]
        return (self.corpus.inputs if self.corpus else []) + runs

    def blocks(self, recipe: Recipe, quote: Quote | None = None) -> Parts[Block]:
        if self.corpus is None:
            return read_blocks(self.runs)
        fresh = segment(self.corpus, recipe, quote)
        return fresh.union(read_blocks(self.runs)) if self.runs else fresh


def open_text(
    job: Work | None,
    inputs: list[Any],
    settings: InputSettings,
    labels: Literal["required", "optional"],
    keep: Sequence[str] = (),
) -> Corpus:
    for location in (locate(path) for path in inputs if isinstance(path, str)):
        if job and job.output and location.holds(job.output):
            raise UserError(f"--output is inside the input {location}, so the next job would read it. Choose another.")
        if run := run_at(location):
            raise UserError(f"{location} is a {run.command} run, not documents. The order is RUN, then INPUT.")
    return open_corpus(inputs, settings, labels=labels, keep_columns=keep)


def segment(corpus: Corpus, recipe: Recipe, quote: Quote | None = None) -> Parts[Block]:
    keeps_text = corpus.keeps_text
    tables = corpus.documents.map_partitions(lambda batches: block_sized(batches, recipe))
    return tables.map(lambda table: _block(table, recipe, keeps_text, quote))


def _block(table: pa.Table, recipe: Recipe, keeps_text: bool, quote: Quote | None) -> Block:
    texts = table["text"].combine_chunks()
    documents = (table if keeps_text else table.drop_columns("text")).combine_chunks()
    for name in ("source", "label", "reason", "encoding"):  # few values, often repeated
        documents = documents.set_column(documents.column_names.index(name), name, documents[name].dictionary_encode())
    block = Block.from_texts(texts, documents, recipe)
    if quote is None:
        return block
    starts = pc.utf8_slice_codeunits(texts, 0, EXCERPT_CHARACTERS)
    return replace(block, documents=documents.append_column("excerpt", pc.if_else(quote(block.hashes), starts, None)))


def count_runs(job: Work, path: str) -> list[Run]:
    """The count run at `path`, or those directly under it. Nothing if it is not a run."""
    folder = locate(path)
    if run := run_at(folder):
        if run.command != "count":
            raise UserError(
                f"{folder} is a {run.command} run, without a whole corpus's counts. Give a run that count wrote."
            )
        return [run]
    refuse_attempt(folder)
    if not any(entry.is_folder and run_at(entry.location) for entry in folder.entries(limit=8)):
        return []
    runs = dict(runs_under(folder, "count"))
    for entry in folder.entries():
        if entry.is_folder and entry.location not in runs and is_attempt(entry.location):
            job.note(f"{entry.location} is incomplete, and was left out.")
    if not runs:
        raise UserError(f"{folder} holds runs, but none that count wrote. Give documents or count runs.")
    return sorted(runs.values(), key=lambda run: run.path)


def check_summable(runs: list[Run]) -> None:
    seen: dict[str, Run] = {}
    for run in runs:
        earlier = seen.setdefault(run.manifest["fingerprint"], run)
        if earlier is not run:
            fault = (
                "is given twice" if earlier.run_id == run.run_id else f"counts the same documents as {earlier.folder}"
            )
            raise UserError(f"The run {run.folder} {fault}, which would double its counts. Give it once.")


def given_recipe(settings: TextSettings) -> Recipe:
    return Recipe.from_settings(settings, read_text)


def common_recipe(runs: list[Run]) -> Recipe:
    recipe = read_recipe(runs[0])
    for run in runs[1:]:
        for name in recipe.differences(read_recipe(run)):
            raise UserError(
                f"{runs[0].folder} and {run.folder} were made with different {flag(name)}. Count again with the same."
            )
    return recipe


def resolve_recipe(given: Recipe, settings: TextSettings, runs: list[Run]) -> Recipe:
    """The runs' text settings if there are any runs, provided that nothing given contradicts them."""
    recipe = common_recipe(runs) if runs else given
    for name in recipe.differences(given):
        if name in settings.model_fields_set:
            raise UserError(f"{runs[0].folder} was made with a different {flag(name)}. Drop it, or count again.")
    return recipe


def record_recipe(job: Job, folder: Location, recipe: Recipe, runs: list[Run]) -> None:
    (folder / "text.json").write(recipe.to_json())
    inherited = {name: run.manifest["settings"][name] for run in runs[:1] for name in TextSettings.model_fields}
    job.manifest["settings"] |= inherited | {"ngrams": recipe.ngrams}
