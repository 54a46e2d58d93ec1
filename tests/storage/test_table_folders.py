from collections import defaultdict

import pytest

from textcat_spark.errors import UserError
from textcat_spark.storage.listing import list_input

LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/00001-9c12d441-03fe-4693-9a96-a0705ddf69c1.metadata.json",
    "Paimon": "snapshot/snapshot-1",
}
PART = "lake/news/data/dt=2027-01-02/part-0.parquet"


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def names(path):
    return [file.name for listing in list_input(str(path), defaultdict(list)) for file in listing.files]


@pytest.mark.parametrize("kind", LOGS)
@pytest.mark.parametrize(
    "path", ["lake", "lake/news", "lake/news/data/dt=2027-01-02", PART, "lake/*/data/*/*.parquet", "today"]
)
def test_no_way_into_a_table_gives_its_files(tmp_path, kind, path):
    make(tmp_path, {PART: "x", f"lake/news/{LOGS[kind]}": "{}"})
    (tmp_path / "today").symlink_to((tmp_path / PART).parent)
    with pytest.raises(UserError, match=f"{kind} table in {tmp_path}/lake/news .* --where"):
        names(tmp_path / path)


def test_hives_transactions_are_refused(tmp_path):
    make(tmp_path, {"t/delta_0000001_0000001_0000/bucket_00000": "x"})
    with pytest.raises(UserError, match="transactional Hive"):
        names(tmp_path / "t")


def test_folders_that_only_share_a_name_with_a_log_are_read(tmp_path):
    files = ["a.parquet", "delta_20270101_20270102/a.csv", "metadata/a.metadata.json", "snapshot/1.txt"]
    make(tmp_path, dict.fromkeys(files, "x"))
    assert names(tmp_path) == files


def test_a_partition_of_a_stream_has_only_its_committed_files(tmp_path):
    log = 'v1\n{"path": "file:/sink/dt=1/part-0-a.json"}'
    make(tmp_path, {"_spark_metadata/0": log, "dt=1/part-0-a.json": "x", "dt=1/part-0-b.json": "x"})
    assert names(tmp_path / "dt=1") == ["part-0-a.json"]
