"""Hive, Iceberg and Delta tables must give their live rows by name, one day with --where, and no rows by path."""

import argparse
import re
import uuid

import textcat_spark
from textcat_spark import UserError
from textcat_spark.engine.session import session, using_spark
from textcat_spark.settings import SparkSettings
from textcat_spark.storage.locations import Location, locate

DAY = "2027-01-02"
ROWS = """SELECT CAST(id AS STRING) AS id, IF(id % 2 = 0, 'sport', 'money') AS label, CONCAT('report ', id) AS text,
CONCAT('2027-01-0', CAST(1 + id % 3 AS STRING)) AS dt FROM range({})"""


def counted(source: str, output: Location, **options: str) -> int:
    return textcat_spark.count(source, str(output), overwrite=True, **options).manifest["documents"]["used"]


def check(kind: str, folder: Location) -> None:
    """The table is written with 900 rows, and then replaced by 300."""
    spark, name = session(), f"{'iceberg.' * (kind == 'iceberg')}default.{folder.name}"
    spark.sql(f"CREATE TABLE {name} (id STRING, label STRING, text STRING, dt STRING) USING {kind} PARTITIONED BY (dt)")
    try:
        spark.conf.set("hive.exec.dynamic.partition.mode", "nonstrict")
        for size in (900, 300):
            spark.sql(f"INSERT OVERWRITE TABLE {name} {ROWS.format(size)}")
        assert counted(name, folder) == 300
        assert counted(name, folder, format="table", where=f"dt = '{DAY}'") == 100
        if kind != "hive":
            top = spark.sql(f"DESCRIBE EXTENDED {name}").where("col_name = 'Location'").first()["data_type"]
            part = next(e.location for e in locate(top).walk() if re.search(rf"dt={DAY}/.*parquet$", e.location.path))
            for path in (top, str(part.parent), str(part), f"{part.parent.parent}/*/*.parquet"):
                try:
                    raise AssertionError(f"{path} gave {counted(path, folder)} rows")
                except UserError as refusal:
                    assert "include deleted rows" in str(refusal), refusal
            if kind == "delta":
                assert counted(f"delta.`{top}`", folder, format="table", where=f"dt = '{DAY}'") == 100
        print(f"{kind}: 300 live rows by name, and 100 of one day" + ("; its paths are refused" * (kind != "hive")))
    finally:
        spark.sql(f"DROP TABLE {name}")
        folder.delete()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="URI to write runs under")
    parser.add_argument("kinds", nargs="+", choices=["hive", "iceberg", "delta"])
    options = parser.parse_args()
    with using_spark(SparkSettings(), whole_process=True):
        for kind in options.kinds:
            check(kind, locate(options.folder) / f"drill_{uuid.uuid4().hex[:8]}")


if __name__ == "__main__":
    main()
