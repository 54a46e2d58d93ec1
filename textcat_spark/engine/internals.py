"""With `gateway`, every use of Spark that is outside its public API. Check these first on a new version of Spark."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from pyspark import RDD, CPickleSerializer, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.serializers import BatchedSerializer, PairDeserializer, pack_long
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas import types
from pyspark.sql.types import StructType

if TYPE_CHECKING:  # the JVM is started before any large library is imported
    import pyarrow as pa


def connect_to_jvm(**popen_options: Any) -> None:
    """Before any context exists, because only the JVM knows what was submitted or configured."""
    SparkContext._ensure_initialized(gateway=SparkContext._gateway or launch_gateway(popen_kwargs=popen_options))


def stop_executors() -> None:
    """`spark.stop` also waits up to a second for a thread that would end with the process."""
    if context := SparkContext._active_spark_context:
        context._jsc.stop()


def serve_workers() -> None:
    """`spark.python.daemon.module` is public, but the daemon that such a module must run is not."""
    from pyspark import daemon, worker  # noqa: F401 (imported once here, and not by each worker)

    daemon.manager()


def jvm(spark: SparkSession) -> Any:
    """Java's classes. PySpark has no API for Hadoop's file systems."""
    return spark._jvm


def java_version() -> int:
    """Before there is a session to ask."""
    java: Any = SparkContext._jvm
    return int(java.java.lang.System.getProperty("java.specification.version").removeprefix("1."))


def on_class_path(resource: str) -> bool:
    """Before there is a session to ask."""
    java: Any = SparkContext._jvm
    return java.java.lang.Thread.currentThread().getContextClassLoader().getResource(resource) is not None


def hadoop_users() -> Any:
    """Hadoop's class for who is acting, before there is a session to ask."""
    java: Any = SparkContext._jvm
    return java.org.apache.hadoop.security.UserGroupInformation


def hadoop_configuration(spark: SparkSession) -> Any:
    """With the session's own settings, as Spark's readers see it."""
    return spark._jsparkSession.sessionState().newHadoopConf()


def from_arrow_schema(schema: "pa.Schema") -> StructType:
    """The public way is to make a DataFrame, which needs a session and Spark 4."""
    return types.from_arrow_schema(schema)


def to_arrow_schema(schema: StructType) -> "pa.Schema":
    return types.to_arrow_schema(schema)


def clone(spark: SparkSession) -> SparkSession:
    """`newSession` would drop what the user has set, such as credentials, and become the active session."""
    copy = SparkSession.__new__(SparkSession)
    shared = {name: value for name, value in vars(spark).items() if name not in ("conf", "_conf")}
    vars(copy).update(shared, _jsparkSession=spark._jsparkSession.cloneSession())
    return copy


def moved_to(spark: SparkSession, frame: DataFrame) -> DataFrame:
    """A frame that another session has planned. Through the public `rdd`, every row would pass through Python."""
    rows = frame._jdf.queryExecution().toRdd()
    return DataFrame(spark._jsparkSession.internalCreateDataFrame(rows, frame._jdf.schema(), False), spark)


def planned_bytes(frame: DataFrame) -> int:
    """The optimiser's estimate, which `explain` only prints."""
    return int(str(frame._jdf.queryExecution().optimizedPlan().stats().sizeInBytes()))


def is_adaptive(frame: DataFrame) -> bool:
    """Whether Spark will plan it anew while it runs, which `explain` only prints."""
    return frame._jdf.queryExecution().executedPlan().nodeName() == "AdaptiveSparkPlan"


def unbatched(rdd: RDD) -> RDD:
    """One item in each pickle. PySpark batches them as it likes, and `cartesian` pairs batch with batch."""
    return rdd._reserialize(CPickleSerializer())


def zipped(left: RDD, right: RDD) -> RDD:
    """For partitions of one item at most. `zip` would pass both through Python first, to make their batches equal."""
    reader = PairDeserializer(left._jrdd_deserializer, right._jrdd_deserializer)
    return RDD(left._jrdd.zip(right._jrdd), left.context, reader)


def shuffled(sources: list[RDD], buckets: int) -> RDD:
    """The values of (bucket, value) pairs, each sent at once. `partitionBy` would hold 10 MB for every bucket first."""
    serializer, context = CPickleSerializer(), sources[0].context

    def keyed(items: Iterable[tuple[int, Any]]) -> Iterator[bytes]:
        for bucket, value in items:
            yield from (pack_long(bucket), serializer.dumps([value]))

    # Before the union, after which this step would take a second Python worker in each task.
    sent: list[Any] = [pairs.mapPartitions(keyed) for pairs in sources]
    for each in sent:
        each._bypass_serializer = True
    java: Any = context._jvm
    whole: Any = context.union(sent) if sent[1:] else sent[0]
    dealt = java.PairwiseRDD(whole._jrdd.rdd()).asJavaPairRDD().partitionBy(java.PythonPartitioner(buckets, id(keyed)))
    return RDD(java.PythonRDD.valueOfPair(dealt), context, BatchedSerializer(serializer))


def rdd_of_pickles(frame: DataFrame) -> RDD:
    """From one binary column of pickled lists. The public `rdd` would pickle each of them again, as a Row."""
    spark = frame.sparkSession
    pickles = getattr(frame._jdf, "as")(jvm(spark).org.apache.spark.sql.Encoders.BINARY())
    return RDD(pickles.javaRDD(), spark.sparkContext, spark.sparkContext.serializer)


def frame_of_pickles(spark: SparkSession, rdd: RDD) -> tuple[DataFrame, Callable[[bytes], Iterator[Any]]]:
    """One binary column, and how to read its values. `createDataFrame` would take another pass through Python."""
    serializer = rdd._jrdd_deserializer
    pickles = spark._jsparkSession.createDataset(rdd._jrdd.rdd(), jvm(spark).org.apache.spark.sql.Encoders.BINARY())
    frame = DataFrame(pickles.toDF(), spark)
    return frame, lambda data: serializer.load_stream(io.BytesIO(struct.pack("!i", len(data)) + data))
