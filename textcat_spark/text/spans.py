"""Stretches of an array, given by their starts and ends, or by a row of the two for each."""

import numpy as np

from textcat_spark.core.compiled import Integer, compiled, inlined


def places_in(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Every place of each span, in turn."""
    lengths = ends - starts
    return np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths)


def sizes_of(spans: np.ndarray) -> np.ndarray:
    return spans[:, 1] - spans[:, 0]


def bounds_of(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], sizes.cumsum()]).astype(np.uint32)


def spliced(values: np.ndarray, old: np.ndarray, replacements: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`values`, with each span of `old` changed for its span of `new` in `replacements`."""
    growth = (sizes_of(new) - sizes_of(old)).sum()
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
def _copy(source: np.ndarray, start: Integer, end: Integer, target: np.ndarray, written: Integer) -> Integer:
    for offset in range(end - start):
        target[np.uint64(written + offset)] = source[np.uint64(start + offset)]
    return written + end - start
