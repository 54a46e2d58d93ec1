"""Regroup a stream of items into batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

_PIECES_PER_BATCH = 8  # the finer the pieces, the fuller the batches


def batched[T](items: Iterable[T], size: Callable[[T], float], limit: float) -> Iterator[list[T]]:
    """Consecutive items whose sizes add up to at most `limit`. A larger item is a batch of its own."""
    batch: list[T] = []
    total = 0.0
    for item in items:
        added = size(item)
        if batch and total + added > limit:
            yield batch
            batch, total = [], 0.0
        batch.append(item)
        total += added
    if batch:
        yield batch


def evenly_sized(batches: Iterable[pa.RecordBatch], max_bytes: int, max_rows: int = 1 << 30) -> Iterator[pa.Table]:
    """The same rows, in tables that are within both limits or hold one row. Nothing is copied."""

    def fullness(batch: pa.RecordBatch) -> float:
        return max(batch.nbytes / max_bytes, len(batch) / max_rows)

    def pieces(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        if len(batch) > 1 and fullness(batch) > 1 / _PIECES_PER_BATCH:
            yield from pieces(batch[: len(batch) // 2])
            yield from pieces(batch[len(batch) // 2 :])
        elif len(batch):
            yield batch

    return map(pa.Table.from_batches, batched((piece for batch in batches for piece in pieces(batch)), fullness, 1))
