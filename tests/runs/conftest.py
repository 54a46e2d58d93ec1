import pytest


@pytest.fixture
def viewfs(spark, tmp_path):
    """`tmp_path`, on a Hadoop file system that is not file:."""
    table = f"t{abs(hash(tmp_path))}"
    key = f"fs.viewfs.mounttable.{table}.link./data"
    spark.conf.set(key, tmp_path.as_uri())
    yield f"viewfs://{table}/data"
    spark.conf.unset(key)
