"""Start Spark for a peer."""

import os
import sys

from pyspark.sql import SparkSession

from scripts.benchmarks.peers.common import CORES

TUNED = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.sql.shuffle.partitions": CORES,
    "spark.shuffle.compress": "false",
    "spark.rdd.compress": "false",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.buffer.size": 1 << 20,
    "spark.sql.execution.arrow.maxBytesPerBatch": 8 << 20,
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.python.unix.domain.socket.dir": "/tmp",
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": 1 << 28,
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": 1 << 28,
}


def start(tuned: bool = True) -> SparkSession:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    # Even the stock pipeline gets a heap that holds its cache.
    settings = {"spark.driver.memory": "8g"} | (TUNED if tuned else {})
    return SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate()
