from collections import namedtuple

import pytest
from pyspark import Row

from textcat_spark.corpus import TrainedOn, open_corpus
from textcat_spark.corpus.readers import open_data_file
from textcat_spark.corpus.records import cleaned
from textcat_spark.corpus.request import Request
from textcat_spark.settings import InputSettings
from textcat_spark.storage.decoding import Decoder
from textcat_spark.storage.files import File
from textcat_spark.storage.locations import locate

Read = namedtuple("Read", "corpus rows")


@pytest.fixture
def read(spark):
    """Open inputs and run their one pass, as a command does."""

    def run(*inputs, labels="required", keep=(), trained=None, **settings):
        inputs = [each if hasattr(each, "schema") else str(each) for each in inputs]
        corpus = open_corpus(inputs, InputSettings(**settings), labels=labels, keep_columns=keep, trained=trained)
        return Read(
            corpus, [Row(**row) for row in corpus.documents.flat_map(lambda batch: batch.to_pylist()).collect()]
        )

    return run


@pytest.fixture
def parse(tmp_path):
    """The records of one table file, read as a task would read them but with no Spark job."""

    def run(content, name="data.csv", labels="required", trained=None, **settings):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        request = Request(
            name,
            InputSettings(**settings),
            labels == "required",
            trained=trained or TrainedOn(),
            decoder=Decoder(settings.get("encoding")),
        )
        table = open_data_file(File(locate(path), name, path.stat().st_size), request)
        with path.open("rb") as stored:
            batches = [cleaned(table.records(block), request) for block in table.blocks(stored)]
        return [row for batch in batches for row in batch.to_pylist()]

    return run


@pytest.fixture
def write(tmp_path):
    """Write {relative path: text or bytes} into a folder."""

    def run(files, folder="corpus"):
        for name, content in files.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / folder

    return run
