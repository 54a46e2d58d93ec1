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
# What `--stopwords default` meant in format 1.
_STOPWORDS = """
a about above after all also although am among an and another any are as at be because been before being below
between both by can could d did do does doing during each either every for from had has have having he her here hers
herself him himself his how i if in into is it its itself ll m may me might mine must my myself neither of on onto
or other our ours ourselves over re s shall she should since so some such t than that the their theirs them
themselves then there these they this those though through thus to under unless until upon ve was we were what when
where whether which while who whom whose why will with within would you your yours yourself yourselves
不论 与 且 个 为 为了 么 之 也 了 于 于是 从 他 他们 以 以便 以及 似的 你 你们 关于 其 其中 其他 其它 则
即使 又 及 各 向 吗 吧 呀 呢 和 咱们 哦 啊 啦 嘛 因为 因此 因而 在 地 她 她们 如果 它 它们 对 对于 将 就
已 已经 并 并且 往 得 您 我 我们 或 或者 所 所以 把 按照 无论 是 某 根据 此 每 然后 由 由于 的 的话 着 等
等等 给 罢了 而 而且 而已 自从 自己 至于 虽然 被 该 过 还 这 这个 这么 这些 这样 这种 这里 那 那个 那么 那些
那样 那种 那里 都
"""


def upgraded_manifest(manifest: dict[str, Any]) -> dict[str, Any] | None:
    """None unless it is of format 1, which has no checksums, and keeps text hashes only among the documents."""
    if manifest.get("format_version") != 1:
        return None
    added: dict[str, Any] = {"checksums": {}, "hash_table": "documents" if manifest.get("command") == "count" else None}
    if isinstance(settings := manifest.get("settings"), dict) and "stopwords" in settings:
        added["settings"] = _with_todays_text_settings(settings) | {"stopwords": [settings["stopwords"]]}
    if isinstance(inputs := manifest.get("inputs"), list):
        added["inputs"] = [entry | {"raw_mail": entry.get("format") == "folder"} for entry in inputs]
    return manifest | added


def upgraded_model(stored: dict[str, Any]) -> dict[str, Any] | None:
    """None unless it is a model.json from before a model could be used without its run's manifest."""
    if set(stored) != {"classifier", "labels", "class_sizes", "weighting", "calibration"}:
        return None
    return stored | {"run_id": None, "thresholds": None, "inputs": [], "checksums": {}}


def upgraded_recipe(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1's text.json gets the rules that were then in the code."""
    if stored.keys() != _RECIPE_KEYS:
        return stored
    rules = {
        "strips_tags": False,
        "joins_symbols": False,
        "needs_letter": True,
        "strict_lists": False,
        "emoji": [],
        "unspaced": [],
        "arithmetic": "jieba-rs" if stored["segmenter"] == "jieba-rs" else "jieba",
        "default_stopwords": _STOPWORDS.split(),
    }
    return _with_todays_text_settings(stored) | {"banned": [], "rules": rules}


def _with_todays_text_settings(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"segmenter": "whitespace" if stored.get("segmenter") == "whitespace" else "jieba", "remove": []}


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
