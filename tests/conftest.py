import os

import pytest
from hypothesis import settings
from samples import SEGMENTED, TEXTBOOK, corpus, parquet

import textcat_spark
from textcat_spark.engine.session import session, using_spark
from textcat_spark.settings import SparkSettings

os.environ["TEXTCAT_CLASS_ARCHIVE"] = "0"  # making one would compete with the tests
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def spark():
    with using_spark(SparkSettings(master="local[2]")):
        started = session()
    yield started
    started.stop()


@pytest.fixture(scope="session")
def trained(spark, tmp_path_factory):
    """A textbook run on `corpus()`. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("trained")
    textcat_spark.train(parquet(folder / "corpus.parquet", corpus()), folder / "run", **SEGMENTED, **TEXTBOOK)
    return folder / "run"


@pytest.fixture
def viewfs(spark, tmp_path):
    """`tmp_path`, on a Hadoop file system that is not file:."""
    table = f"t{abs(hash(tmp_path))}"
    key = f"fs.viewfs.mounttable.{table}.link./data"
    spark.conf.set(key, tmp_path.as_uri())
    yield f"viewfs://{table}/data"
    spark.conf.unset(key)
