"""Small operations on NumPy, SciPy and Arrow arrays that several stages share."""

import copy

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse


def ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    """top / bottom, and 0 where bottom is 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=np.not_equal(bottom, 0))


def one_hot(columns: np.ndarray, width: int, dtype: type = np.float64) -> sparse.csr_array:
    """A row for each of `columns`, with a 1 there. A negative column gives an empty row."""
    present = columns >= 0
    starts = np.concatenate([[0], np.cumsum(present)]).astype(np.int32)
    parts = (np.ones(starts[-1], dtype), columns[present].astype(np.int32), starts)
    return sparse.csr_array(parts, shape=(len(columns), width))


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """The same stored positions, holding other values."""
    changed = copy.copy(matrix)  # the constructor's checks cost more than scoring one short text
    changed.data = values
    return changed


def row_numbers(starts: np.ndarray) -> np.ndarray:
    """For each stored value, the row that it belongs to."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    sizes = matrix.indptr[1:] - matrix.indptr[:-1]
    filled = sizes > 0
    lengths = np.sqrt(np.add.reduceat(np.square(matrix.data, dtype=float), matrix.indptr[:-1][filled]))
    lengths[lengths == 0] = 1
    return with_values(matrix, matrix.data / lengths.repeat(sizes[filled]))


def run_bounds(*columns: np.ndarray) -> np.ndarray:
    """Where each run of equal rows starts, and where the last one ends."""
    bounds = np.ones(len(columns[0]) + 1, bool)
    bounds[1:-1] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return np.flatnonzero(bounds)


def places_in_group(groups: np.ndarray) -> np.ndarray:
    """For each item, how many earlier items belong to its group."""
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    return places


def largest(values: np.ndarray, n: int) -> np.ndarray:
    """The columns of each row's n largest finite values, largest first. Ties go to the earlier column."""
    if 16 * n > values.shape[1]:
        return np.argsort(-values, axis=1, kind="stable")[:, :n]
    left, rows, columns = values.copy(), np.arange(len(values)), np.empty((len(values), n), int)
    for place in range(n):  # far quicker than sorting many columns for a few
        columns[:, place] = left.argmax(axis=1)
        left[rows, columns[:, place]] = -np.inf
    return columns


def string_parts(strings: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """The strings' UTF-8 bytes, and the offsets that divide them, without a copy."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32)[strings.offset : strings.offset + len(strings) + 1]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def narrowed(values: np.ndarray) -> np.ndarray:
    """In the narrowest unsigned integers that hold them."""
    return values.astype(np.min_scalar_type(values.max(initial=0)))


def packed_bounds(bounds: np.ndarray) -> np.ndarray:
    """As the steps between them, which mostly fit in a byte. Every byte of a cache or a shuffle passes the JVM."""
    return narrowed(np.diff(bounds))


def unpacked_bounds(steps: np.ndarray) -> np.ndarray:
    bounds = np.zeros(len(steps) + 1, np.int32)
    bounds[1:] = steps
    return np.cumsum(bounds, out=bounds)


def packed_strings(strings: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    data, bounds = string_parts(strings)
    return data, packed_bounds(bounds)


def unpacked_strings(data: np.ndarray, steps: np.ndarray) -> pa.StringArray:
    return pa.StringArray.from_buffers(len(steps), pa.py_buffer(unpacked_bounds(steps)), pa.py_buffer(data))


def encode(chunks: list[pa.Array]) -> tuple[pa.Array, np.ndarray]:
    """The distinct values of all the chunks, and each value's number among them. Nulls are passed over."""
    encoded = pa.chunked_array(chunks).dictionary_encode()
    if len(encoded) == 0:
        return pa.array([], chunks[0].type), np.empty(0, np.int32)
    numbers = np.concatenate([chunk.indices.drop_null().to_numpy() for chunk in encoded.chunks])
    return encoded.chunks[-1].dictionary, numbers


def positions(values: pa.Array, among: pa.Array) -> np.ndarray:
    """Where each value stands in `among`, or -1."""
    return pc.index_in(values, value_set=among).fill_null(-1).to_numpy()


def mix(hashes: np.ndarray, seed: int = 0) -> np.ndarray:
    """Well-spread uint64s that are independent for each seed (SplitMix64's finaliser)."""
    mixed = hashes + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def string_hashes(strings: pa.StringArray) -> np.ndarray:
    """Evenly spread numbers for non-empty strings, the same in every process."""
    data, bounds = string_parts(strings)
    byte_hashes = mix(np.arange(256, dtype=np.uint64)).astype(np.uint32)
    return np.add.reduceat(byte_hashes.take(data), bounds[:-1], dtype=np.uint32)
