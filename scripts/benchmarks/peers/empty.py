"""An empty job: start Spark, run one Python task, write one parquet file."""

from tempfile import TemporaryDirectory

from scripts.benchmarks.peers import spark

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        rows = spark.start(short_job=True).range(1, numPartitions=1)
        rows.mapInArrow(lambda batches: batches, rows.schema).write.parquet(f"{folder}/rows")
