"""What another file system costs: the processor time of `train` there and on a local disk, and what the driver reads.

The targets are 1.3 times the local processor time, without the servers' own, and 50 MB for 1,000 part files.
"""

import json
import sys
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import textcat_spark
from scripts.benchmarks.measure import measure, print_table
from scripts.benchmarks.reading import add_rows
from scripts.benchmarks.speed import FIXED, SETTINGS
from textcat_spark.engine.gateway import java
from textcat_spark.engine.session import using_spark
from textcat_spark.settings import SparkSettings
from textcat_spark.storage.locations import Location, locate

PARTS = 1000
CASES = ["parquet", "news.jsonl", "news.csv", "jsonl-parts", "parquet-parts"]


def add_lines(part: pa.Table, file: Path) -> None:
    with file.open("a", encoding="utf-8") as out:
        out.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in part.to_pylist())


def build(corpus: Path, path: Path) -> None:
    """The corpus as this case, unless an earlier run wrote it. Texts in the CSV have several lines, and quotes."""
    if path.exists():
        return
    dataset, draft = ds.dataset(corpus), path.with_name(f"draft-{path.name}")
    locate(draft.as_uri()).delete()
    (draft.parent if path.suffix else draft).mkdir(parents=True, exist_ok=True)
    table, count = dataset.to_table(), len(dataset.files) if path.name == "parquet" else PARTS
    for number in range(count):
        part = table[len(table) * number // count : len(table) * (number + 1) // count]
        if path.suffix == ".csv":
            texts = ['"按", ' + text.replace("。", "。\n") for text in part["text"].to_pylist()]
            add_rows(part.drop_columns("text").append_column("text", pa.array(texts)), draft)
        elif "jsonl" in path.name:
            add_lines(part, draft if path.suffix else draft / f"part-{number:05}.jsonl")
        else:
            pq.write_table(part, draft / f"part-{number:05}.parquet", row_group_size=10_000)
    draft.rename(path)


def upload(path: Path, target: Location) -> None:
    if not target.exists():
        with ThreadPoolExecutor(16) as pool:  # HDFS takes up to half a second to close a file
            files = path.iterdir() if path.is_dir() else [path]
            list(pool.map(lambda file: (target.parent / "draft" / file.name).write(file.read_bytes()), files))
        (target.parent / "draft" if path.is_dir() else target.parent / "draft" / path.name).move(target)


def train(data: Location, run: Location) -> tuple[float, float, dict[str, int]]:
    run.delete()
    measured = measure([sys.executable, "-m", "textcat_spark", "train", data.uri, "--output", run.uri, *FIXED])
    if measured.failure:
        sys.exit(f"train failed on {data}: {measured.failure}")
    return measured.cpu_seconds, measured.seconds, textcat_spark.open_run(run.uri).manifest["documents"]


def compared(local: Location, remote: Location) -> dict[str, object]:
    (cpu, wall, documents), (far_cpu, far_wall, far_documents) = (
        train(at, at.parent / "run") for at in (local, remote)
    )
    if documents != far_documents:
        sys.exit(f"{local} gave the documents {documents}, but {remote} gave {far_documents}.")
    seconds = {"local": wall, "remote": far_wall, "local processor": cpu, "remote processor": far_cpu}
    return {"input": local.name, **{f"{name} s": value for name, value in seconds.items()}, "ratio": far_cpu / cpu}


def read_by_driver(data: Location) -> dict[str, object]:
    """By Hadoop's own count in the driver's JVM, over a whole `train`. The executors are other processes."""

    def so_far() -> int:
        counts = java("org.apache.hadoop.fs.FileSystem").getAllStatistics()
        return sum(each.getBytesRead() for each in counts if data.path.startswith(f"{each.getScheme()}:"))

    before = so_far()
    textcat_spark.train(data.uri, (data.parent / "parts-run").uri, overwrite=True, **SETTINGS)
    entries = data.entries()
    return {"input": data.name, "files": len(entries), "MB": sum(entry.size for entry in entries) / 1e6} | {
        "MB read by the driver": (so_far() - before) / 1e6
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="folder of parquet files with the columns id, label and text")
    parser.add_argument("remote", help="URI of a folder for the copies and the runs, such as hdfs:///tmp/benchmark")
    parser.add_argument("--work", type=Path, required=True, help="local folder for the same")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--prepare", action="store_true", help="only write the inputs")
    args = parser.parse_args()
    parts = [name for name in args.only if name.endswith("parts")]
    with using_spark(SparkSettings(master="local-cluster[1,2,2048]" if parts else None), whole_process=True):
        work, remote = args.work.resolve(), locate(args.remote)
        for name in args.only:
            build(args.corpus, work / name)
            upload(work / name, remote / name)
        if not args.prepare:
            timed = [compared(locate(work.as_uri()) / name, remote / name) for name in args.only if name not in parts]
            for rows in filter(None, (timed, [read_by_driver(remote / name) for name in parts])):
                print_table(rows)


if __name__ == "__main__":
    main()
