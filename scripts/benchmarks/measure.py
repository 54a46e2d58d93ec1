"""Time a command as its user waits for it, keep results so that a benchmark can resume, and print tables."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.25
BACKGROUND_SECONDS = 120
PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float  # of the whole tree, as last sampled
    peak_gb: float  # resident memory summed over the tree; shared pages count in each process
    background_seconds: float  # that its processes went on after it
    output: str
    failure: str | None


def measure(
    command: Sequence[object], cores: int | None = None, limit: float | None = None, cap_gb: float | None = None
) -> Measurement:
    """Run `command` on at most `cores` cores (Linux only), and stop it after `limit` seconds or above `cap_gb`."""
    pin = (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])) if cores else None
    cpu: dict[psutil.Process, float] = {}
    peak, failure = 0, None
    if sys.platform == "linux":  # what the command leaves running then becomes our child, and can be waited for
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    others = set(psutil.Process().children(recursive=True))
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=out, stderr=log, preexec_fn=pin
        )
        # A thread waits for the exit, so that the time is not rounded up to the next sample.
        with ThreadPoolExecutor(1) as waiter:
            finished = waiter.submit(lambda: (process.wait(), time.perf_counter()))
            try:
                while wait([finished], SAMPLE_SECONDS).not_done:
                    peak = max(peak, _sample(process, cpu))
                    if limit and time.perf_counter() - start > limit:
                        failure = f"over {limit:g} s"
                    if cap_gb and peak > cap_gb * 1e9:
                        failure = f"over {cap_gb:g} GB"
                    if failure:
                        break
            finally:
                if not finished.done():
                    _kill([process, *cpu])
            status, end = finished.result()
        # A JVM outlives its Python driver, and a first job leaves a class archive being written.
        while left := [child for child in psutil.Process().children(recursive=True) if child not in others]:
            if time.perf_counter() - end > BACKGROUND_SECONDS:
                _kill(left)
            psutil.wait_procs(left, timeout=1)
        background = time.perf_counter() - end
        out.seek(0)
        log.seek(0)
        if status and not failure:
            failure = f"exit {status}: {log.read()[-2000:].strip()}"
        return Measurement(end - start, sum(cpu.values()), peak / 1e9, background, out.read(), failure)


def _sample(root: psutil.Process, cpu: dict[psutil.Process, float]) -> int:
    """Reads only the kernel's counters: proportional sizes would walk, and lock, the page tables."""
    resident = 0
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                resident += process.memory_info().rss
                cpu[process] = sum(process.cpu_times()[:2])
    return resident


def _kill(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def kept(file: Path, compute: Callable[[], dict], again: bool = False) -> dict:
    """The result in `file`, which is computed unless an earlier run left one that did not fail."""
    if again or not file.exists() or "failed" in json.loads(file.read_text()):
        save(file, compute())
    return json.loads(file.read_text())


def save(file: Path, results: object) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps(results, indent=1))
    draft.replace(file)


def print_table(rows: Sequence[Mapping[str, object]], decimals: int = 2) -> None:
    """Print Markdown, ready for the docs. The keys are the headings."""

    def cell(value: object) -> str:
        return f"{value:.{decimals}f}" if isinstance(value, float) else "" if value is None else str(value)

    headings = list(dict.fromkeys(key for row in rows for key in row))
    lines = [headings, ["---"] * len(headings), *([cell(row.get(key)) for key in headings] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print(flush=True)
