"""Blocks as a count run stores them: a parquet row for each, described in docs/outputs.md."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from textcat_spark.core.arrays import string_parts
from textcat_spark.core.parts import Parts
from textcat_spark.runs.files import StoredFile, Writer, read_large_table
from textcat_spark.runs.run import Run
from textcat_spark.runs.schemas import DOCUMENTS, HASHES
from textcat_spark.text.block import Block

_NAMES = ("source", "id", "label")


def write_blocks(writer: Writer, blocks: Parts[Block]) -> None:
    filled = blocks.map_partitions(lambda items: filter(len, items))
    writer.large_table("documents", filled.map(_row), DOCUMENTS)
    writer.large_table("hashes", filled.map(lambda block: pa.table({"text_hash": _hash_list(block)})), HASHES)


def read_blocks(runs: list[Run]) -> Parts[Block]:
    return read_large_table([file for run in runs for file in run.reader.files("documents")], _blocks)


def read_hashes(runs: list[Run]) -> Parts[tuple[int, np.ndarray]]:
    """Text hashes, each lot with its run's place in `runs`."""
    places = {run.folder: place for place, run in enumerate(runs)}

    def hashes(file: StoredFile, table: pq.ParquetFile) -> Iterator[tuple[int, np.ndarray]]:
        column = table.read(HASHES.names, use_threads=False)["text_hash"].combine_chunks()
        yield places[file.folder], column.flatten().to_numpy().view(np.uint64)

    return read_large_table([file for run in runs for file in run.reader.files(run.manifest["hash_table"])], hashes)


def _one_list(values: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays([0, len(values)], values)


def _hash_list(block: Block) -> pa.ListArray:
    return _one_list(pa.array(block.chosen_hashes.view(np.int64)))


def _row(block: Block) -> pa.Table:
    block = block.compact() if len(block) < len(block.hashes) else block
    arrays = {"starts": block.starts, "rows": block.rows, "counts": block.counts}
    return pa.table(
        {name: _one_list(block.column(name).cast(pa.string())) for name in _NAMES}
        | {"text_hash": _hash_list(block), "terms": _one_list(block.terms)}
        | {name: [values.astype(values.dtype.newbyteorder("<")).tobytes()] for name, values in arrays.items()}
    )


def _blocks(_: StoredFile, table: pq.ParquetFile) -> Iterator[Block]:
    for row in table.iter_batches(1, use_threads=False):
        row.validate(full=True)
        lists = {name: row[name].flatten() for name in (*_NAMES, "text_hash", "terms")}
        starts, rows, counts = (row[name][0].as_py() for name in ("starts", "rows", "counts"))
        size = len(lists["id"])
        absent = {name: pa.nulls(size, pa.string()) for name in ("reason", "encoding")}
        block = Block(
            pa.table({name: lists[name] for name in _NAMES} | absent),
            lists["text_hash"].to_numpy().view(np.uint64),
            lists["terms"].cast(pa.string()),
            np.frombuffer(starts, "<i4"),
            np.frombuffer(rows, "<u2"),
            np.frombuffer(counts, f"<u{2 * len(counts) // len(rows) if rows else 1}"),
            np.arange(size),
        )
        _check_bounds(block)
        yield block


def _check_bounds(block: Block) -> None:
    """Compiled loops trust these numbers, and would crash on others."""
    sizes = len(block.starts) - 1, block.starts[0], block.starts[-1], len(block.counts), len(block.hashes)
    fits = sizes == (len(block.terms), 0, len(block.rows), len(block.rows), len(block))
    in_bounds = fits and (np.diff(block.starts) >= 0).all() and (block.rows < len(block)).all()
    if not (in_bounds and all(values.all() for values in (block.counts, block.hashes, string_parts(block.terms)[0]))):
        raise ValueError("the block's arrays do not fit together, or hold zeros")
