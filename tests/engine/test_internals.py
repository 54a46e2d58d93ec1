"""Each private call of Spark's, against what its public API says."""

import pickle
import re

import pyarrow as pa
from pyspark.sql import SparkSession
from samples import ROOT

from textcat_spark.engine import internals

PRIVATE = re.compile(
    r"\._(j(vm|df|sc|c|rdd\w*|conf|sparkSession|ava_obj)|sc|gateway|reserialize|instantiatedSession|activeSession"
    r"|active_spark_context|ensure_initialized)\b|launch_gateway|_PYSPARK_"
    r"|pyspark(\.| import .*)(sql\.pandas|serializers|daemon|worker|java_gateway|find_spark_home)\b"
)


def test_no_other_file_uses_a_private_name_of_spark():
    files = (ROOT / "textcat_spark").rglob("*.py")
    assert {path.name for path in files if PRIVATE.search(path.read_text("utf-8"))} == {"internals.py", "gateway.py"}


def test_connecting_again_keeps_the_jvm(spark):
    before = internals.jvm(spark).ProcessHandle.current().pid()
    internals.connect_to_jvm()
    assert internals.jvm(SparkSession.builder.getOrCreate()).ProcessHandle.current().pid() == before


def test_a_clone_has_the_settings_and_keeps_its_own_from_the_session(spark):
    spark.conf.set("fs.example.key", "first")
    clone = internals.clone(spark)
    assert clone.conf.get("fs.example.key") == "first"
    clone.conf.set("fs.example.key", "second")
    assert internals.hadoop_configuration(spark).get("fs.example.key") == "first"
    assert internals.hadoop_configuration(clone).get("fs.example.key") == "second"
    assert SparkSession.active().conf.get("fs.example.key") == "first"
    spark.conf.unset("fs.example.key")


def test_a_moved_frame_keeps_the_tasks_that_its_own_session_planned(spark):
    clone = internals.clone(spark)
    clone.conf.set("spark.sql.leafNodeDefaultParallelism", "5")
    moved = internals.moved_to(spark, clone.sql("SELECT id FROM range(10)"))
    assert moved.sparkSession is spark and moved.rdd.getNumPartitions() == 5
    assert [row.id for row in moved.collect()] == list(range(10))


def test_plans_are_described_without_running_them(spark):
    numbers = spark.range(1000)
    assert internals.planned_bytes(numbers) == 8 * 1000
    assert not internals.is_adaptive(numbers) and internals.is_adaptive(numbers.distinct().repartition("id"))


def test_an_arrow_schema_becomes_sparks():
    schema = internals.from_arrow_schema(pa.schema({"id": pa.int32(), "terms": pa.list_(pa.string())}))
    assert schema.simpleString() == "struct<id:int,terms:array<string>>"


def test_unbatched_items_meet_the_other_side_one_at_a_time(spark):
    left, right = (internals.unbatched(spark.sparkContext.parallelize(items, 1)) for items in (range(9), "abc"))
    assert left.cartesian(right).collect() == [(number, letter) for number in range(9) for letter in "abc"]


def test_pickles_pass_between_rdds_and_frames(spark):
    items = [{"a": 1}, ("b", 2.5), None]
    frame, load = internals.frame_of_pickles(spark, spark.sparkContext.parallelize(items, 2))
    assert [item for row in frame.collect() for item in load(bytes(row[0]))] == items
    column = spark.createDataFrame([(pickle.dumps(items),)], "items binary")
    assert internals.rdd_of_pickles(column).collect() == items


def test_a_shuffle_deals_as_partition_by_does_and_holds_nothing_back(spark):
    def numbered(_):
        reused = []  # a value that waited for later ones would arrive changed
        for number in range(20):
            reused[:] = [number]
            yield number % 3, reused

    pairs = spark.sparkContext.range(1, numSlices=1).mapPartitions(numbered)
    public = pairs.mapValues(list).partitionBy(4, int).values().glom().collect()
    assert internals.shuffled([pairs], 4).glom().collect() == public
    assert public[2] == [[number] for number in range(2, 20, 3)]
