"""Tasks that open files themselves, on whichever file system."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from textcat_spark.core.batching import batched
from textcat_spark.core.parts import Parts
from textcat_spark.engine.gateway import with_gateway
from textcat_spark.engine.rdd import cores, spread
from textcat_spark.errors import UserError
from textcat_spark.storage.locations import LocalPath, Location

# What the driver reads itself in one step, because a Spark job would take longer.
DRIVER_LOCAL_BYTES, DRIVER_REMOTE_BYTES = 128 << 20, 8 << 20


def with_access[T](parts: Parts[T], locations: Iterable[Location]) -> Parts[T]:
    """The same items, in tasks that can use these locations. Use it on a source, or just before an action."""
    return parts if _are_local(locations) else with_gateway(parts)


def dealt[T](tasks: list[list[T]], locations: Iterable[Location]) -> Parts[T]:
    """A task for each list of items, which can use these locations."""
    return with_access(spread(tasks), locations).flat_map(iter)


def for_each[T, U](items: Sequence[T], work: Callable[[T], U], n_bytes: int, locations: Sequence[Location]) -> list[U]:
    """The small results of work that reads about `n_bytes` in all: on the driver if that is little, else in tasks."""
    if not items or n_bytes <= (DRIVER_LOCAL_BYTES if _are_local(locations) else DRIVER_REMOTE_BYTES):
        return list(map(work, items))

    def attempt(item: T) -> list[U]:
        with suppress(UserError, OSError):  # the driver tries again, and its error is one message
            return [work(item)]
        return []

    tasks = list(batched(items, lambda _: 1, 1 + (len(items) - 1) // (2 * cores())))
    results = dealt(tasks, locations).map(attempt).collect()
    return [result[0] if result else work(item) for item, result in zip(items, results, strict=True)]


def draft_in(folder: Location) -> Location:
    """A name for this attempt at a task alone. One that outlives its job must not make the folder again."""
    if not folder.is_folder():
        raise FileNotFoundError(f"{folder} is gone, or this executor cannot see it")
    return folder / f"draft-{uuid.uuid4().hex}"


def copy_files(source: Location, sizes: Mapping[str, int], target: Location) -> None:
    """Copy the files at these paths from one folder to a new one."""

    def copy(path: str) -> None:
        draft = draft_in(target.parent)
        (source / path).copy(draft)
        if not (target / path).exists():  # another attempt's copy is as good
            draft.move(target / path)

    for folder in {(target / path).parent for path in sizes}:
        folder.make_folder()
    for_each(list(sizes), copy, sum(sizes.values()), [source])


def _are_local(locations: Iterable[Location]) -> bool:
    return all(isinstance(location, LocalPath) for location in locations)
