import os
import shutil
import subprocess
import sys

import pytest
from samples import ROOT

from textcat_spark.core.cache import cache_folder

HEAD = "from textcat_spark.core.compiled import compiled\n"
INNER = HEAD + "@compiled\ndef step(x):\n    return x + {}\n"
OUTER = HEAD + "from loops.inner import step\n@compiled\ndef twice(x):\n    return step(step(x))\n"
PROGRAM = "from loops.outer import twice; print(twice(1), 'loaded' if twice.stats.cache_hits else 'compiled')"


def start(install, cache, **variables):
    variables |= {"PYTHONPATH": f"{install}:{ROOT}", "XDG_CACHE_HOME": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_BOUNDSCHECK"} | variables
    return subprocess.Popen([sys.executable, "-c", PROGRAM], env=environment, stdout=subprocess.PIPE, text=True)


def run(install, cache, **variables):
    return start(install, cache, **variables).communicate()[0].strip()


def test_code_is_reused_until_something_that_decides_it_changes(tmp_path):
    first, second, cache = tmp_path / "first", tmp_path / "second", tmp_path / "cache"
    (first / "loops").mkdir(parents=True)
    (first / "loops" / "inner.py").write_text(INNER.format(1))
    (first / "loops" / "outer.py").write_text(OUTER)
    together = [start(first, cache) for _ in range(3)]
    assert [worker.communicate()[0].split()[0] for worker in together] == ["3"] * 3
    assert len(list(first.rglob("*"))) == 3  # nothing is written in the install

    shutil.copytree(first, second, copy_function=shutil.copyfile)  # unpacked elsewhere, at another time
    assert run(second, cache) == "3 loaded"
    assert run(second, cache, NUMBA_BOUNDSCHECK="1") == "3 compiled"
    (second / "loops" / "inner.py").write_text(INNER.format(2))
    assert run(second, cache) == "5 compiled"

    for path in cache.rglob("*.numba"):
        path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    assert run(first, cache) == "3 compiled"
    assert run(first, os.devnull, TMPDIR=os.devnull) == "3 compiled"


@pytest.fixture
def places(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path / "home" / "textcat-spark", tmp_path / f"textcat-spark-{os.getuid()}"


@pytest.mark.parametrize("shared", [".", ".."])
def test_a_folder_that_others_can_write_is_not_used(places, shared):
    home, temporary = places
    assert cache_folder.__wrapped__() == home
    (home / shared).chmod(0o777)
    assert cache_folder.__wrapped__() == temporary
    temporary.chmod(0o770)
    assert cache_folder.__wrapped__() is None


def test_a_link_or_the_folder_of_another_user_is_not_used(places, monkeypatch):
    home, temporary = places
    home.parent.touch()
    temporary.symlink_to(temporary.parent)
    assert cache_folder.__wrapped__() is None
    monkeypatch.setattr(os, "getuid", lambda: temporary.lstat().st_uid + 1)
    assert cache_folder.__wrapped__() is None
