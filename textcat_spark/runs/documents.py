"""Blocks as a count run stores them: a parquet row for each, described in docs/outputs.md."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from textcat_spark.core.parts import Parts
from textcat_spark.engine.rdd import Batches
from textcat_spark.runs.run import Run
from textcat_spark.runs.tables import DOCUMENTS, read_parquet, write_large
from textcat_spark.storage.locations import Location
from textcat_spark.text.block import Block

_NAMES = ("source", "id", "label")


def write_blocks(folder: Location, blocks: Parts[Block]) -> None:
    write_large(folder, blocks, lambda items: (_row(block) for block in items if len(block)), DOCUMENTS)


def read_blocks(runs: list[Run]) -> Parts[Block]:
    return read_parquet([run.part("documents").pattern for run in runs], DOCUMENTS, 2).map_partitions(_blocks)


def read_hashes(runs: list[Run]) -> Parts[np.ndarray]:
    column = pa.schema([DOCUMENTS.field("text_hash")])
    batches = read_parquet([run.part("documents").pattern for run in runs], column, 16)
    return batches.map(lambda batch: batch[0].flatten().to_numpy().view(np.uint64))


def _row(block: Block) -> pa.Table:
    block = block.compact() if len(block) < len(block.hashes) else block
    lists = {name: block.column(name).cast(pa.string()) for name in _NAMES}
    lists |= {"text_hash": pa.array(block.hashes.view(np.int64)), "terms": block.terms}
    arrays = {"starts": block.starts, "rows": block.rows, "counts": block.counts}
    return pa.table(
        {name: pa.ListArray.from_arrays([0, len(values)], values) for name, values in lists.items()}
        | {name: [values.astype(values.dtype.newbyteorder("<")).tobytes()] for name, values in arrays.items()}
    )


def _blocks(batches: Batches) -> Iterator[Block]:
    for batch in batches:
        for number in range(len(batch)):
            row = batch[number : number + 1]
            # Copied out of the batch, because a pickled slice would carry the whole of it.
            lists = {name: pa.concat_arrays([row[name].flatten()]) for name in (*_NAMES, "text_hash", "terms")}
            starts, rows, counts = (row[name][0].as_py() for name in ("starts", "rows", "counts"))
            size = len(lists["id"])
            absent = {name: pa.nulls(size, pa.string()) for name in ("reason", "encoding")}
            yield Block(
                pa.table({name: lists[name] for name in _NAMES} | absent),
                lists["text_hash"].to_numpy().view(np.uint64),
                lists["terms"].cast(pa.string()),
                np.frombuffer(starts, "<i4"),
                np.frombuffer(rows, "<u2"),
                np.frombuffer(counts, f"<u{2 * len(counts) // len(rows) if rows else 1}"),
                np.arange(size),
            )
