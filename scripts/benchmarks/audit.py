"""audit: flipped labels beside cleanlab, near-copies beside brute force, and time and memory beside train."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

import textcat_spark
from scripts.benchmarks import corpora, inputs
from scripts.benchmarks.measure import Measurement, kept, measure, print_table

CORPORA = ("sogou-reduced", "20news-18828", "thucnews-titles")
FLIPPED = 0.05
COSTS = (1, 10)  # of the peer's logistic regression
ALIKE, UNLIKE = 0.85, 0.5
COPIES = 1_000_000


def flipped_corpus(name: str, args: Namespace) -> tuple[Path, np.ndarray]:
    """A parquet folder with some labels changed to another class at random, and which rows those are."""
    labels, texts = zip(
        *(document for document in corpora.read(name, args.corpora) if document[1].strip()), strict=True
    )
    names, numbers = np.unique(labels, return_inverse=True)
    random = np.random.default_rng(args.seed)
    flips = random.choice(len(texts), round(FLIPPED * len(texts)), replace=False)
    numbers[flips] = (numbers[flips] + random.integers(1, len(names), len(flips))) % len(names)
    folder = args.work / "inputs" / f"{name}-flipped-{args.seed}"
    if not folder.exists():
        folder.mkdir(parents=True)
        table = pa.table({"id": np.arange(len(texts)), "label": names[numbers], "text": texts})
        pq.write_table(table, folder / "part-0.parquet", row_group_size=len(texts) // 8 + 1)
    return folder, flips


def run(*arguments: object) -> Measurement:
    measured = measure([sys.executable, "-m", *arguments])
    if measured.failure:
        raise SystemExit(measured.failure)
    return measured


def ours(command: str, output: Path, *arguments: object) -> Measurement:
    return run("textcat_spark", command, *arguments, "--output", output, "--overwrite")


def share_found(ranking: list[int], flips: np.ndarray) -> float:
    return 100 * float(np.isin(flips, ranking[: len(flips)]).mean())


def our_labels(name: str, args: Namespace) -> dict:
    folder, flips = flipped_corpus(name, args)
    seconds = ours("audit", args.work / "audits" / name, folder).seconds
    ranking = pq.read_table(args.work / "audits" / name / "suspects")["id"].cast(pa.int64()).to_pylist()
    return {"flips found, %": share_found(ranking, flips), "seconds": seconds}


def peer_labels(name: str, args: Namespace, cost: float) -> dict:
    """The best of cleanlab's three rankings."""
    folder, flips = flipped_corpus(name, args)
    flags = ["--english"] * (name in corpora.ENGLISH) + ["--ngrams"] * (name == "thucnews-titles")
    measured = run("scripts.benchmarks.peers.clean_lab", folder, "--cost", cost, *flags)
    found = max(share_found(ranking, flips) for ranking in json.loads(measured.output).values())
    return {"flips found, %": found, "seconds": measured.seconds}


def similarities(sets: sparse.csr_array, rows: np.ndarray | slice, columns: np.ndarray | slice) -> np.ndarray:
    sizes, shared = np.diff(sets.indptr), (sets[rows] @ sets[columns].T).toarray()
    return shared / np.maximum(sizes[rows, None] + sizes[columns] - shared, 1)


def alike_pairs(sets: sparse.csr_array) -> Iterator[np.ndarray]:
    """Every pair is compared, unless its sizes alone rule it out. The rows are in order of size."""
    sizes, step = np.diff(sets.indptr), 200
    for start in range(0, len(sizes), step):
        end = np.searchsorted(sizes, sizes[: start + step][-1] / ALIKE, "right")
        alike = similarities(sets, slice(start, start + step), slice(start, end)) >= ALIKE
        yield start + np.argwhere(np.triu(alike, 1))


def near_copies(name: str, args: Namespace) -> dict:
    """Pairs of equal texts, which are always grouped, are left out."""
    (folder, _), counts, audited = flipped_corpus(name, args), args.work / "counts" / name, args.work / "copies" / name
    sets, _, _, ids = textcat_spark.count(folder, counts, overwrite=True).to_scipy()
    textcat_spark.audit(counts, audited, overwrite=True)
    order = np.argsort(np.diff(sets.indptr))
    sets, ids = (sets[order] > 0).astype(np.float32), ids[order]
    texts = pq.read_table(folder).to_pandas().text.str.replace("\r", "").str.strip().factorize()[0][ids.astype(int)]
    groups = pq.read_table(audited / "duplicates").to_pandas().set_index("id").group.reindex(ids).factorize()[0]
    first, second = np.vstack(list(alike_pairs(sets))).T
    grouped = ((groups[first] == groups[second]) & (groups[first] >= 0))[texts[first] != texts[second]]
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    found = np.concatenate([similarities(sets, own, own)[np.triu(texts[own, None] != texts[own])] for own in members])
    shares = {"grouped, %": 100 * grouped.mean(), "pairs found": len(found), "unlike, %": 100 * (found < UNLIKE).mean()}
    return {"alike pairs": len(grouped), **shares}


def large(name: str, args: Namespace, command: str, copies: int) -> dict:
    """The copies are of a short notice, under two labels."""
    paths = [inputs.build(name, args.corpora, args.work)]
    if copies:
        first = pq.ParquetFile(next(paths[0].glob("*.parquet"))).read_row_group(0)
        labels = np.array(first["label"].unique().to_pylist())[(np.arange(copies) % 10 == 0).astype(int)]
        table = {
            "id": -1 - np.arange(copies),
            "label": labels,
            "text": pa.repeat(first["text"][0].as_py()[:100], copies),
        }
        paths.append(args.work / "inputs" / f"{name}-copies.parquet")
        pq.write_table(pa.table(table), paths[1], row_group_size=100_000)
    measured = ours(command, args.work / "large" / f"{name}-{command}-{copies}", *paths)
    return {"seconds": measured.seconds, "peak GB": measured.peak_gb}


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--checks", nargs="+", choices=["labels", "copies", "large"], default=["labels", "copies"])
    options.add_argument("--only", nargs="+", help="corpora, or for `large`, inputs")
    options.add_argument("--tools", nargs="+", help="only these rows")
    options.add_argument("--seed", type=int, default=0)
    args = options.parse_args()
    checks = {
        "labels": {"audit": our_labels} | {f"cleanlab-{cost}": partial(peer_labels, cost=cost) for cost in COSTS},
        "copies": {"audit": near_copies},
        "large": {
            "train": partial(large, command="train", copies=0),
            "audit": partial(large, command="audit", copies=0),
            "audit-with-copies": partial(large, command="audit", copies=COPIES),
        },
    }
    for check in args.checks:
        rows = []
        for name in args.only or (["chinese-1gb"] if check == "large" else CORPORA):
            for tool, case in checks[check].items():
                if tool in (args.tools or [tool]):
                    file = args.work / "audit" / f"{check}-{name}-{tool}-{args.seed}.json"
                    rows.append({"input": name, "tool": tool} | kept(file, partial(case, name, args), args.again))
        print_table(rows, 1)


if __name__ == "__main__":
    main()
