"""A document's labels: one string in a table, and one row of a sparse matrix for the mathematics.

The string is the distinct labels, sorted and joined by NUL, which no label can hold. So a single label is itself,
no label is the empty string, and null is a document whose labels are not known.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textcat_spark.core.arrays import positions, row_numbers

SEPARATOR = "\0"

type Strings = pa.Array | pa.ChunkedArray


def joined(lists: pa.ListArray) -> pa.StringArray:
    """Null items are left out."""
    items = pa.table({"row": pc.list_parent_indices(lists), "label": pc.list_flatten(lists)}).drop_null()
    items = items.group_by(["row", "label"], use_threads=False).aggregate([])
    items = items.sort_by([("row", "ascending"), ("label", "ascending")])
    bounds = np.searchsorted(items["row"].to_numpy(), np.arange(len(lists) + 1)).astype(np.int32)
    tidy = pa.ListArray.from_arrays(bounds, items["label"].combine_chunks().cast(pa.string()), mask=lists.is_null())
    return pc.binary_join(tidy, SEPARATOR)


def split(labels: Strings) -> pa.ListArray:
    labels = _whole(labels).cast(pa.string())
    return pc.if_else(pc.equal(labels, ""), pa.scalar([], pa.list_(pa.string())), pc.split_pattern(labels, SEPARATOR))


def membership(labels: Strings, classes: pa.StringArray) -> sparse.csr_array:
    """Documents × `classes`, true where the document has that label. Its other labels are left out."""
    sets = _whole(labels).dictionary_encode()
    lists = split(sets.dictionary)
    numbers, rows = positions(pc.list_flatten(lists), classes), pc.list_parent_indices(lists).to_numpy()
    known, unknown_row = numbers >= 0, len(lists)
    places = rows[known].astype(np.int32), numbers[known]
    by_set = sparse.csr_array((np.ones(known.sum(), bool), places), shape=(unknown_row + 1, len(classes)))
    return by_set[sets.indices.fill_null(unknown_row).to_numpy()]


def listed(members: sparse.csr_array, classes: pa.StringArray) -> pa.ListArray:
    """Each row's labels, in the order that the matrix stores them."""
    return pa.ListArray.from_arrays(members.indptr.astype(np.int32), classes.take(members.indices))


def with_everyone(members: sparse.csr_array) -> sparse.csr_array:
    """With a last column that every document is in."""
    return sparse.hstack([members, sparse.csr_array(np.ones((members.shape[0], 1), bool))], format="csr")


def first_class(members: sparse.csr_array) -> np.ndarray:
    """Each document's class number, or -1, for what needs a single label."""
    numbers = np.full(members.shape[0], -1, np.int32)
    numbers[row_numbers(members.indptr)[::-1]] = members.indices[::-1]
    return numbers


def _whole(labels: Strings) -> pa.Array:
    return labels.combine_chunks() if isinstance(labels, pa.ChunkedArray) else labels
