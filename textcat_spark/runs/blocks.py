"""Writing and reading a run's blocks, and the hashes of their texts."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from textcat_spark.core.parts import Parts
from textcat_spark.runs.block_rows import block_row, hash_list, parse_blocks
from textcat_spark.runs.files import StoredFile, Writer, read_large_table
from textcat_spark.runs.run import Run
from textcat_spark.runs.schemas import DOCUMENTS, HASHES
from textcat_spark.text.block import Block


def write_blocks(writer: Writer, blocks: Parts[Block]) -> None:
    writer.large_table("documents", blocks.map_partitions(lambda items: map(block_row, filter(len, items))), DOCUMENTS)
    write_hashes(writer, blocks)


def write_hashes(writer: Writer, blocks: Parts[Block]) -> None:
    filled = blocks.map_partitions(lambda items: filter(len, items))
    writer.large_table("hashes", filled.map(lambda block: pa.table({"text_hash": hash_list(block)})), HASHES)


def read_blocks(runs: list[Run]) -> Parts[Block]:
    return read_large_table([file for run in runs for file in run.reader.files("documents")], parse_blocks)


def read_hashes(runs: list[Run]) -> Parts[tuple[int, np.ndarray]]:
    """Text hashes, each lot with its run's place in `runs`."""
    places = {run.folder: place for place, run in enumerate(runs)}

    def hashes(file: StoredFile, table: pq.ParquetFile) -> Iterator[tuple[int, np.ndarray]]:
        column = table.read(HASHES.names, use_threads=False)["text_hash"].combine_chunks()
        yield places[file.folder], column.flatten().to_numpy().view(np.uint64)

    return read_large_table([file for run in runs for file in run.reader.files(run.manifest["hash_table"])], hashes)
