"""Whole inputs, through Spark."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest

import textcat_spark
from textcat_spark.corpus import check_rejects, open_corpus, tasks
from textcat_spark.errors import UserError
from textcat_spark.settings import InputSettings

TEXTS = {"體育": "球隊在主場贏得了這場重要的比賽", "財經": "銀行今天宣布調整存款和貸款的利率"}
ROWS = sorted((label, f"{text}，第{n}篇") for label, text in TEXTS.items() for n in range(6))
CSV = "label,text\n" + "".join(f"{label},{text}\n" for label, text in ROWS)
JSON = [{"label": label, "text": text} for label, text in ROWS]


def documents(encoding="utf-8"):
    return {f"{label}/{n}.txt": text.encode(encoding) for n, (label, text) in enumerate(ROWS)}


def by_source(rows):
    found = {}
    for row in rows:
        assert row.reason is None, row
        found.setdefault(row.source, []).append((row.label, row.text))
    return {source: sorted(pairs) for source, pairs in found.items()}


def opened(*inputs, keep=(), **settings):
    return open_corpus(list(map(str, inputs)), InputSettings(**settings), labels="required", keep_columns=keep)


@pytest.fixture
def every_format(write, tmp_path):
    """The names in `tmp_path` of one corpus saved in many ways."""
    for encoding in ("utf-8", "utf-16", "gbk", "big5"):
        write(documents(encoding), encoding)
    for kind in ("zip", "gztar", "xztar"):
        shutil.make_archive(str(tmp_path / "packed"), kind, tmp_path, "gbk")
    files = {
        "a [1] {x} 100%.csv": CSV.encode("gbk"),
        "b.csv": CSV.encode("utf-16"),
        "c.csv.gz": gzip.compress(CSV.encode()),
        "d.json": json.dumps(JSON),
        "parts/part-00000": "\n".join(map(json.dumps, JSON[:5])),
        "parts/part-00001": "\n".join(map(json.dumps, JSON[5:])),
        "parts/part-00002": "",
        "parts/_SUCCESS": "",
        "download/data.csv": CSV,
        "download/README.md": "About, this\n",
        "download/classes.txt": "體育\n財經\n",
    }
    write(files, ".")
    shutil.make_archive(str(tmp_path / "download"), "zip", tmp_path, "download")
    pq.write_table(pa.Table.from_pylist(JSON), tmp_path / "e [1] %41.parquet")
    return sorted(os.listdir(tmp_path))


def test_one_corpus_in_every_format(spark, read, tmp_path, every_format):
    frame = spark.read.parquet(str(tmp_path / "e*"))
    frame.createOrReplaceTempView("corpus_view")
    frame.write.orc(str(tmp_path / "orc"))
    inputs = [str(tmp_path / name) for name in [*every_format, "orc", "gbk/*/*.txt", "{b,z}.csv"]]
    corpus, rows = read(*inputs, "corpus_view", frame)
    assert by_source(rows) == dict.fromkeys([*inputs, "corpus_view", "dataframe"], ROWS)
    assert corpus.encodings[str(tmp_path / "b.csv")] == "utf-16"
    assert {row.encoding for row in rows if row.source.endswith("/gbk")} == {"gb18030"}
    assert "e [1] %41.parquet:12" in {row.id for row in rows}
    json.dumps(corpus.inputs)


def test_every_format_on_another_file_system(read, viewfs, every_format):
    inputs = [f"{viewfs}/{name}" for name in every_format if name not in ("utf-8", "utf-16", "big5")]
    assert by_source(read(*inputs).rows) == dict.fromkeys(inputs, ROWS)


@pytest.mark.parametrize("hadoop", [False, True])
def test_every_file_of_a_folder_is_accounted_for(read, write, viewfs, hadoop):
    nul = (TEXTS["體育"] + "\0\0\0" + TEXTS["財經"]).encode
    used = {"a/_a.txt": "one", "a/B.TXT": "two", "a/deep/er/c": "three", "_other/d %20[.txt": "four"}
    used |= {"a/gbk": nul("gbk"), "a/big5": nul("big5"), "a/utf8": nul(), "a/readme.txt": "five"}
    rejected = {"a/zero": "", "a/p.jpg": b"\xff\xd8", "stray.txt": "six", "a/huge": b"x" * (16 << 20) + b"x"}
    junk = dict.fromkeys(["README", ".DS_Store", "a/Thumbs.db", ".git/config"], "junk")
    folder = write(used | rejected | junk)
    corpus, rows = read(f"{viewfs}/corpus" if hadoop else folder)
    assert len(rows) == len(used) + len(rejected)
    assert {row.id: (row.label, row.text) for row in rows if not row.reason} == {
        name: (name.split("/")[0], text if isinstance(text, str) else nul().decode()) for name, text in used.items()
    }
    assert {row.id: row.reason for row in rows if row.reason} == {
        "a/zero": "empty text",
        "a/p.jpg": "not a text file",
        "stray.txt": "no label",
        "a/huge": "document over 16 MB",
    }
    assert corpus.skipped == {"hidden file": 2, "system file": 1, "readme, licence or class list": 1}


def test_many_small_files_make_few_tasks(spark, write):
    folder = write({f"{n % 3}/{n}": "word " * 50 for n in range(1500)})
    assert opened(folder).documents.partitions == 2


def test_class_folders_as_separate_inputs_and_a_flat_folder(read, write):
    folder = write(documents())
    assert sorted((row.label, row.text) for row in read(*folder.iterdir()).rows) == ROWS
    flat = write({"a.txt": "Dear Sir,\tthank you for the long letter\nYours,\tme and all the others", "b": ""}, "flat")
    rows = read(flat, labels="optional").rows
    assert [(row.id, row.label, row.reason) for row in rows] == [("a.txt", None, None), ("b", None, "empty text")]


def test_a_zip_from_chinese_windows(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("AAAA/1.txt", "one")
        archive.writestr("BBBB/2.txt", "two")
    data = (tmp_path / "a.zip").read_bytes()
    data = data.replace(b"AAAA", "体育".encode("gbk")).replace(b"BBBB", "财经".encode("gbk"))
    (tmp_path / "a.zip").write_bytes(data)
    assert {row.label for row in read(tmp_path / "a.zip").rows} == {"体育", "财经"}


@pytest.mark.parametrize("hadoop", [False, True])
@pytest.mark.parametrize("road", ["shared", "byte ranges", "shuffled"])
def test_a_large_table_is_spread_and_keeps_its_row_numbers(read, write, viewfs, monkeypatch, road, hadoop):
    if road != "shared":
        monkeypatch.setattr(tasks, "SHARED_BYTES", 0)
    texts = [f"line {n}\n{os.urandom(100).hex()}" for n in range(8000)]
    data = ("label,text\n" + "".join(f'{n % 2},"{text}"\n' for n, text in enumerate(texts))).encode()
    folder = write({"a.csv": gzip.compress(data) if road == "shuffled" else data})
    corpus, rows = read(f"{viewfs}/corpus/a.csv" if hadoop else folder / "a.csv")
    assert sorted((row.id, row.text) for row in rows) == sorted((f"a.csv:{n}", t) for n, t in enumerate(texts, 2))
    assert corpus.documents.partitions == 2


def test_a_file_cut_short_fails_the_run_by_name(read, write):
    data = gzip.compress(("label,text\n" + "".join(f"{n % 2},{'word ' * 20}{n}\n" for n in range(20_000))).encode())
    corpus = opened(write({"a.csv.gz": data[:-100]}) / "a.csv.gz", encoding="utf-8")
    reasons = Counter(corpus.documents.flat_map(lambda batch: batch["reason"].drop_null().to_pylist()).collect())
    with pytest.raises(UserError, match=r"Cannot read .*a\.csv\.gz"):
        check_rejects(20_000, reasons, 1)


def test_partitioned_parquet(read, tmp_path):
    table = pa.table({"label": ["01", "1", "x y"], "Content": ["a", "b", "c"], "stars": [1, 2, 3]})
    pq.write_to_dataset(table, tmp_path / "p", ["label"], basename_template="{i}.parquet")
    corpus, rows = read(tmp_path / "p", keep=["stars", "text", "id"])
    assert sorted((row.label, row.text, row.stars) for row in rows) == [("01", "a", 1), ("1", "b", 2), ("x y", "c", 3)]
    assert "label=01/0.parquet:1" in {row.id for row in rows}
    assert (corpus.kept.simpleString(), corpus.keeps_text) == ("struct<stars:bigint>", True)


@pytest.mark.parametrize("labels", [["a", "b"], [1.0, 2.0]], ids=["read by Arrow", "read by Spark"])
def test_one_row_group_still_keeps_every_core_busy(spark, tmp_path, labels):
    texts = [os.urandom(500).hex() for _ in range(1000)]
    pq.write_table(pa.table({"label": labels * 500, "text": texts}), tmp_path / "a.parquet")
    before = spark.conf.get("spark.sql.files.maxPartitionBytes")
    sizes = opened(tmp_path / "a.parquet").documents.map_partitions(lambda batches: [sum(map(len, batches))]).collect()
    assert len(sizes) == 2 and min(sizes) > 400 and sum(sizes) == 1000
    assert spark.conf.get("spark.sql.files.maxPartitionBytes") == before


def test_where_chooses_a_partition_of_a_table_or_a_folder(spark, read, write, tmp_path):
    table = pa.Table.from_pylist([row | {"dt": f"2027-01-0{1 + n % 3}"} for n, row in enumerate(JSON)])
    pq.write_to_dataset(table, tmp_path / "p", ["dt"])
    spark.read.parquet(str(tmp_path / "p")).createOrReplaceTempView("days")
    inputs = [str(tmp_path / "p"), "days"]
    assert by_source(read(*inputs, where="dt = '2027-01-02'").rows) == dict.fromkeys(inputs, ROWS[1::3])
    for where in ("day = 1", "dt = = 1"):
        with pytest.raises(UserError, match=r"^--where does not fit days: [^\n]*$"):
            opened("days", where=where)
    with pytest.raises(UserError, match="--where chooses rows of a table"):
        opened(write({"a.csv": CSV}), where="label = 1")


def test_partition_values_are_read_as_spark_reads_them(spark, read, tmp_path):
    rows = [(label, "text") for label in ("01", "1", "a/b=c 100%+", "体育", None)]
    spark.createDataFrame(rows, "label string, text string").write.partitionBy("label").parquet(str(tmp_path / "p"))
    assert Counter((row.label, row.text) for row in read(tmp_path / "p").rows) == Counter(rows)


def test_many_data_files_are_opened_by_tasks(read, write, viewfs, monkeypatch):
    monkeypatch.setattr("textcat_spark.storage.tasks.DRIVER_REMOTE_BYTES", 0)
    write({f"{label}.txt": "\n".join(text for each, text in ROWS if each == label).encode("gbk") for label in TEXTS})
    assert sorted((row.label, row.text) for row in read(f"{viewfs}/corpus").rows) == ROWS


def test_arrow_and_spark_read_parquet_alike(read, viewfs, tmp_path):
    (tmp_path / "p").mkdir()
    for name, size in {"a": 2500, "b": 0, "c": 701}.items():
        columns = {
            "id": [n if n % 3 else None for n in range(size)],
            "label": pa.array([["x", " y", None][n % 3] for n in range(size)], pa.string()).dictionary_encode(),
            "title": pa.array([f"t{n}" if n % 5 else None for n in range(size)], pa.large_string()),
            "text": pa.array([f"{n} " * (n % 200) if n % 7 else None for n in range(size)], pa.string()),
        }
        table = pa.table(columns | {"id": pa.array(columns["id"], pa.int16())})
        pq.write_table(table, tmp_path / "p" / f"{name}.parquet", row_group_size=900)
    by_arrow, by_spark = (
        sorted((row[1:] for row in read(f"{viewfs}/p", text_column="title,text", where=where).rows), key=str)
        for where in (None, "true")
    )
    assert by_arrow == by_spark
    assert len(by_arrow) == 3201 and ("a.parquet:1804", "x", "t1803\n1803 1803 1803 ", None, None) in by_arrow


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_json_through_hadoop_has_each_record_once(read, write, viewfs, name, ending):
    data = ("\n".join(json.dumps(record | {"tags": ["x"]}) for record in JSON) + ending).encode()
    write({name: gzip.compress(data) if name.endswith("gz") else data})
    assert sorted((row.label, row.text) for row in read(f"{viewfs}/corpus/{name}").rows) == ROWS


def test_parquet_from_pandas_with_timestamps_beside_an_empty_part(read, write):
    folder = write({"part-1.parquet": b""})
    seen = pd.Timestamp("2026-03-04 05:06:07.123456")
    pd.DataFrame(JSON).assign(seen=seen.as_unit("ns")).to_parquet(folder / "part-0.parquet")
    assert sorted((row.label, row.text) for row in read(folder).rows) == ROWS
    assert {row.seen for row in read(folder, keep=["seen"]).rows} == {seen.tz_localize("UTC")}


@pytest.mark.parametrize("format", ["parquet", "json"])
def test_a_streams_uncommitted_files_are_left_out(spark, read, write, tmp_path, format):
    arriving = write({"a.json": "\n".join(map(json.dumps, JSON))})
    stream = spark.readStream.schema("label string, text string").json(str(arriving))
    writer = stream.writeStream.format(format).option("checkpointLocation", str(tmp_path / "checkpoint"))
    writer.trigger(availableNow=True).start(str(tmp_path / "sink")).awaitTermination()
    shutil.copy(next((tmp_path / "sink").glob("part-*")), tmp_path / "sink" / f"part-00000-failed.{format}")
    corpus, rows = read(tmp_path / "sink")
    assert sorted((row.label, row.text) for row in rows) == ROWS
    assert corpus.skipped["uncommitted file of a stream"] == 1


def test_an_output_that_hadoop_cannot_write_is_named(write, viewfs):
    folder = write({"a.csv": CSV, "file": "in the way"})
    with pytest.raises(UserError, match="Cannot write to"):
        textcat_spark.count(folder / "a.csv", f"{viewfs}/corpus/file/run")


def test_a_damaged_parquet_page_is_named(spark, tmp_path):
    table = pa.table({"label": ["a", "b"] * 500, "text": [f"text {n}" for n in range(1000)]})
    pq.write_table(table, tmp_path / "a.parquet", compression="none", write_page_checksum=True)
    (tmp_path / "a.parquet").write_bytes((tmp_path / "a.parquet").read_bytes().replace(b"text 500", b"test 500"))
    with pytest.raises(UserError, match=r"Cannot read .*a\.parquet"):
        textcat_spark.count(tmp_path / "a.parquet", tmp_path / "run")


def test_dataframe_rejects(spark, read):
    frame = spark.sql(
        """select * from values (1, array(1.0d), 'fine'), (2, array(1d, 2d), 'two'), (3, null, 'none'),
        (4, array(1d), null), (5, array(1d), repeat('x', 17000000)), (6, array(2d), cast(x'636166e9' as string))
        as t(id, label, text)"""
    )
    assert sorted((row.id, row.label, row.text, row.reason) for row in read(frame).rows) == [
        ("1", "1", "fine", None),
        ("2", None, "two", "several labels"),
        ("3", None, "none", "no label"),
        ("4", "1", "", "empty text"),
        ("5", "1", "", "document over 16 MB"),
        ("6", "2", "café", None),
    ]


def test_a_stream_is_sent_to_the_pipeline_stages(spark, read, write):
    with pytest.raises(UserError, match="TextClassifierModel"):
        read(spark.readStream.text(str(write({"a.txt": "one\ntwo\n"}))))


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({}, {}, "does not exist"),
        ({".DS_Store": "x"}, {}, "holds no documents"),
        ({"a.csv": ""}, {}, "is empty"),
        ({"a.txt": "one", "b.txt": "two"}, {}, "no class folders"),
        ({"train/a/1": "x", "test/a/2": "y"}, {}, "look like splits"),
        ({"a.csv": CSV, "b.csv": "label,title\n1,x y\n"}, {}, "name only the data files"),
        ({"a.parquet": "x", "_delta_log/0.json": "{}"}, {}, "Delta"),
        ({"a.parquet": "not parquet"}, {}, "cannot read .* as parquet"),
        ({"a.csv": "label,text,source\n1,x,y\n"}, {"keep": ["source"]}, "cannot keep 'source'"),
        ({"a.csv": CSV}, {"keep": ["year"]}, "no column 'year'"),
    ],
)
def test_refusals_name_the_cause(spark, write, files, settings, message):
    with pytest.raises(UserError, match=message):
        opened(write(files), **settings)


def test_an_archive_that_expands_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr("textcat_spark.storage.files.EXPANSION_ALLOWANCE", 1000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/1.txt", " " * 1_000_000)
    with pytest.raises(UserError, match="expands to over 200 times"):
        opened(tmp_path / "a.zip")


SUBMITTED = """
import json, sys
from textcat_spark.corpus import open_corpus
from textcat_spark.errors import UserError
from textcat_spark.settings import InputSettings

