"""The table's compiled steps: a block's entries to cells, equal terms' cells to their sums, and cells to arrays."""

import numpy as np
from scipy import sparse

from textcat_spark.core.compiled import compiled
from textcat_spark.text.block import Block


def block_cells(block: Block, members: sparse.csr_array) -> sparse.csr_array:
    """`TermCounts.cells` for all the block's terms, given the chosen documents × classes."""
    n_classes, sizes = members.shape[1], np.zeros(len(block.hashes), np.int64)
    sizes[block.chosen] = np.diff(members.indptr)
    # A spare class takes the documents left out, which keeps the loop's branches predictable.
    firsts = np.append(0, np.maximum(sizes, 1).cumsum())
    classes, shifts = np.full(firsts[-1], n_classes, np.uint32), firsts[block.chosen] - members.indptr[:-1]
    classes[shifts.repeat(sizes[block.chosen]) + np.arange(members.nnz)] = members.indices
    pairs = len(block.rows) if len(classes) == len(sizes) else np.diff(firsts).take(block.rows).sum()
    # Blocks differ in the width of their integers, and each width would be compiled apart.
    starts, rows, counts, firsts = (each.astype(np.uint32) for each in (block.starts, block.rows, block.counts, firsts))
    sums, met = np.zeros((n_classes + 1, 3), np.int64), np.empty(n_classes + 2, np.uint32)
    cells = _room_for(len(block.terms), 3 * min(pairs, len(block.terms) * n_classes) + 1)
    _sum_by_class(starts, rows, counts, firsts, classes, sums, met, *cells)
    return _matrix(*cells, 3 * n_classes)


def sum_rows(matrices: list[sparse.csr_array], numbers: list[np.ndarray], n_rows: int) -> sparse.csr_array:
    """Row r is the sum of the matrices' rows that have the number r."""
    sizes = np.zeros(n_rows, np.int32)
    for matrix, own in zip(matrices, numbers, strict=True):
        np.add.at(sizes, own, np.diff(matrix.indptr).astype(np.int32, copy=False))
    values, columns, bounds = _room_for(n_rows, int(sizes.sum()))
    np.cumsum(sizes[:-1], out=bounds[2:])  # a place late, so that filling a row moves its start to its end
    for matrix, own in zip(matrices, numbers, strict=True):
        _append_rows(matrix.data, matrix.indices, matrix.indptr, own, values, columns, bounds[1:])
    width = matrices[0].shape[1]
    _add_equal_columns(values, columns, bounds, np.full(width, -1, np.int32))
    return _matrix(values, columns, bounds, width)


def dense_third(cells: sparse.csr_array, start: int, stop: int, third: int) -> np.ndarray:
    """Those rows of one of the three statistics, as floats."""
    bounds, width = cells.indptr[start : stop + 1], cells.shape[1] // 3
    rows, first = len(bounds) - 1, bounds[0]
    values, columns = cells.data[first : bounds[-1]].astype(np.int64), cells.indices[first : bounds[-1]] - third * width
    # NumPy's loops run along whichever side is in one piece, so that should be the longer.
    dense, (down, across) = np.zeros(rows * width), (1, rows) if rows > width else (width, 1)
    _scatter(values, columns.astype(np.int32), (bounds - first).astype(np.int32), width, down, across, dense)
    return dense.reshape((rows, width), order="F" if rows > width else "C")


def _room_for(n_rows: int, n_values: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.empty(n_values, np.int64), np.empty(n_values, np.int32), np.zeros(n_rows + 1, np.int32)


def _matrix(values: np.ndarray, columns: np.ndarray, bounds: np.ndarray, width: int) -> sparse.csr_array:
    return sparse.csr_array(
        (values[: bounds[-1]].copy(), columns[: bounds[-1]].copy(), bounds), shape=(len(bounds) - 1, width)
    )


@compiled
def _sum_by_class(
    starts: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    firsts: np.ndarray,
    classes: np.ndarray,
    sums: np.ndarray,
    met: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """`met` lists the classes that a term has met, so the work does not grow with the number of classes."""
    n_classes, filled = len(sums) - 1, 0
    for term in range(len(starts) - 1):
        n_met = 0
        for entry in range(starts[term], starts[term + 1]):
            row, count = rows[entry], np.int64(counts[entry])
            for place in range(firsts[row], firsts[row + 1]):
                label = classes[place]
                met[n_met] = label
                n_met += sums[label, 0] == 0
                sums[label, 0] += 1
                sums[label, 1] += count - 1
                sums[label, 2] += count * count - 1
        for place in range(n_met):
            label = met[place]
            for statistic in range(3):
                values[filled], columns[filled] = sums[label, statistic], statistic * n_classes + label
                filled += (sums[label, statistic] != 0) & (label != n_classes)
                sums[label, statistic] = 0
        bounds[term + 1] = filled


@compiled
def _scatter(
    values: np.ndarray, columns: np.ndarray, bounds: np.ndarray, width: int, down: int, across: int, dense: np.ndarray
) -> None:
    for row in range(len(bounds) - 1):
        for cell in range(bounds[row], bounds[row + 1]):
            if 0 <= columns[cell] < width:
                dense[row * down + columns[cell] * across] += values[cell]


@compiled
def _append_rows(
    given_values: np.ndarray,
    given_columns: np.ndarray,
    given_bounds: np.ndarray,
    numbers: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
) -> None:
    for row in range(len(numbers)):
        end = ends[numbers[row]]
        for cell in range(given_bounds[row], given_bounds[row + 1]):
            values[end], columns[end] = given_values[cell], given_columns[cell]
            end += 1
        ends[numbers[row]] = end


@compiled
def _add_equal_columns(values: np.ndarray, columns: np.ndarray, bounds: np.ndarray, latest: np.ndarray) -> None:
    """In place, and without SciPy's sort. `latest` is where each column was last written."""
    start = filled = 0
    for row in range(len(bounds) - 1):
        for cell in range(start, bounds[row + 1]):
            column, value = columns[cell], values[cell]
            if latest[column] >= bounds[row]:
                values[latest[column]] += value
            else:
                values[filled], columns[filled], latest[column] = value, column, filled
                filled += 1
        start, bounds[row + 1] = bounds[row + 1], filled
