"""A block as one parquet row, which docs/outputs.md describes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from textcat_spark.core.arrays import string_parts
from textcat_spark.runs.files import StoredFile
from textcat_spark.text.block import Block

_NAMES = ("source", "id", "label")


def _one_list(values: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays([0, len(values)], values)


def hash_list(block: Block) -> pa.ListArray:
    return _one_list(pa.array(block.chosen_hashes.view(np.int64)))


def block_row(block: Block) -> pa.Table:
    block = block.compact() if len(block) < len(block.hashes) else block
    arrays = {"starts": block.starts, "rows": block.rows, "counts": block.counts}
    return pa.table(
        {name: _one_list(block.column(name).cast(pa.string())) for name in _NAMES}
        | {"text_hash": hash_list(block), "terms": _one_list(block.terms)}
        | {name: [values.astype(values.dtype.newbyteorder("<")).tobytes()] for name, values in arrays.items()}
    )


def parse_blocks(_: StoredFile, table: pq.ParquetFile) -> Iterator[Block]:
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
