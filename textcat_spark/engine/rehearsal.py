"""A toy job that uses what `train` does of Spark, so that its JVM loads the classes to archive."""

import operator
from pathlib import Path

import pyarrow as pa

from textcat_spark.engine.mllib import fit_a_toy
from textcat_spark.engine.rdd import from_frame, spread, to_frame
from textcat_spark.engine.session import session, using_spark
from textcat_spark.settings import SparkSettings


def rehearse(folder: Path) -> None:
    with spread([(0, 1), (1, 2)]).shuffle(2, lambda _, numbers: sum(numbers)).cached() as sums:
        sums.union(sums).reduce(operator.add)
        rows = to_frame(sums, lambda numbers: [pa.table({"text": list(map(str, numbers))})], "text string")
        rows.write.parquet(f"file://{folder}/rows")
    from_frame(session().read.parquet(f"file://{folder}/rows").repartition(2)).map(len).collect()
    fit_a_toy()


if __name__ == "__main__":
    with using_spark(SparkSettings(master="local[2]", driver_memory="1g")):
        rehearse(Path.cwd())
        session().stop()
