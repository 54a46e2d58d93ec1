"""All that is known of older formats. What they stored takes today's shape as it is read, and is never rewritten."""

import json
import re
from contextlib import suppress
from typing import Any

from textcat_spark.storage.locations import Location

_STAGING = re.compile(r"_staging-(\d{8}T\d{6}Z-[0-9a-f]{8})")
_RECIPE_KEYS = {"segmenter", "user_dict", "stopwords", "stem", "ngrams"}
_OUTPUT = re.compile(
    r"(classes|counts|documents|scores|vocabulary|reduct|predictions|results|rejected"
    r"|model/(features|examples|mllib/(meta)?data))/part-\d{5}[^/]*"
    r"|(model/)?text\.json|model/(model\.json|classifier\.npz|rules\.txt)|(manifest|metrics)\.json|report\.html"
)


def upgraded_manifest(manifest: dict[str, Any]) -> dict[str, Any] | None:
    """None unless it is of format 1, which has no checksums, and keeps text hashes only among the documents."""
    if manifest.get("format_version") != 1:
        return None
    return manifest | {"checksums": {}} | ({"hash_table": "documents"} if manifest.get("command") == "count" else {})


def unmarked_claims(folder: Location) -> list[tuple[str | None, str, list[str]]]:
    """The command, run id and files of each job that wrote here. Format 1 left no marker, so its own files testify."""
    names = (entry.location.name for entry in folder.entries("_staging-"))
    attempts = [found[1] for name in names if (found := _STAGING.fullmatch(name))]
    if listed := _listed_files(folder):
        command, run_id, files = listed
        failed = _listed_files(folder / "_failed")
        files += [f"_failed/{path}" for path in (failed[2] if failed else [])]
        return [(command, run_id, files), *((None, other, []) for other in attempts if other != run_id)]
    recipes = (set(_json(folder / name)) for name in ("text.json", "model/text.json"))
    if attempts or ((folder / "classes" / "part-00000.parquet").exists() and _RECIPE_KEYS in recipes):
        paths = [file.location.within(folder) for file in folder.walk()]
        files = [path for path in paths if _OUTPUT.fullmatch(path.removeprefix("_failed/"))]
        if "manifest.json" in files and _json(folder / "manifest.json"):  # whole, and another program's
            return []
        return [(None, (attempts or ["damaged"])[0], files), *((None, other, []) for other in attempts[1:])]
    return []


def _listed_files(folder: Location) -> tuple[str, str, list[str]] | None:
    match _json(folder / "manifest.json"):
        case {"format": "textcat-spark", "format_version": 1, "command": str(command), "run_id": str(run_id)} as stored:
            return command, run_id, ["manifest.json", *stored.get("files", ())]
    return None


def _json(file: Location) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(value := json.loads(file.read()), dict):
            return value
    return {}
