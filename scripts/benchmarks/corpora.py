"""Read the public corpora without the product, so that it and its peers start from the same texts."""

import csv
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

Documents = list[tuple[str, str]]  # label, text

FOLDER_ENCODINGS = {"zh10-gbk": "gb18030", "sogou-reduced": "gb18030", "20news-18828": "latin-1"}
PUBLISHED_SPLITS = {
    "thucnews-titles": ("dev.txt", "test.txt"),
    "reuters-r8": ("r8-train-all-terms.txt", "r8-test-all-terms.txt"),
}
NAMES = [*FOLDER_ENCODINGS, *PUBLISHED_SPLITS, "waimai-10k"]
ENGLISH = {"20news-18828", "reuters-r8"}


def parser(description: str | None) -> ArgumentParser:
    """The options that the benchmarks share."""
    options = ArgumentParser(description=description)
    options.add_argument(
        "--corpora", type=Path, nargs="+", required=True, help="folders that hold the unpacked corpora"
    )
    options.add_argument("--work", type=Path, required=True, help="folder for inputs, runs and results")
    options.add_argument("--again", action="store_true", help="measure the chosen cases afresh, and do not resume")
    return options


def find(name: str, roots: Sequence[Path]) -> Path:
    for root in roots:
        if Path(root, name).is_dir():
            return Path(root, name)
    raise SystemExit(f"No folder {name} in {', '.join(map(str, roots))}.")


def read(name: str, roots: Sequence[Path]) -> Documents:
    folder = find(name, roots)
    if name in PUBLISHED_SPLITS:
        return [document for part in published_split(name, roots) for document in part]
    if name in FOLDER_ENCODINGS:
        return [
            (file.parent.name, file.read_bytes().decode(FOLDER_ENCODINGS[name], "ignore").replace("\0", ""))
            for file in sorted(folder.glob("*/[!.]*"))
        ]
    with (folder / "waimai_10k.csv").open(encoding="utf-8", newline="") as file:
        return [(row["label"], row["review"]) for row in csv.DictReader(file)]


def published_split(name: str, roots: Sequence[Path]) -> list[Documents]:
    parts = []
    for file in PUBLISHED_SPLITS[name]:
        rows = [line.split("\t") for line in (find(name, roots) / file).read_text("utf-8").splitlines()]
        parts.append([(b, a) if name == "thucnews-titles" else (a, b) for a, b in rows])
    return parts
