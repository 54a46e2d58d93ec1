"""Put copies and near-copies into groups, and list their documents.

A text may have millions of copies, so no task meets them all. Each block sends one row for each of its texts, and
the text's group is sent back to an address that only that block's copies have.
"""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from textcat_spark.auditing.documents import described, distinct
from textcat_spark.auditing.judges import HOLD_OUT
from textcat_spark.core.arrays import mix, positions, run_bounds
from textcat_spark.core.parts import Parts
from textcat_spark.text.block import Block
from textcat_spark.training.splits import held_out

DUPLICATES = pa.schema(
    dict.fromkeys(["group", "source", "id", "label"], pa.string())
    | dict.fromkeys(["exact", "conflict"], pa.bool_())
    | {"size": pa.int64(), "labels": pa.int32(), "excerpt": pa.string()}
)
EXCERPT_CHARACTERS = 80

# A block's documents of one text and label. With no documents, it only carries a text's group.
_MEMBER = np.dtype(
    [(name, np.uint64) for name in ("text", "address", "group")]
    + [(name, np.int32) for name in ("documents", "label")]
    + [(name, bool) for name in ("right", "exact", "conflict")]
)
_DOCUMENT_BYTES = 400  # roughly, of a row with its excerpt


@dataclass(frozen=True)
class Duplicates:
    rows: Parts[pa.Table]
    totals: Counter[str]  # see `_describe`


def members(block: Block, labels: pa.StringArray, right: np.ndarray) -> np.ndarray:
    """`right` says of each document whether a model that had not seen it agreed with its label."""
    classes = block.class_numbers(labels)
    first, sizes = distinct(block.chosen_hashes, classes)
    rows = np.zeros(len(first), _MEMBER)
    rows["text"], rows["address"] = block.chosen_hashes[first], _addresses(block)[first]
    rows["documents"], rows["label"], rows["right"] = sizes, classes[first], right[first]
    return rows


def find_duplicates(
    blocks: Parts[Block], texts: Parts[np.ndarray], links: Parts[np.ndarray], size: int, seed: int, caches: ExitStack
) -> Duplicates:
    """`texts` are the `members` of the blocks, which hold `size` documents. `links` lead to each group's least text."""
    n_bytes = size * _MEMBER.itemsize
    by_text = texts.union(links.map(_group_carriers)).reduce_by_key(lambda rows: rows["text"], np.concatenate, n_bytes)
    by_group = by_text.map(_grouped).reduce_by_key(lambda rows: rows["group"], np.concatenate, n_bytes)
    groups = caches.enter_context(by_group.map(lambda rows: _describe(rows, seed)).cached())
    totals = groups.map(lambda pair: pair[1]).fold(Counter(), Counter.__add__)
    both = blocks.map(_documents).union(groups.map(lambda pair: pair[0]))
    by_address = both.reduce_by_key(lambda rows: rows["address"].to_numpy(), _stacked, size * _DOCUMENT_BYTES)
    return Duplicates(by_address.map(_joined), totals)


def _addresses(block: Block) -> np.ndarray:
    name = str(block.documents.select(["source", "id"])[:1].to_pylist())
    return mix(block.chosen_hashes, xxhash.xxh3_64_intdigest(name.encode()))


def _group_carriers(links: np.ndarray) -> np.ndarray:
    least = np.unique(links["other"])
    rows = np.zeros(len(links) + len(least), _MEMBER)
    rows["text"], rows["group"] = np.append(links["node"], least), np.append(links["other"], least)
    return rows


def _over_runs(function: np.ufunc, values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each row, the sum or the like of its run."""
    return np.repeat(function.reduceat(values, bounds[:-1]), np.diff(bounds))


def _grouped(rows: np.ndarray) -> np.ndarray:
    """Of some texts' rows, those that are in a group."""
    rows = rows.take(np.argsort(rows["text"]))
    groups = _over_runs(np.maximum, rows["group"], run_bounds(rows["text"]))
    rows["group"], is_linked, is_real = np.where(groups > 0, groups, rows["text"]), groups > 0, rows["documents"] > 0
    rows = rows[is_real]
    bounds = run_bounds(rows["text"])
    rows["exact"] = _over_runs(np.add, rows["documents"], bounds) > 1
    rows["conflict"] = _over_runs(np.minimum, rows["label"], bounds) < _over_runs(np.maximum, rows["label"], bounds)
    return rows[is_linked[is_real] | rows["exact"]]


def _describe(rows: np.ndarray, seed: int) -> tuple[pa.Table, Counter[str]]:
    """From the rows of whole groups: what each address is to be told, and totals."""
    rows = rows.take(np.lexsort((rows["label"], rows["group"])))
    bounds, documents = run_bounds(rows["group"]), rows["documents"].astype(np.int64)
    starts_label = np.zeros(len(rows), np.int32)
    starts_label[run_bounds(rows["group"], rows["label"])[:-1]] = 1
    labels, is_test = _over_runs(np.add, starts_label, bounds), held_out(rows["text"], HOLD_OUT, seed)
    leaked = is_test & _over_runs(np.logical_or, ~is_test, bounds)
    totals = {
        "groups": len(bounds) - 1,
        "documents": documents.sum(),
        "near_copies": len(np.unique(rows["text"])) - (len(bounds) - 1),
        "groups_with_several_labels": (labels[bounds[:-1]] > 1).sum(),
        "leaked": documents[leaked].sum(),  # held-out documents with a near-copy among the training ones
        "leaked_right": documents[leaked & rows["right"]].sum(),
    }
    names = pa.array([f"g{group:016x}" for group in rows["group"][bounds[:-1]].tolist()], pa.string())
    told = {name: rows[name] for name in ("address", "exact", "conflict")} | {"labels": labels}
    told |= {"size": _over_runs(np.add, documents, bounds)}
    table = pa.table(told).append_column("group", names.take(np.repeat(np.arange(len(names)), np.diff(bounds))))
    return table, Counter({name: int(total) for name, total in totals.items()})


def _documents(block: Block) -> pa.Table:
    columns = described(block.documents.take(block.chosen))
    excerpts = pc.utf8_slice_codeunits(columns["excerpt"], 0, EXCERPT_CHARACTERS)
    return pa.table(columns | {"excerpt": excerpts, "address": _addresses(block)})


def _stacked(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def _joined(rows: pa.Table) -> pa.Table:
    if not {"group", "id"} <= set(rows.column_names):
        return DUPLICATES.empty_table()
    told, documents = rows.filter(rows["group"].is_valid()), rows.filter(rows["group"].is_null())
    places = positions(documents["address"], told["address"].combine_chunks())
    told, documents = told.take(places[places >= 0]), documents.filter(places >= 0)
    own = ("source", "id", "label", "excerpt")
    return pa.table([(documents if name in own else told)[name] for name in DUPLICATES.names], schema=DUPLICATES)
