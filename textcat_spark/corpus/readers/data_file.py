"""What all files of many records share. A format is a subclass, which says how its rows become named cells."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import IO, Self

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.corpus.guess.columns import SAMPLE_ROWS, ColumnChooser, Columns, Sample
from textcat_spark.corpus.ranges import Lines
from textcat_spark.corpus.records import is_blank, joined_texts, records, row_ids, undecodable
from textcat_spark.corpus.request import Request
from textcat_spark.corpus.rows import Cells, Dialect, RowBlock
from textcat_spark.storage.files import File, reading

SAMPLE_LINES, MAX_SAMPLE_BLOCKS = 50, 16  # one block is too little to judge by if its lines are long


@dataclass(frozen=True)
class DataFile(ABC):
    file: File
    request: Request
    format: str
    names: tuple[str, ...]  # of its columns
    dialect: Dialect
    _: KW_ONLY
    columns: Columns = field(default_factory=Columns)  # the chosen ones
    label: str | None = None  # of every record, if the file holds one class
    is_packed: bool = True  # whether it must be read from its start, as a compressed file must

    @abstractmethod
    def cells(self, block: RowBlock, wanted: Sequence[str]) -> Cells: ...

    def split(self, stream: IO[bytes]) -> Iterator[RowBlock]:
        return self.dialect.blocks(self.request.decoder.utf8_chunks(stream))

    @property
    def encoding(self) -> str | None:
        """A file whose start is ASCII is presumed to be like the sample of its input."""
        decoder = self.request.decoder
        return decoder.encoding or ("utf-8" if decoder.legacy[1:] else decoder.legacy[0])

    @property
    def lines(self) -> Lines | None:
        """None unless it can be split by byte range."""
        decoder = self.request.decoder
        if self.is_packed or self.dialect.line_end != b"\n" or not decoder.keeps_lines_apart:
            return None
        return Lines(self.file.location, self.file.size, self.dialect, decoder)

    def blocks(self, stored: IO[bytes]) -> Iterator[RowBlock]:
        with self.file.content(stored) as stream:
            yield from self.split(stream)

    def first_blocks(self) -> Iterator[RowBlock]:
        with reading(self.file), self.file.open() as stream:
            for block in itertools.islice(self.split(stream), MAX_SAMPLE_BLOCKS):
                yield block
                if block.first_row > SAMPLE_LINES:
                    return

    def sample(self, blocks: Iterable[RowBlock] = ()) -> Sample:
        sample: Sample = {name: [] for name in self.names}
        for block in blocks or self.first_blocks():
            with reading(self.file):
                cells = self.cells(block, self.names).columns
            for name, values in sample.items():
                wanted = max(0, SAMPLE_ROWS - len(values))
                values += [cell.strip() for cell in cells[name][:wanted].to_pylist() if cell and cell.strip()]
        return sample

    def with_columns(self, sample: Sample | None = None) -> Self:
        chooser = ColumnChooser(
            str(self.file), self.names, functools.cache(lambda: sample or self.sample()), self.request
        )
        return replace(self, columns=chooser.choose())

    def records(self, block: RowBlock) -> pa.RecordBatch:
        chosen = self.columns
        rows, cells, reason = self.cells(block, chosen.used)
        text = joined_texts([cells[name] for name in chosen.text])
        ids = row_ids(self.file.name, rows)
        if chosen.id:
            ids = pc.if_else(is_blank(cells[chosen.id]), ids, pc.utf8_trim_whitespace(cells[chosen.id]))
        kept = {name: cells[column] for name, column in chosen.kept.items()}
        label = chosen.read_labels(cells, self.request) if chosen.labels else self.label
        reason = pc.coalesce(reason, undecodable(text))
        return records(
            len(rows), self.request, kept, file=str(self.file), id=ids, label=label, text=text, reason=reason
        )
