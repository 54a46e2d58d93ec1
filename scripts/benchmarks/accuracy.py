"""The product and its peers on identical splits of six public corpora."""

import random
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import accuracy_score, f1_score

import textcat_spark
from scripts.benchmarks import corpora
from scripts.benchmarks.measure import kept, print_table
from scripts.benchmarks.peers import common, tuned

PRODUCT = {"default": {}, "linear": {"classifier": "linear"}}
PEERS = {
    "stock-mllib": tuned.stock_mllib,
    "sklearn-nb": tuned.naive_bayes,
    "linear-svc": tuned.linear_svc,
    "fasttext": tuned.fast_text,
}
RIVALS = {"default": ["sklearn-nb", "stock-mllib"], "linear": ["linear-svc", "fasttext"]}
CALIBRATION_BINS = 10


def split_folder(name: str, roots: list[Path], work: Path) -> Path:
    """Where a corpus's training and test documents are, and the results on them."""
    folder = work / "accuracy" / name
    if not (folder / "test.parquet").exists():
        write_split(name, roots, folder)
    return folder


def write_split(name: str, roots: list[Path], folder: Path) -> None:
    if name in corpora.PUBLISHED_SPLITS:
        parts = corpora.published_split(name, roots)
    else:
        distinct = {text: (label, text) for label, text in corpora.read(name, roots) if text.strip()}
        shuffled = random.Random(0).sample(list(distinct.values()), len(distinct))
        held_out = round(len(shuffled) * common.TEST_SHARE)
        parts = [shuffled[held_out:], shuffled[:held_out]]
    folder.mkdir(parents=True, exist_ok=True)
    for part, documents in zip(["train", "test"], parts, strict=True):
        labels, texts = zip(*documents, strict=True)
        table = pa.table({"id": range(len(texts)), "label": labels, "text": texts})
        pq.write_table(table, folder / f"{part}.parquet", row_group_size=1000)


def scores(truth: list[str], predicted: list[str]) -> dict[str, float]:
    macro_f1 = f1_score(truth, predicted, labels=sorted(set(truth)), average="macro")
    return {"accuracy": 100 * accuracy_score(truth, predicted), "macro-F1": 100 * macro_f1}


def run_peer(peer: str, folder: Path) -> dict:
    train, test = (pq.read_table(folder / f"{part}.parquet").to_pydict() for part in ("train", "test"))
    predicted, chosen = PEERS[peer](train["label"], train["text"], test["text"], folder.name in corpora.ENGLISH)
    return scores(test["label"], predicted) | {"chosen": chosen}


def run_product(variant: str, folder: Path) -> dict:
    run, train, test = (str(folder / name) for name in (variant, "train.parquet", "test.parquet"))
    chosen = textcat_spark.train([train], run, test=[test], overwrite=True, **PRODUCT[variant]).manifest["chosen"]
    made = pq.read_table(Path(run, "predictions")).to_pandas()
    truth = pq.read_table(test, columns=["id", "label"]).to_pandas()
    # The peers answer for every test document, so one that the product rejected counts as a mistake.
    predicted = truth["id"].astype(str).map(made.set_index(made["id"].astype(str))["prediction"]).fillna("")
    error = calibration_error(made["probability"], made["prediction"] == made["label"])
    return scores(truth["label"], predicted) | {"calibration error": f"{error:.3f}", "chosen": chosen}


def calibration_error(probability: np.ndarray, right: np.ndarray) -> float:
    """The gap between confidence and accuracy in bins of equal width, weighted by their documents."""
    bins = np.minimum(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return np.abs(np.bincount(bins, probability - right)).sum() / len(right)


def margins(accuracy: dict[str, np.ndarray], names: list[str]) -> list[dict]:
    rows = []
    for ours, rivals in RIVALS.items():
        for peer in rivals:
            if ours in accuracy and peer in accuracy:
                points = accuracy[ours] - accuracy[peer]
                fewer_errors = 100 * points / (100 - accuracy[peer])
                row = {"points ahead": f"{ours} of {peer}", **dict(zip(names, points, strict=True))}
                rows.append(row | {"mean": points.mean(), "mean % fewer errors": fewer_errors.mean()})
    return rows


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--only", nargs="+", choices=corpora.NAMES, default=corpora.NAMES)
    options.add_argument("--models", nargs="+", choices=[*PRODUCT, *PEERS], default=[*PRODUCT, *PEERS])
    options.add_argument("--no-peers", dest="models", action="store_const", const=list(PRODUCT), help="our rows only")
    args = options.parse_args()
    rows = []
    for name in args.only:
        folder = split_folder(name, args.corpora, args.work)
        for model in args.models:
            run = partial(run_product if model in PRODUCT else run_peer, model, folder)
            result = kept(folder / f"{model}.json", run, args.again)
            rows.append({"corpus": name, "model": model, **result})
            print(f"{name}, {model}: {result['accuracy']:.2f}", flush=True)
    print_table(rows)
    accuracy = {m: np.array([row["accuracy"] for row in rows if row["model"] == m]) for m in args.models}
    if compared := margins(accuracy, args.only):
        print_table(compared)
    if {"default", "sklearn-nb", "linear-svc"} <= accuracy.keys():
        ours, svm = ((accuracy[model] - accuracy["sklearn-nb"]).sum() for model in ("default", "linear-svc"))
        print(f"The default closes {ours / svm:.0%} of the gap from sklearn-nb to linear-svc.")


if __name__ == "__main__":
    main()