def labels(path):
    try:
        corpus = open_corpus([path], InputSettings(), labels="required")
    except UserError as error:
        return str(error)
    return sorted(corpus.documents.flat_map(lambda batch: batch["label"].to_pylist()).collect())

print(json.dumps([labels(path) for path in sys.argv[1:]]))
"""


def test_chinese_folder_names_under_a_scheduler_with_no_locale(write, tmp_path):
    folder = write(documents("gbk"))
    pq.write_table(pa.Table.from_pylist(JSON), write({"x": ""}, "p") / "新闻.parquet")
    (tmp_path / "p" / "x").unlink()
    (tmp_path / "job.py").write_text(SUBMITTED)
    write({"新闻.tsv": CSV, "others.tsv": "label,text\nother,another file\n"}, ".")  # six bytes each
    home = Path(pyspark.__file__).parent
    bare = {"PATH": os.environ["PATH"], "SPARK_HOME": str(home), "PYSPARK_PYTHON": sys.executable}
    bare |= {
        "PYTHONPATH": str(Path(textcat_spark.__file__).parents[1]),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "JAVA_HOME": os.environ.get("JAVA_HOME", ""),
    }
    mount = f"spark.hadoop.fs.viewfs.mounttable.m.link./data={tmp_path.as_uri()}"
    inputs = [folder, tmp_path / "p", "viewfs://m/data/corpus", "新闻.tsv"]
    command = [
        home / "bin/spark-submit",
        "--driver-java-options",
        "-XX:TieredStopAtLevel=1",
        "--master",
        "local[1]",
        "--conf",
        mount,
        tmp_path / "job.py",
        *inputs,
    ]
    done = subprocess.run(command, env=bare, cwd=tmp_path, capture_output=True, text=True, check=True)
    local, *through_java = json.loads(next(line for line in done.stdout.splitlines() if line.startswith("[[")))
    assert local == [label for label, _ in ROWS]
    for result in through_java:  # Java on macOS names files in UTF-8 whatever the locale
        assert result == local or "LC_ALL=C.UTF-8" in result
