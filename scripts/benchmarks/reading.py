"""What reading costs: `train` on many small files and on one large CSV, each beside the same text in parquet.

The target is twice the time on parquet, plus the time to list the files.
"""

import csv
import json
import os
import shutil
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from scripts.benchmarks import inputs
from scripts.benchmarks.measure import Measurement, measure, print_table
from scripts.benchmarks.speed import FIXED, PRODUCT

DOCUMENTS_PER_PART = 10_000


def parts(roots: Sequence[Path], count: int) -> Iterator[pa.Table]:
    """Chinese news with a line for each sentence and a quotation, so that every CSV field needs its quotes."""
    for first in range(0, count, DOCUMENTS_PER_PART):
        made = inputs.table("chinese", roots, min(DOCUMENTS_PER_PART, count - first), first_id=first)
        texts = ['"按", ' + text.replace("。", "。\n") for text in made["text"].to_pylist()]
        yield pa.table({"id": made["id"], "label": made["label"], "text": texts})


def add_files(part: pa.Table, folder: Path) -> None:
    for row in part.to_pylist():
        (folder / row["label"]).mkdir(parents=True, exist_ok=True)
        (folder / row["label"] / f"{row['id']}.txt").write_bytes(row["text"].encode())


def add_rows(part: pa.Table, file: Path) -> None:
    header = [] if file.exists() else [part.column_names]
    with file.open("a", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows([*header, *zip(*part.to_pydict().values(), strict=True)])


def build(folder: Path, name: str, add: Callable[[pa.Table, Path], None], tables: Iterator[pa.Table]) -> None:
    """Write `name` and its twin `parquet` in `folder`, unless an earlier run did."""
    if folder.exists():
        return
    partial = folder.with_name(folder.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    (partial / "parquet").mkdir(parents=True)
    for number, part in enumerate(tables):
        add(part, partial / name)
        pq.write_table(part, partial / "parquet" / f"part-{number:05}.parquet")
    partial.rename(folder)


def train(path: Path, run: Path, *flags: str) -> tuple[Measurement, dict[str, int]]:
    shutil.rmtree(run, ignore_errors=True)
    command = [Path(sys.executable).with_name(PRODUCT), "train", path, "--output", run]
    measured = measure([*command, "--driver-memory", "2g", *FIXED, *flags])
    if measured.failure:
        sys.exit(f"train failed on {path}: {measured.failure}")
    return measured, json.loads((run / "manifest.json").read_text())["documents"]


def listed(path: Path) -> tuple[float, int]:
    """The seconds that listing takes, and the bytes that it finds."""
    start = time.perf_counter()
    files = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    size = sum(map(os.path.getsize, files or [path]))
    return time.perf_counter() - start, size


def main() -> None:
    options = ArgumentParser(description=__doc__)
    options.add_argument("corpora", type=Path, nargs="+", help="folder that holds the unpacked sogou-reduced")
    options.add_argument("--work", type=Path, required=True, help="folder for the inputs and the run")
    options.add_argument("--files", type=int, default=100_000, help="number of small files; 0 leaves them out")
    options.add_argument("--csv-mb", type=float, default=2000, help="size of the CSV file; 0 leaves it out")
    args = options.parse_args()
    document_bytes = next(parts(args.corpora, 2000)).nbytes / 2000
    cases = [("files", add_files, args.files), ("news.csv", add_rows, int(args.csv_mb * 1e6 / document_bytes))]
    rows = []
    for name, add, count in cases:
        if not count:
            continue
        folder, run = Path(args.work, "inputs", f"reading-{name}-{count}"), Path(args.work, "reading-run")
        build(folder, name, add, parts(args.corpora, count))
        listing, size = listed(folder / name)
        parquet, expected = train(folder / "parquet", run)
        product, documents = train(folder / name, run, "--encoding", "utf-8")
        if documents != expected:
            sys.exit(f"{name} gave the documents {documents}, but parquet gave {expected}.")
        rows.append(
            {
                "input": name,
                "documents": count,
                "MB": size / 1e6,
                "seconds": product.seconds,
                "parquet seconds": parquet.seconds,
                "listing seconds": listing,
                "ratio": product.seconds / parquet.seconds,
                "peak GB": product.peak_gb,
                "within target": product.seconds <= 2 * parquet.seconds + listing,
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
