"""Count runs as inputs: finding them, and refusing to sum the same documents twice."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from textcat_spark.core.parts import Parts
from textcat_spark.core.wording import some
from textcat_spark.corpus.labels import mapped
from textcat_spark.counts.copies import shared_texts
from textcat_spark.counts.terms import Classes, TermCounts, summed
from textcat_spark.errors import UserError
from textcat_spark.runs.blocks import read_hashes
from textcat_spark.runs.files import StoredFile, read_large_table
from textcat_spark.runs.history import Note, holds_runs, refuse_attempt, siblings
from textcat_spark.runs.run import Run, run_at
from textcat_spark.runs.schemas import TOTALS
from textcat_spark.storage.locations import locate

_BYTES_PER_ROW = 8  # of a compressed count table, roughly
_CHANCE_REPEATS = 10  # so few may be most of a quiet day


def count_runs(path: str, note: Note) -> list[Run]:
    """The count run at `path`, or the whole ones directly under it. Nothing if it is not a run."""
    folder = locate(path)
    if run := run_at(folder):
        if run.command != "count":
            raise UserError(
                f"{folder} is a {run.command} run, without a whole corpus's counts. Give a run that count wrote."
            )
        return [run]
    refuse_attempt(folder)
    if not holds_runs(folder):
        return []
    runs: dict[str, Run] = {}
    faults, others = [], []
    for each in sorted(siblings(folder), key=lambda each: each.is_link):
        if each.command in ("count", None) and (fault := each.fault()):
            faults.append(fault)
        elif each.is_attempt:
            note(f"{each.folder} is incomplete, and was left out.")
        elif each.run and each.command == "count":
            if not (each.is_link and any(run.run_id == each.run.run_id for run in runs.values())):
                runs[each.folder.name] = each.run
        elif not each.command and any(entry.location.name[0] not in "._" for entry in each.folder.entries()):
            others.append(each.folder.name)
    if not runs:
        raise faults[0] if faults else UserError(f"{folder} holds no complete run that count wrote. Give one, or text.")
    for fault in faults:
        note(f"A run was left out. {fault}")
    if others:
        note(f"These folders of {folder} are no count runs, and were left out: {some(others)}.")
    return [runs[name] for name in sorted(runs)]


def refuse_repeats(runs: list[Run]) -> None:
    """What the manifests alone show."""
    seen: dict[str, Run] = {}
    for run in runs:
        earlier = seen.setdefault(run.manifest["fingerprint"], run)
        if earlier is not run:
            fault = "is given twice, also as" if earlier.run_id == run.run_id else "counts the same documents as"
            raise UserError(f"The run {run.folder} {fault} {earlier.folder}, which would double them. Give it once.")


def refuse_overlaps(runs: list[Run], note: Note, text: Parts[np.ndarray] | None = None, documents: int = 0) -> None:
    """Of two runs, neither may have most of its texts in the other. `text` is the hashes of `documents` beside them."""
    names = [f"the run {run.folder}" for run in runs] + ["the text input"] * (text is not None)
    if len(names) < 2:
        return
    hashes, last = read_hashes(runs), len(runs)
    if text is not None:
        hashes = hashes.union(text.map(lambda lot: (last, lot)))
    shared = shared_texts(hashes, len(names), documents + sum(run.manifest["documents"]["used"] for run in runs))
    own = shared.diagonal().copy()
    np.fill_diagonal(shared, 0)
    shares = shared / np.maximum(own, 1)[:, None]
    too_many = shares * ((shares > 0.5) & (shared >= _CHANCE_REPEATS))
    one, other = np.unravel_index((too_many if too_many.any() else shares).argmax(), shares.shape)
    overlap = f"{shared[one, other]:,} of the {own[one]:,} texts of {names[one]} are also in {names[other]}"
    if too_many.any():
        raise UserError(f"{overlap}, and would be counted twice. Give only one of them, or hide one.")
    if shared.any():
        note(f"Some texts are in several inputs, and count once for each. At most, {overlap}.")


def summed_counts(runs: list[Run], names: dict[str, str], classes: Classes) -> Parts[TermCounts]:
    """The sum of the runs' tables. `names` has the class of each stored label that is to count."""

    def tables(_: StoredFile, table: pq.ParquetFile) -> Iterator[TermCounts]:
        for rows in table.iter_batches(1 << 18, use_threads=False):
            labels = mapped(rows["label"], names)
            yield TermCounts.from_rows(
                rows.drop_columns("label").append_column("label", labels).filter(labels.is_valid()), classes
            )

    def totals(_: StoredFile, table: pq.ParquetFile) -> Iterator[TermCounts]:
        for rows in table.iter_batches(1 << 18, columns=TOTALS.names, use_threads=False):
            yield TermCounts.from_rows(rows.append_column("label", pa.nulls(len(rows), pa.string())), classes)

    files = [file for run in runs for file in run.reader.files("counts")]
    parts = read_large_table(files, tables)
    if classes.multi_label:  # the rows of a run with one label for each document add up to its totals
        whole = [file for run in runs for file in run.reader.files("totals" if run.multi_label else "counts")]
        parts = parts.union(read_large_table(whole, totals))
    return summed(parts, sum(file.size for file in files) // _BYTES_PER_ROW)
