"""Every input format, as a file and as a folder, must give the rows that were written, on each file system given."""

import argparse
import bz2
import csv
import gzip
import io
import json
import lzma
import random
import tarfile
import uuid
import zipfile
from collections import Counter
from collections.abc import Callable
from email.message import EmailMessage

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

from textcat_spark.core.work import Work
from textcat_spark.corpus import tasks
from textcat_spark.engine.session import using_spark
from textcat_spark.pipeline.sources import open_sources
from textcat_spark.settings import InputSettings, SparkSettings
from textcat_spark.storage.locations import Location, locate

Rows = list[tuple[str, str]]
TEXTS = {"体育": "球队在主场赢得了这场重要的比赛", "财经": "银行今天宣布调整存款和贷款的利率"}
ROWS = [(label, f"{text}，第{n}篇") for n in range(20) for label, text in TEXTS.items()]


def written(write: Callable[[io.BytesIO], object]) -> bytes:
    write(out := io.BytesIO())
    return out.getvalue()


def delimited(rows: Rows, separator: str = ",", encoding: str = "utf-8") -> bytes:
    csv.writer(out := io.StringIO(), delimiter=separator).writerows([("label", "text"), *rows])
    return out.getvalue().encode(encoding)


def objects(rows: Rows) -> list[dict[str, str]]:
    return [{"label": label, "text": text} for label, text in rows]


def lines(template: str, rows: Rows) -> bytes:
    return "".join(template.format(*row) + "\n" for row in rows).encode()


def workbook(rows: Rows) -> bytes:
    book = openpyxl.Workbook()
    for row in [("label", "text"), *rows]:
        book.active.append(row)
    return written(book.save)


def mail(text: str) -> bytes:
    message = EmailMessage()
    message.set_content(text, cte="base64")
    return bytes(message)


def documents(rows: Rows, encoding: str = "utf-8") -> dict[str, bytes]:
    return {f"{label}/{number}.txt": text.encode(encoding) for number, (label, text) in enumerate(rows)}


def zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return out.getvalue()


def tarred(files: dict[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


ARFF_HEAD = "@relation news\n@attribute text string\n@attribute class {体育,财经}\n@data\n".encode()
DATA_FILES: dict[str, Callable[[Rows], bytes]] = {
    "csv": delimited,
    "gbk.csv": lambda rows: delimited(rows, encoding="gbk"),
    "utf16.csv": lambda rows: delimited(rows, encoding="utf-16"),
    "tsv": lambda rows: delimited(rows, "\t"),
    "txt": lambda rows: lines("{}_!_{}", rows),
    "jsonl": lambda rows: "\n".join(map(json.dumps, objects(rows))).encode(),
    "json": lambda rows: json.dumps(objects(rows)).encode(),
    "ft": lambda rows: lines("__label__{} {}", rows),
    "arff": lambda rows: ARFF_HEAD + lines("'{1}',{0}", rows),
    "xlsx": workbook,
    "parquet": lambda rows: written(lambda out: pq.write_table(pa.Table.from_pylist(objects(rows)), out)),
    "orc": lambda rows: written(lambda out: orc.write_table(pa.Table.from_pylist(objects(rows)), out)),
    "csv.gz": lambda rows: gzip.compress(delimited(rows)),
    "csv.bz2": lambda rows: bz2.compress(delimited(rows)),
    "csv.xz": lambda rows: lzma.compress(delimited(rows)),
    "csv.zst": lambda rows: pa.compress(delimited(rows), "zstd", asbytes=True),
}


def inputs() -> dict[str, tuple[dict[str, bytes], Rows]]:
    """By the name to give as the input: its files, and its rows."""
    made = {}
    for suffix, save in DATA_FILES.items():
        made[f"新闻 [1] 100%.{suffix}"] = {"": save(ROWS)}
        made[f"parts-{suffix}"] = {f"a.{suffix}": save(ROWS[:20]), f"b.{suffix}": save(ROWS[20:]), "_SUCCESS": b""}
    made["documents"] = documents(ROWS, "gbk") | {"体育/.hidden": b"junk"}
    made["mail"] = {f"{label}/{number}.eml": mail(text) for number, (label, text) in enumerate(ROWS)}
    by_class = {name: [row for row in ROWS if row[0] == name] for name in TEXTS}
    made["classes"] = {f"{name}.txt": lines("{1}", rows) for name, rows in by_class.items()}
    tables = {name: pa.table({"text": [text for _, text in rows]}) for name, rows in by_class.items()}
    made["partitions"] = {
        f"label={n}/0.parquet": written(lambda o, t=t: pq.write_table(t, o)) for n, t in tables.items()
    }
    for suffix, pack in {"zip": zipped, "tar.gz": tarred}.items():
        made[f"documents.{suffix}"] = {"": pack(documents(ROWS))}
        made[f"tables.{suffix}"] = {"": pack({"a.csv": delimited(ROWS[:20]), "b.csv": delimited(ROWS[20:])})}
    found = {name: (files, ROWS) for name, files in made.items()}
    rng = random.Random(0)
    large = [(label, f'{text}, "{rng.randbytes(900).hex()}"\n{text}') for label, text in ROWS * 100]
    for suffix in ("csv", "jsonl", "parquet", "csv.gz"):
        found[f"large.{suffix}"] = ({"": DATA_FILES[suffix](large)}, large)
    found["many"] = ({f"{n}.csv": delimited(large[n * 200 :][:200]) for n in range(20)}, large)
    return found


def check(folder: Location) -> None:
    cases = inputs()
    for name, (files, _) in cases.items():
        for path, data in files.items():
            (folder / name / path if path else folder / name).write(data)
    expected = {str(folder / name): rows for name, (_, rows) in cases.items()}
    expected[str(folder / "parts-csv/*.csv")] = ROWS
    for path, rows in expected.items():
        with Work() as work:
            batches = open_sources(work, [path], InputSettings()).corpus.documents.collect()
        found = [(row["label"], row["text"].strip(), row["reason"]) for b in batches for row in b.to_pylist()]
        assert Counter(found) == Counter((*row, None) for row in rows), f"{path} gave other rows: {found[:3]}"
    print(f"{folder.parent}: all {len(expected)} inputs gave their rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="URIs to write under, such as hdfs:///tmp and s3a://bucket")
    parser.add_argument("--master", help="Spark's master; local by default")
    options = parser.parse_args()
    tasks.SHARED_BYTES = 1 << 20  # so that a few megabytes are split as large files are
    with using_spark(SparkSettings(master=options.master), whole_process=True):
        for folder in (locate(each) / f"formats-{uuid.uuid4().hex[:8]}" for each in options.folders):
            try:
                check(folder)
            finally:
                folder.delete()


if __name__ == "__main__":
    main()
