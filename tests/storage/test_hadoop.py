"""Hadoop's paths, on the driver and in tasks."""

import io
import os
import random

import pytest
from py4j.java_gateway import GatewayParameters, JavaGateway
from py4j.protocol import Py4JError

from textcat_spark.engine.gateway import gateway, java
from textcat_spark.errors import UserError
from textcat_spark.storage import hadoop, tasks
from textcat_spark.storage.locations import locate


def test_a_stream_reads_and_seeks_like_a_local_file(viewfs, tmp_path, monkeypatch):
    monkeypatch.setattr(hadoop, "INLINE_BYTES", 10_000)
    monkeypatch.setattr(hadoop, "PIECE_BYTES", 40_000)
    rng = random.Random(0)
    data = rng.randbytes(200_000)
    locate(f"{viewfs}/a").write(data)
    assert (tmp_path / "a").read_bytes() == locate(f"{viewfs}/a").read() == data
    with locate(f"{viewfs}/a").open() as stream, io.BytesIO(data) as expected:
        for _ in range(60):
            if rng.random() < 0.5:
                move = rng.choice([(rng.randrange(210_000), 0), (-rng.randrange(9000), 2), (rng.randrange(99), 1)])
                assert stream.seek(*move) == expected.seek(*move)
            size = rng.choice([1, 5000, 70_000])
            assert stream.read(size) == expected.read(size)


def test_a_listing_is_the_disks_whatever_the_names(viewfs, tmp_path):
    for size, name in enumerate(["a, b", "[1]", "new\nline", "50%20", "新闻", "x\\n"]):
        (tmp_path / name).write_bytes(b"x" * size)
    (tmp_path / "empty").mkdir()

    def listed(folder):
        return [(e.location.name, e.is_folder, e.size, int(e.modified)) for e in locate(folder).entries()]

    assert listed(viewfs) == listed(tmp_path)
    assert listed(f"{viewfs}/empty") == listed(f"{viewfs}/missing") == listed(f"{viewfs}/[1]") == []


def test_work_on_many_bytes_is_done_by_tasks_and_fails_with_one_message(viewfs, tmp_path):
    def upper(place):
        if not place.exists():
            raise UserError(f"{place.name} is missing")
        (place.parent / place.name.upper()).write(place.read().upper())
        return os.getpid()

    places = [locate(viewfs) / name for name in "abc"]
    for place in places[:2]:
        place.write(b"text")
    assert tasks.for_each(places[:2], upper, 8, places) == [os.getpid()] * 2
    (tmp_path / "B").unlink()
    assert os.getpid() not in tasks.for_each(places[:2], upper, 1 << 30, places)
    assert (tmp_path / "B").read_bytes() == b"TEXT"
    with pytest.raises(UserError, match=r"^c is missing$"):
        tasks.for_each(places, upper, 1 << 30, places)


def test_an_executor_has_one_gateway_which_wants_its_secret(viewfs):
    def ports():
        return tasks.dealt([[0]], [locate(viewfs)]).map(lambda _: gateway().gateway_parameters.port).collect()

    (port,) = ports()
    assert ports() == [port]
    with pytest.raises(Py4JError):
        JavaGateway(gateway_parameters=GatewayParameters(port=port, auth_token="wrong")).entry_point.size()


def test_a_gateway_leaves_no_thread_that_would_keep_a_submitted_job_from_ending(viewfs):
    tasks.dealt([[0]], [locate(viewfs)]).collect()
    threads = java("java.lang.Thread").getAllStackTraces().keySet().toArray()
    assert not [thread.getName() for thread in threads if not thread.isDaemon() and "pool" in thread.getName()]
