"""One writer for each output, on file systems with no atomic rename or exclusive create.

A job writes a lock file of its own and then lists the others: of two jobs, at least one sees its rival.
The holder keeps rewriting its file, so the lock of a dead job goes stale and needs no cleaning by hand.
"""

import hashlib
import os
import random
import re
import socket
import threading
import time
import uuid
from contextlib import suppress

import psutil

from textcat_spark.errors import UserError
from textcat_spark.storage.locations import Entry, Location

LOCK = re.compile(r"_lock-(?P<host>[0-9a-f]{12})-(?P<process>\d{1,9})-[0-9a-f]{8}")
HEARTBEAT_SECONDS, STALE_SECONDS = 2.0, 30.0
_HOST = hashlib.sha256(socket.gethostname().encode()).hexdigest()[:12]


class Busy(UserError):
    pass


class Lock:
    def __init__(self, folder: Location) -> None:
        """Take the lock, waiting for a dead holder's to go stale. A live holder raises `Busy`."""
        self._folder = folder
        first_seen: dict[str, float] = {}
        while rivals := self._contend():
            self._file.delete()
            if any(first_seen.setdefault(rival.location.name, rival.modified) != rival.modified for rival in rivals):
                raise Busy(f"Another job is writing to {folder}. Wait for it, or choose another --output.")
            time.sleep(random.uniform(0.2, 1))
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def _contend(self) -> list[Entry]:
        self._file = self._folder / f"_lock-{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
        self._file.write(b"")
        files = [entry for entry in self._folder.entries("_lock-") if not entry.is_folder]
        locks = {entry.location: entry for entry in files if LOCK.fullmatch(entry.location.name)}
        now = locks.pop(self._file).modified  # the file system's clock, which all hosts share
        stale = [entry for entry in locks.values() if now - entry.modified > STALE_SECONDS or _died_here(entry)]
        for entry in stale:
            entry.location.delete()
        return [entry for entry in locks.values() if entry not in stale]

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(Exception):  # one missed beat is harmless, and `check` notices a lost lock
                if self._file.exists():
                    self._file.write(b"beat")

    @property
    def held(self) -> bool:
        return self._file.exists()

    def check(self) -> None:
        if not self.held:
            raise RuntimeError(f"This job stalled, and another took over {self._folder}. Nothing was published.")

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        self._file.delete()


def _died_here(lock: Entry) -> bool:
    holder = LOCK.fullmatch(lock.location.name)
    return holder is not None and holder["host"] == _HOST and not psutil.pid_exists(int(holder["process"]))
