"""Documents as the audit's tables name them, and without their copies."""

import numpy as np
import pyarrow as pa

from textcat_spark.core.arrays import run_bounds
from textcat_spark.text.block import Block


def described(documents: pa.Table) -> dict[str, pa.Array]:
    """The excerpt is null where the text is not at hand, as in a count run."""
    absent = pa.nulls(len(documents), pa.string())
    return {
        name: documents[name].cast(pa.string()) if name in documents.column_names else absent
        for name in ("source", "id", "label", "excerpt")
    }


def distinct(hashes: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first document of each text and class, and how many there are."""
    order = np.lexsort((classes, hashes))
    bounds = run_bounds(hashes[order], classes[order])
    return order[bounds[:-1]], np.diff(bounds)


def without_copies(block: Block, labels: pa.StringArray) -> Block:
    return block.where(np.sort(distinct(block.chosen_hashes, block.class_numbers(labels))[0]))
