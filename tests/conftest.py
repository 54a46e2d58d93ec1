import os

import pytest
from hypothesis import settings
from samples import SEGMENTED, TEXTBOOK, corpus, parquet

import textcat_spark
from textcat_spark.engine.session import session, using_spark
from textcat_spark.settings import SparkSettings

os.environ["TEXTCAT_CLASS_ARCHIVE"] = "0"  # making one would compete with the tests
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
