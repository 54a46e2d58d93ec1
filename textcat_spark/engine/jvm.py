"""The options that start Spark's JVM quickly, and the class-data archive that they name."""

import argparse
import atexit
import fcntl
import mmap
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import pyspark
import xxhash

from textcat_spark.core.cache import cache_folder

# The JVM only moves bytes, so optimising and verifying Spark's code would cost more than running it.
QUICK_START = (
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=128m",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
)
SWITCH = "TEXTCAT_CLASS_ARCHIVE"
KEPT_ARCHIVES = 3
REHEARSAL = (sys.executable, "-m", "textcat_spark.engine.rehearsal")
BUILDER = ("nice", "-n", "19", sys.executable, "-m", "textcat_spark.engine.jvm", "--build")

_OPTION_VARIABLES = ("SPARK_SUBMIT_OPTS", "PYSPARK_SUBMIT_ARGS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS")
_FREE_BYTES_NEEDED = 1 << 30
_RETRY_SECONDS = 24 * 3600
_BUILD_SECONDS = 1800  # it runs at the lowest priority


def find_java() -> Path | None:
    """The one that Spark's scripts will run."""
    beside_python = Path(sys.prefix, "java", "lib", "jvm")  # where scripts/setup.sh puts one
    if beside_python.is_dir():
        os.environ["JAVA_HOME"] = str(beside_python)
    java = Path(home, "bin", "java") if (home := os.environ.get("JAVA_HOME")) else shutil.which("java")
    return Path(java).resolve() if java else None


def java_options() -> str:
    """If the archive is missing, it is made after this process has ended, so that the two never compete."""
    with suppress(OSError):
        if stem := _archive_stem():
            if archive := _sound_archive(stem):
                # A JVM that finds it unsuitable goes on without it, but would say so amid the job's output.
                return shlex.join([*QUICK_START, f"-XX:SharedArchiveFile={archive}", "-Xlog:cds*=off"])
            if _may_build(stem):
                atexit.register(_build_in_background, stem.parent)
    return shlex.join(QUICK_START)


def _archive_stem() -> Path | None:
    """Named by the Java and the class path. None where there can be no archive."""
    own_options = " ".join(os.environ.get(name, "") for name in _OPTION_VARIABLES)
    if os.environ.get(SWITCH) == "0" or re.search("Xshare|Archive|AOT", own_options):
        return None
    # To Java, a colon separates two archives.
    if not (java := find_java()) or not (folder := cache_folder()) or ":" in str(folder):
        return None
    home = _spark_home()
    settings = Path(os.environ.get("SPARK_CONF_DIR") or home / "conf")
    if any(settings.glob("*")):  # it is first on the class path, where Java allows only an empty folder
        return None
    files = [(str(file), file.stat().st_size, file.stat().st_mtime) for file in (java, *(home / "jars").iterdir())]
    return folder / f"classes-{xxhash.xxh3_64_hexdigest(ascii((files, settings, settings.exists())).encode())}"


def _spark_home() -> Path:
    return Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent).resolve()


def _sound_archive(stem: Path) -> Path | None:
    """A JVM can crash on a damaged archive, so each has its checksum in its name."""
    for archive in stem.parent.glob(f"{stem.name}.*.jsa"):
        if archive.stat().st_size and archive == _named_by_content(stem, archive):
            with suppress(OSError):
                os.utime(archive)  # the least recently used are deleted first
            return archive
    return None


def _named_by_content(stem: Path, archive: Path) -> Path:
    with archive.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return stem.with_suffix(f".{xxhash.xxh3_64_hexdigest(content)}.jsa")


def _may_build(stem: Path) -> bool:
    failure = stem.with_suffix(".log")
    failed_lately = failure.exists() and time.time() - failure.stat().st_mtime < _RETRY_SECONDS
    return not failed_lately and shutil.disk_usage(stem.parent).free > _FREE_BYTES_NEEDED


def _build_in_background(folder: Path) -> None:
    """With none of the job's streams, or whoever reads them would wait for this too."""
    with suppress(OSError):
        subprocess.Popen(BUILDER, cwd=folder, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, process_group=0)


def build_archive() -> None:
    """Unless it is there already, or another process is making one."""
    with suppress(OSError):
        if not (stem := _archive_stem()) or _sound_archive(stem):
            return
        with (stem.parent / "classes.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _may_build(stem) and not _sound_archive(stem):
                _make_room(stem)
                _build(stem)


def _make_room(stem: Path) -> None:
    """Under the lock, so that any draft is that of a process that was killed."""
    for draft in stem.parent.glob("classes-draft-*"):
        shutil.rmtree(draft, ignore_errors=True)
    for damaged in stem.parent.glob(f"{stem.name}.*"):
        damaged.unlink()
    for kind in ("jsa", "log"):
        newest_first = sorted(stem.parent.glob(f"classes-*.{kind}"), key=os.path.getmtime, reverse=True)
        for old in newest_first[KEPT_ARCHIVES - 1 :]:
            old.unlink()


def _build(stem: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="classes-draft-", dir=stem.parent) as folder:
        draft = Path(folder, "archive")
        try:
            _run([*REHEARSAL], folder, f"-XX:ArchiveClassesAtExit={draft}")
            # The JVM writes it after the rehearsal has ended, so only another JVM can tell whether it is whole.
            insisting = ["-Xshare:on", "-XX:+VerifySharedSpaces", f"-XX:SharedArchiveFile={draft}"]
            _run([_spark_home() / "bin" / "spark-submit", "--version"], folder, *insisting)
            draft.rename(_named_by_content(stem, draft))
        except (subprocess.SubprocessError, OSError) as error:
            stem.with_suffix(".log").write_bytes(f"{error}\n".encode() + (getattr(error, "output", None) or b""))


def _run(command: list[str | Path], folder: str, *options: str) -> None:
    """Until its JVM has exited too, which holds the output open."""
    # What was meant for the user's own job, such as a cluster or a debugger's port, stays out of it.
    foreign = ("PYSPARK_", "HADOOP_", "YARN_", "SPARK_DRIVER_", "SPARK_DIST_", "SPARK_REMOTE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    env |= {SWITCH: "0", "SPARK_HOME": str(_spark_home()), "SPARK_SUBMIT_OPTS": shlex.join(options)}
    subprocess.run(command, cwd=folder, env=env, stdout=PIPE, stderr=STDOUT, timeout=_BUILD_SECONDS, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Print options for spark-submit's --driver-java-options.")
    parser.add_argument("--build", action="store_true", help="Make the class-data archive now, if it is missing.")
    if parser.parse_args().build:
        build_archive()
    else:
        print(java_options())
