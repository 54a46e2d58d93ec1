"""Small operations on NumPy, SciPy and Arrow arrays that several stages share."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse


def one_hot(columns: np.ndarray, width: int, dtype: type = np.float64) -> sparse.csr_array:
    """A row for each of `columns`, with a 1 there. A negative column gives an empty row."""
    present = columns >= 0
    starts = np.concatenate([[0], np.cumsum(present)]).astype(np.int32)
    parts = (np.ones(starts[-1], dtype), columns[present].astype(np.int32), starts)
    return sparse.csr_array(parts, shape=(len(columns), width))


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """The same stored positions, holding other values."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def row_numbers(starts: np.ndarray) -> np.ndarray:
    """For each stored value, the row that it belongs to."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(with_values(matrix, np.square(matrix.data, dtype=float)) @ np.ones(matrix.shape[1]))
    lengths[lengths == 0] = 1
    return with_values(matrix, matrix.data / np.repeat(lengths, np.diff(matrix.indptr)))


def places_in_group(groups: np.ndarray) -> np.ndarray:
    """For each item, how many earlier items belong to its group."""
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    return places


def string_parts(strings: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """The strings' UTF-8 bytes, and the offsets that divide them, without a copy."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32)[strings.offset : strings.offset + len(strings) + 1]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def encode(chunks: list[pa.Array]) -> tuple[pa.Array, np.ndarray]:
    """The distinct values of all the chunks, and each value's number among them."""
    encoded = pa.chunked_array(chunks).dictionary_encode()
    if len(encoded) == 0:
        return pa.array([], chunks[0].type), np.empty(0, np.int32)
    numbers = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    return encoded.chunks[-1].dictionary, numbers


def positions(values: pa.Array, among: pa.Array) -> np.ndarray:
    """Where each value stands in `among`, or -1."""
    return pc.index_in(values, value_set=among).fill_null(-1).to_numpy()
