import pytest
from hypothesis import settings

from textcat_spark.engine.session import session
from textcat_spark.settings import SparkSettings

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def spark():
    started = session(SparkSettings(master="local[2]"), short_job=True)
    yield started
    started.stop()
