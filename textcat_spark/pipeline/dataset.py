"""Segment labelled inputs once, settle their labels, and divide them into training and test documents."""

import functools
import operator
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.parts import Parts
from textcat_spark.core.work import Work
from textcat_spark.corpus import Spellings, check_labels, check_rejects, resolve_labels
from textcat_spark.counts.census import Census, RecordCounts, usable
from textcat_spark.counts.copies import count_copies
from textcat_spark.engine.rdd import beside
from textcat_spark.errors import UserError
from textcat_spark.pipeline.sources import Sources, segment
from textcat_spark.runs.blocks import read_blocks
from textcat_spark.runs.count_runs import refuse_overlaps
from textcat_spark.settings import CountSettings, EvaluateSettings
from textcat_spark.text.block import Block
from textcat_spark.text.recipe import Recipe
from textcat_spark.training.learner import Labelled
from textcat_spark.training.splits import held_out

IsTest = Callable[[np.ndarray], np.ndarray]  # of text hashes


@dataclass(frozen=True)
class Dataset:
    blocks: Parts[Block]  # every record, the rejected ones too
    records: RecordCounts
    training: Labelled
    testing: Labelled
    copies: Future[dict[str, int]] | None = None

    def __add__(self, other: "Dataset") -> "Dataset":
        blocks, records = self.blocks.union(other.blocks), self.records + other.records
        training, testing = (
            Labelled(mine.blocks.union(theirs.blocks), mine.census + theirs.census)
            if mine.census.documents and theirs.census.documents
            else max(mine, theirs, key=lambda side: side.census.documents)
            for mine, theirs in ((self.training, other.training), (self.testing, other.testing))
        )
        return Dataset(blocks, records, training, testing)

    @property
    def documents(self) -> Parts[pa.Table]:
        return self.blocks.map(lambda block: block.documents)

    @property
    def census(self) -> Census:
        return self.training.census + self.testing.census


def read_dataset(
    work: Work,
    sources: Sources,
    recipe: Recipe,
    settings: CountSettings | EvaluateSettings,
    hold_out: float = 0,
    model_classes: Collection[str] = (),
    is_whole_corpus: bool = True,
    quote_all: bool = False,
) -> Dataset:
    """The test documents are the sources' own, or else the share `hold_out` of them."""
    shares = (0, 1) if sources.test else (hold_out,)
    tests = [functools.partial(held_out, fraction=share, seed=settings.seed) for share in shares]
    quotes = [functools.partial(np.ones_like, dtype=bool) if quote_all else test for test in tests]
    sides = [
        _read(work, side, recipe, test, quote if getattr(settings, "report_text", False) else None)
        for side, test, quote in zip(sources.sides, tests, quotes, strict=True)
    ]
    _check_rejects(sides, settings.max_rejected)
    sizes = functools.reduce(operator.add, sides).census.class_sizes
    spellings = resolve_labels(sizes, model_classes, drop_single=is_whole_corpus)
    if not spellings.changes_nothing:
        relabelled = [side.blocks.map(lambda block: _relabelled(block, spellings)) for side in sides]
        sides = list(map(_divided, relabelled, tests))
        _check_rejects(sides, settings.max_rejected)
    work.note(*spellings.notes)
    whole = functools.reduce(operator.add, sides)
    if not sides[-1].records.used and (sources.test or model_classes):
        raise UserError(
            f"{'--test' if sources.test else 'The input'} has no usable document. Check its path and columns."
        )
    if not model_classes and (is_whole_corpus or len(whole.census.class_sizes) != 1):
        check_labels(sides[0].census.class_sizes)
        if len(whole.training.census.class_sizes) < 2:
            raise UserError(
                "The hold-out leaves under two classes to train on. Add documents, or pass --test-fraction 0."
            )
    copies = work.enter_context(beside(lambda _: count_copies(whole.blocks.map(usable), whole.records.used)))
    return replace(whole, copies=copies)


def _read(work: Work, sources: Sources, recipe: Recipe, is_test: IsTest, is_quoted: IsTest | None) -> Dataset:
    fresh = stored = None
    if sources.corpus:
        blocks = work.enter_context(segment(sources.corpus, recipe, is_quoted).cached())
        fresh = _divided(blocks, is_test)
    hashes = fresh.blocks.map(lambda block: usable(block).chosen_hashes) if fresh and fresh.records.used else None
    refuse_overlaps(sources.runs, work.note, hashes, fresh.records.used if fresh else 0)
    if sources.runs:
        stored = _divided(work.enter_context(read_blocks(sources.runs).cached()), is_test)
    return functools.reduce(operator.add, filter(None, (fresh, stored)))


def _divided(blocks: Parts[Block], is_test: IsTest) -> Dataset:
    """Measure the records and both sides in one pass."""

    def side(block: Block, testing: bool) -> Block:
        return (used := usable(block)).where(is_test(used.chosen_hashes) == testing)

    def measure(block: Block) -> Sequence:
        return RecordCounts.of(block.documents), Census.of(side(block, False)), Census.of(side(block, True))

    totals: Sequence = RecordCounts(), Census(), Census()
    if blocks.partitions:
        totals = blocks.map(measure).fold(totals, lambda first, second: list(map(operator.add, first, second)))
    training = Labelled(blocks.map(lambda block: side(block, False)), totals[1])
    return Dataset(blocks, totals[0], training, Labelled(blocks.map(lambda block: side(block, True)), totals[2]))


def _check_rejects(sides: list[Dataset], max_rejected: float) -> None:
    for side in sides:
        check_rejects(side.records.read, side.records.rejected, max_rejected)


def _relabelled(block: Block, spellings: Spellings) -> Block:
    labels, reasons = (block.documents[name].cast(pa.string()) for name in ("label", "reason"))

    def mapped(values: dict[str, str]) -> pa.ChunkedArray:
        return pa.array(values.values(), pa.string()).take(pc.index_in(labels, pa.array(values, pa.string())))

    documents = block.documents.drop_columns(["label", "reason"]).append_column("label", mapped(spellings.classes))
    return replace(block, documents=documents.append_column("reason", pc.coalesce(reasons, mapped(spellings.rejected))))
