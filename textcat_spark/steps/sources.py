"""A job's inputs as blocks: text is segmented, and count runs are read back."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from textcat_spark.core.parts import Parts
from textcat_spark.corpus import Corpus, open_corpus
from textcat_spark.errors import UserError
from textcat_spark.runs.blocks import read_blocks
from textcat_spark.runs.count_runs import count_runs, refuse_overlaps, refuse_repeats
from textcat_spark.runs.run import Run, run_at
from textcat_spark.settings import InputSettings
from textcat_spark.steps.job import Work
from textcat_spark.storage.locations import locate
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
            found = count_runs(item, job.note) if isinstance(item, str) else []
            runs += found
            texts += [] if found else [item]
        refuse_repeats(runs)
        refuse_overlaps(runs, job.note)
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
