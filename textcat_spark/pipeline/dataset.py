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
from textcat_spark.corpus.labels import mapped
from textcat_spark.counts.census import Census, RecordCounts, usable
from textcat_spark.counts.copies import Texts, count_copies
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
class Documents(Labelled):
    outlines: Parts[Block]  # the same blocks without terms, for the passes that need none

    def __add__(self, other: "Documents") -> "Documents":
        if not (self.census.documents and other.census.documents):
            return self if self.census.documents else other
        blocks, outlines = self.blocks.union(other.blocks), self.outlines.union(other.outlines)
        return Documents(blocks, self.census + other.census, outlines, multi_label=self.multi_label)

    @property
    def texts(self) -> Texts:
        return Texts(self.outlines.map(lambda block: block.hashes), self.census.documents)


@dataclass(frozen=True)
class Dataset:
    blocks: Parts[Block]  # every record, the rejected ones too
    records: RecordCounts
    training: Documents
    testing: Documents
    outlines: Parts[Block]  # of both sides
    is_test: IsTest  # within the input that the test documents came from
    copies: Future[dict[str, int]] | None = None

    def __add__(self, other: "Dataset") -> "Dataset":
        blocks, records = self.blocks.union(other.blocks), self.records + other.records
        sides = self.training + other.training, self.testing + other.testing
        return Dataset(blocks, records, *sides, self.outlines.union(other.outlines), other.is_test)

    @property
    def whole(self) -> Documents:
        return Documents(self.blocks.map(usable), self.census, self.outlines, multi_label=self.training.multi_label)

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
    multi_label, shares = settings.multi_label, (0, 1) if sources.test else (hold_out,)
    tests = [functools.partial(held_out, fraction=share, seed=settings.seed) for share in shares]
    quotes = [functools.partial(np.ones_like, dtype=bool) if quote_all else test for test in tests]
    sides = [
        _read(work, side, recipe, test, quote if getattr(settings, "report_text", False) else None, multi_label)
        for side, test, quote in zip(sources.sides, tests, quotes, strict=True)
    ]
    _check_rejects(sides, settings.max_rejected)
    sizes = functools.reduce(operator.add, sides).census.class_sizes
    spellings = resolve_labels(
        sizes, model_classes, drop_single=is_whole_corpus and not multi_label, multi_label=multi_label
    )
    if not spellings.changes_nothing:
        relabelled = [side.blocks.map(lambda block: _relabelled(block, spellings, multi_label)) for side in sides]
        sides = [_divided(work, blocks, test, multi_label) for blocks, test in zip(relabelled, tests, strict=True)]
        _check_rejects(sides, settings.max_rejected)
    work.note(*spellings.notes)
    whole = functools.reduce(operator.add, sides)
    if not sides[-1].records.used and (sources.test or model_classes):
        raise UserError(
            f"{'--test' if sources.test else 'The input'} has no usable document. Check its path and columns."
        )
    is_quiet_day = not is_whole_corpus and whole.census.documents and len(whole.census.class_sizes) < 2
    if not model_classes and not is_quiet_day:
        check_labels(sides[0].census.class_sizes, multi_label, settings.label_separator is not None)
        if len(whole.training.census.class_sizes) < 2:
            raise UserError(
                "The hold-out leaves under two classes to train on. Add documents, or pass --test-fraction 0."
            )
    copies = work.enter_context(beside(lambda _: count_copies(whole.outlines, whole.records.used)))
    return replace(whole, copies=copies)


def _read(
    work: Work, sources: Sources, recipe: Recipe, is_test: IsTest, is_quoted: IsTest | None, multi_label: bool
) -> Dataset:
    fresh = stored = None
    if sources.corpus:
        blocks = work.enter_context(segment(sources.corpus, recipe, is_quoted).cached())
        fresh = _divided(work, blocks, is_test, multi_label)
    hashes = fresh.whole.texts.hashes if fresh and fresh.records.used else None
    refuse_overlaps(sources.runs, work.note, hashes, fresh.records.used if fresh else 0)
    if sources.runs:
        stored = _divided(work, work.enter_context(read_blocks(sources.runs).cached()), is_test, multi_label)
    return functools.reduce(operator.add, filter(None, (fresh, stored)))


def _divided(work: Work, blocks: Parts[Block], is_test: IsTest, multi_label: bool) -> Dataset:
    """Measure the records and both sides, and keep their outlines, in one pass."""

    def side(block: Block, testing: bool) -> Block:
        return (used := usable(block)).where(is_test(used.chosen_hashes) == testing)

    def survey(block: Block) -> tuple[Sequence, list[Block]]:
        sides = side(block, False), side(block, True)
        return (RecordCounts.of(block.documents), *map(Census.of, sides)), [each.outline() for each in sides]

    totals: Sequence = RecordCounts(), Census(), Census()
    surveys = work.enter_context(blocks.map(survey).cached())
    if blocks.partitions:
        totals = surveys.map(lambda found: found[0]).fold(totals, lambda *both: list(map(operator.add, *both)))

    def documents(testing: bool) -> Documents:
        outlines = surveys.map(lambda found: found[1][testing])
        return Documents(
            blocks.map(lambda block: side(block, testing)), totals[1 + testing], outlines, multi_label=multi_label
        )

    both = surveys.flat_map(lambda found: found[1])
    return Dataset(blocks, totals[0], documents(False), documents(True), both, is_test)


def _check_rejects(sides: list[Dataset], max_rejected: float) -> None:
    for side in sides:
        check_rejects(side.records.read, side.records.rejected, max_rejected)


def _relabelled(block: Block, spellings: Spellings, multi_label: bool) -> Block:
    labels, reasons = (block.documents[name].cast(pa.string()) for name in ("label", "reason"))
    # With several labels, what is no label is dropped and its document stays.
    classes = mapped(labels, spellings.classes, multi_label)
    dropped = mapped(labels, {} if multi_label else spellings.rejected)
    documents = block.documents.drop_columns(["label", "reason"]).append_column("label", classes)
    return replace(block, documents=documents.append_column("reason", pc.coalesce(reasons, dropped)))
