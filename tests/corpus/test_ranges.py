"""Byte ranges must give the rows, and the row numbers, of one pass over the file."""

import csv
import io
import random

import pytest

from textcat_spark.core.parts import LocalParts
from textcat_spark.corpus import ranges
from textcat_spark.corpus.rows import Dialect
from textcat_spark.storage.decoding import Decoder
from textcat_spark.storage.locations import LocalPath

QUOTED = Dialect(",", quotes=True, trusts_quotes=True)
PIECES = ["word", "球队", "表", "\n", "\r\n", "\n\n", ",", '"', '\n1,"', '"\n', "\n0,row\n"]


@pytest.fixture
def split(tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "dealt", lambda tasks, _: LocalParts(item for task in tasks for item in task))

    def run(data, count, look_back, dialect=QUOTED, encoding="utf-8"):
        monkeypatch.setattr(ranges, "LOOK_BACK_BYTES", look_back)
        (tmp_path / "a").write_bytes(data)
        lines = ranges.Lines(LocalPath(str(tmp_path / "a")), len(data), dialect, Decoder(encoding))
        (spans,) = ranges.byte_ranges([(lines, count)])
        blocks = (block for span in spans for block in span.blocks(io.BytesIO(data)))
        return spans, [pair for block in blocks for pair in enumerate(block.cells().to_pylist(), block.first_row)]

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_ranges_give_the_rows_that_were_written(split, encoding):
    rng, counts = random.Random(0), set()
    for _ in range(150):
        rows = [[str(n), "".join(rng.choices(PIECES, k=rng.randrange(12)))] for n in range(rng.randrange(1, 60))]
        csv.writer(out := io.StringIO()).writerows(rows)
        data = out.getvalue().encode(encoding)[: rng.choice([None, -2])]
        spans, found = split(data, 6, rng.choice([0, 20, 200]), encoding=encoding)
        assert found == list(enumerate(rows, 1))
        counts.add(len(spans))
    assert {3, 6} <= counts  # guesses were both right and wrong


def test_stray_quotes_are_read_as_in_one_pass(split):
    rng = random.Random(1)
    for _ in range(150):
        data = "".join(rng.choices([*PIECES, *["a,b\n"] * 20], k=200)).encode()
        dialect = Dialect(",", quotes=True, trusts_quotes=rng.random() < 0.5)
        assert split(data, 5, 50, dialect)[1] == split(data, 1, 50, dialect)[1]


def test_texts_of_many_lines_are_shared_evenly(split):
    data = "".join(f'{n % 2},"' + "a line, of text\n" * 30 + '"\n' for n in range(400)).encode()
    spans, _ = split(data, 8, 4096)
    assert len(spans) == 8 and max(span.size for span in spans) < len(data) / 7
