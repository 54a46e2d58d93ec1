"""A job's inputs: text to segment, count runs to read back, and trained runs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from textcat_spark.config import Config, load_settings
from textcat_spark.core.parts import Parts
from textcat_spark.core.work import Work
from textcat_spark.corpus import Corpus, TrainedOn, open_corpus
from textcat_spark.errors import UserError
from textcat_spark.runs.count_runs import count_runs, refuse_repeats
from textcat_spark.runs.run import Run, run_at
from textcat_spark.settings import CompareSettings, InputSettings, TrainSettings
from textcat_spark.storage.locations import locate
from textcat_spark.text.block import Block, block_sized
from textcat_spark.text.recipe import Recipe

Input = str | os.PathLike[str] | DataFrame
Inputs = Input | Sequence[Input]
Quote = Callable[[np.ndarray], np.ndarray]  # from text hashes to the documents whose start is kept

EXCERPT_CHARACTERS = 200


@dataclass(frozen=True)
class Sources:
    corpus: Corpus | None
    runs: list[Run]
    test: "Sources | None" = None
    multi_label: bool = False  # as asked for, or as one of the runs was counted

    @property
    def sides(self) -> list["Sources"]:
        return [self, self.test] if self.test else [self]

    @property
    def all_runs(self) -> list[Run]:
        return [run for side in self.sides for run in side.runs]

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """For the manifest. A count run passes on how its own text was read."""
        described = []
        for run in self.runs:
            ways = [way for entry in run.manifest["inputs"] for way in entry.get("inputs", [entry])]
            described.append({"path": run.path, "format": "count run", "run_id": run.run_id, "inputs": ways})
        return (self.corpus.inputs if self.corpus else []) + described


def listed(data: Inputs) -> list[Any]:
    inputs: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    for item in inputs:
        if not isinstance(item, str | os.PathLike | DataFrame):
            raise UserError(f"An input must be a path or a Spark DataFrame, not a {type(item).__name__}.")
    if not inputs:
        raise UserError("No input was given.")
    return [item if isinstance(item, DataFrame) else os.fspath(item) for item in inputs]


def with_test[S: (TrainSettings, CompareSettings)](
    kind: type[S], test: Inputs | None, config: Config, options: dict[str, Any]
) -> tuple[S, list[Any]]:
    """The settings and the test inputs. Those may be DataFrames, which no setting can hold."""
    inputs = listed(test) if test is not None else []
    paths = {"test": [item for item in inputs if isinstance(item, str)]} if inputs else {}
    settings = load_settings(kind, config, options | paths)
    return settings, inputs or settings.test


def open_sources(
    work: Work, inputs: list[Any], settings: InputSettings, tests: Sequence[Any] = (), trained: TrainedOn | None = None
) -> Sources:
    """Labelled inputs. `tests` are read as the others were."""
    found = [count_runs(item, work.note) if _is_path(item, settings) else [] for item in inputs]
    if any(run.multi_label for runs in found for run in runs):
        settings = settings.for_several_labels()
    if settings.where and any(found):
        raise UserError("--where chooses rows of a table, parquet or ORC, not of count runs. Name the runs to use.")
    texts = [item for item, runs in zip(inputs, found, strict=True) if not runs]
    corpus = open_text(work, texts, settings, "required", trained=trained) if texts else None
    sources = Sources(corpus, [run for runs in found for run in runs], multi_label=settings.multi_label)
    if tests:
        whole = settings.model_copy(update={"where": None})
        sources = replace(sources, test=open_sources(work, list(tests), whole, (), TrainedOn.of(sources.inputs, ())))
        if sources.test and sources.test.multi_label and not sources.multi_label:
            raise UserError("--test was counted with --multi-label. Give --multi-label here too.")
    refuse_repeats(sources.all_runs)
    work.explain_failures_by(*(run.fault for run in sources.runs))
    return sources


def _is_path(item: Any, settings: InputSettings) -> bool:
    return isinstance(item, str) and not (settings.format == "table" and "`" in item)


def open_text(
    work: Work,
    inputs: list[Any],
    settings: InputSettings,
    labels: Literal["required", "optional"],
    keep: Sequence[str] = (),
    trained: TrainedOn | None = None,
) -> Corpus:
    for path in (each for each in inputs if _is_path(each, settings)):
        work.check_input(path)
        if run := run_at(locate(path)):
            raise UserError(f"{path} is a {run.command} run, not documents. The order is RUN, then INPUT.")
    corpus = open_corpus(inputs, settings, labels=labels, keep_columns=keep, trained=trained)
    work.note(*corpus.notes)
    return corpus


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
    quoted = pc.if_else(quote(block.hashes), texts, None)
    return replace(
        block, documents=documents.append_column("excerpt", pc.utf8_slice_codeunits(quoted, 0, EXCERPT_CHARACTERS))
    )
