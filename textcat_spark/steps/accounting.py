"""Read = used + rejected: take the census of a job's documents, and record it in the run."""

import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from textcat_spark.core.parts import Parts
from textcat_spark.corpus import Corpus, check_rejects
from textcat_spark.counts.census import FILES_NAMED_PER_ENCODING, Census, RecordCounts, usable
from textcat_spark.counts.copies import count_copies
from textcat_spark.counts.terms import Classes, TermCounts
from textcat_spark.runs.schemas import CLASSES, COUNTS, REJECTED
from textcat_spark.steps.job import Job, Work
from textcat_spark.text.block import Block


@dataclass(frozen=True)
class Side:
    """Usable documents, such as those for training."""

    blocks: Parts[Block]
    census: Census


@dataclass(frozen=True)
class Documents:
    records: Parts[Block]  # the rejected ones too
    intake: RecordCounts

    def __add__(self, other: "Documents") -> "Documents":
        return Documents(self.records.union(other.records), self.intake + other.intake)


def take_census(
    job: Work,
    records: Parts[Block],
    max_rejected: float,
    sides: Sequence[Callable[[Block], Block]] = (lambda block: block,),
) -> tuple[Documents, list[Side]]:
    """Cache the records, and measure each of `sides` in the same pass."""
    records = job.enter_context(records.cached())

    def measure(block: Block) -> list:
        return [RecordCounts.of(block.documents), *(Census.of(side(usable(block))) for side in sides)]

    def total(blocks: Iterator[Block]) -> Iterator[list]:
        sums = [RecordCounts(), *(Census() for _ in sides)]
        for block in blocks:
            sums = _add(sums, measure(block))
        yield sums

    intake, *censuses = records.map_partitions(total).reduce(_add) if records.partitions else next(total(iter(())))
    check_rejects(intake.read, intake.rejected, max_rejected)
    used = records.map(usable)
    measured = [Side(used.map(side), census) for side, census in zip(sides, censuses, strict=True)]
    return Documents(records, intake), measured


def _add(first: list, second: list) -> list:
    return list(map(operator.add, first, second))


def record_intake(job: Job, intake: RecordCounts, corpora: list[Corpus]) -> None:
    encodings, examples, skipped = intake.encodings.copy(), dict(intake.example_files), Counter[str]()
    for corpus in corpora:
        skipped.update(corpus.skipped)
        for file, name in corpus.encodings.items():
            encodings[name] += 1
            examples[name] = [*examples.get(name, []), file][:FILES_NAMED_PER_ENCODING]
    job.manifest |= {
        "documents": {"read": intake.read, "used": intake.used, "rejected": intake.rejected.total()},
        "rejected": dict(intake.rejected.most_common()),
        "skipped_files": dict(skipped),
        "encodings": dict(encodings.most_common()),
        "odd_encodings": {name: examples[name] for name, _ in encodings.most_common()[1:]},
    }


def record_documents(job: Job, documents: Documents, corpora: list[Corpus | None]) -> None:
    """The totals, the copies and `rejected/`."""
    record_intake(job, documents.intake, list(filter(None, corpora)))
    if documents.intake.used:
        job.manifest["documents"] |= count_copies(documents.records.map(usable), documents.intake.used)
    write_rejected(job, documents.records.map(lambda block: rejected_rows(block.documents)), documents.intake)


def rejected_rows(documents: pa.Table) -> pa.Table:
    return documents.select(REJECTED.names).filter(documents["reason"].is_valid()).cast(REJECTED)


def write_rejected(job: Job, rejected: Parts[pa.Table], intake: RecordCounts) -> None:
    if intake.rejected.total() > 10_000:
        job.writer.large_table("rejected", rejected, REJECTED)
    else:
        tables = rejected.flat_map(lambda table: [table] if len(table) else []).collect() if intake.rejected else []
        job.writer.small_table("rejected", pa.concat_tables([REJECTED.empty_table(), *tables]))


def write_classes(job: Job, classes: Classes) -> None:
    job.manifest["classes"] = classes.as_dict()
    job.writer.small_table("classes", pa.table([classes.labels, classes.sizes], schema=CLASSES))


def write_counts(job: Job, table: Parts[TermCounts], classes: Classes) -> None:
    job.writer.large_table("counts", table.map(lambda shard: shard.rows(classes)), COUNTS)
