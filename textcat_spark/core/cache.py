"""Where a user's compiled code is kept between jobs."""

import contextlib
import functools
import os
import stat
from pathlib import Path


@functools.cache
def cache_folder() -> Path | None:
    """This user's own folder for what can be made again, or None if there is no safe place for one."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    temporary = os.environ.get("TMPDIR") or "/tmp"
    for folder in (Path(home, "textcat-spark"), Path(temporary, f"textcat-spark-{os.getuid()}")):
        with contextlib.suppress(OSError):
            if folder.is_absolute():
                folder.parent.mkdir(0o700, exist_ok=True)
                folder.mkdir(0o700, exist_ok=True)
                if _is_private(real := folder.parent.resolve() / folder.name) and os.access(real, os.W_OK):
                    return real
    return None


def _is_private(folder: Path) -> bool:
    """Whether no other user can write in `folder`, or put another folder in its place."""

    def is_guarded(parent: os.stat_result) -> bool:
        return parent.st_uid in (0, os.getuid()) and bool(parent.st_mode & stat.S_ISVTX or not parent.st_mode & 0o022)

    own = folder.lstat()
    is_own = stat.S_ISDIR(own.st_mode) and own.st_uid == os.getuid() and not own.st_mode & 0o022
    return is_own and all(is_guarded(parent.stat()) for parent in folder.parents)
