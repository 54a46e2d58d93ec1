"""Stretches of an array, given by where they start and end."""

import numpy as np

from textcat_spark.core.compiled import compiled, inlined


def places_in(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Every place of each span, in turn."""
    lengths = ends - starts
    return np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths)


def spliced(values: np.ndarray, old: np.ndarray, replacements: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`values`, with each span of `old` changed for that span of `new` in `replacements`. A row is a start and an end."""
    growth = np.diff(new).sum() - np.diff(old).sum()
    result = np.empty(len(values) + growth, values.dtype)
    size = values.itemsize  # as bytes, so that one compiled function serves every type
    _splice(values.view(np.uint8), old * size, replacements.view(np.uint8), new * size, result.view(np.uint8))
    return result


@compiled
def _splice(values: np.ndarray, old: np.ndarray, replacements: np.ndarray, new: np.ndarray, result: np.ndarray) -> None:
    read = written = np.int64(0)
    for span in range(len(old)):
        written = _copy(values, read, old[span, 0], result, written)
        written = _copy(replacements, new[span, 0], new[span, 1], result, written)
        read = old[span, 1]
    _copy(values, read, len(values), result, written)


@inlined
def _copy(source: np.ndarray, start: int, end: int, target: np.ndarray, written: int) -> int:
    for offset in range(end - start):
        target[np.uint64(written + offset)] = source[np.uint64(start + offset)]
    return written + end - start
