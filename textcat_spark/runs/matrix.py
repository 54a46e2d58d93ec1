"""A count run's documents as one SciPy matrix, read in this process."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textcat_spark.core.labels import split
from textcat_spark.runs.block_rows import parse_blocks
from textcat_spark.runs.files import Reader, opened
from textcat_spark.text.block import Block
from textcat_spark.text.numbering import number_together


class DocumentMatrix(NamedTuple):
    matrix: sparse.csr_array  # documents × terms: int32 counts
    terms: np.ndarray  # sorted
    labels: np.ndarray  # with several labels, an array of them for each document
    ids: np.ndarray


def document_matrix(reader: Reader, multi_label: bool) -> DocumentMatrix:
    blocks: list[Block] = []
    for file in reader.files("documents"):
        with file.parsing() as data:
            blocks += parse_blocks(file, opened(data))
    terms = number_together([block.terms for block in blocks])[0]
    terms = terms.take(pc.sort_indices(terms))
    matrix = sparse.vstack([block.vectors(terms) for block in blocks], format="csr", dtype=np.int32)
    labels, ids = (pa.chunked_array([block.column(name) for block in blocks]) for name in ("label", "id"))
    arrays = terms, split(labels) if multi_label else labels, ids
    return DocumentMatrix(matrix, *(array.to_numpy(zero_copy_only=False) for array in arrays))
