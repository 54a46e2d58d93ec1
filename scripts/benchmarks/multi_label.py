"""Several labels for a document: accuracy on two public corpora, and training time on a large generated one."""

import csv
import itertools
import json
import sys
from argparse import Namespace
from functools import cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile

import fasttext
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import textcat_spark
from scripts.benchmarks import corpora, tagged_corpus
from scripts.benchmarks.measure import kept, measure, print_table
from scripts.benchmarks.peers import tagging
from scripts.benchmarks.peers.tagging import Sets
from scripts.benchmarks.peers.tuned import climb

NAMES = ["duee-events", "fasttext-cooking"]
COOKING_HELD_OUT = 3000
PRODUCT = {
    classifier + "-ngrams" * ngrams: {"classifier": classifier, "ngrams": ngrams}
    for classifier in ("nb", "linear")
    for ngrams in (False, True)
}
PEERS = {"linear-svc": tagging.linear_svc, "fasttext": tagging.fast_text}
CORES = 2
NEAR_BEST = 1.0  # points of validated micro-F1 that fastText may give up for speed


def scores(truth: Sets, predicted: Sets) -> dict[str, float]:
    """Macro-F1 is over the labels that the test documents have."""
    binarizer = MultiLabelBinarizer(sparse_output=True).fit(truth + predicted)
    actual, given = binarizer.transform(truth), binarizer.transform(predicted)
    firsts = [bool(labels) and labels[0] in right for right, labels in zip(truth, predicted, strict=True)]
    return {
        "micro-F1": 100 * f1_score(actual, given, average="micro"),
        "macro-F1": 100 * f1_score(actual, given, average="macro", labels=np.flatnonzero(actual.getnnz(axis=0))),
        "precision at 1": 100 * float(np.mean(firsts)),
    }


def read_marked(file: Path) -> tuple[Sets, list[str]]:
    lines = [line.split() for line in file.read_text("utf-8").splitlines()]
    sets = [[word.removeprefix("__label__") for word in line if word.startswith("__label__")] for line in lines]
    return sets, [" ".join(word for word in line if not word.startswith("__label__")) for line in lines]


def write_documents(file: Path, sets: Sets, texts: list[str]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"id": range(len(texts)), "labels": sets, "text": texts}), file, row_group_size=1000)


def product_scores(run: Path, test: Path) -> dict[str, float]:
    """The peers answer for every test document, so one that the product rejected counts as a mistake."""
    made, truth = pq.read_table(run / "predictions").to_pydict(), pq.read_table(test).to_pydict()
    by_id = dict(zip(map(str, made["id"]), made["predictions"], strict=True))
    return scores(truth["labels"], [by_id.get(str(number)) or [] for number in truth["id"]])


def write_split(name: str, roots: list[Path], folder: Path) -> None:
    source = corpora.find(name, roots)
    if name == "fasttext-cooking":
        sets, texts = read_marked(source / "cooking.stackexchange.txt")
        for part, rows in {"train": slice(-COOKING_HELD_OUT), "test": slice(-COOKING_HELD_OUT, None)}.items():
            write_documents(folder / f"{part}.parquet", sets[rows], texts[rows])
        return
    for part in ("train", "test"):
        with (source / f"{part}.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        sets = [sorted(set(row["label"].split("|"))) for row in rows]
        write_documents(folder / f"{part}.parquet", sets, [row["content"] for row in rows])


def run_peer(peer: str, folder: Path) -> dict:
    train, test = (pq.read_table(folder / f"{part}.parquet").to_pydict() for part in ("train", "test"))
    predicted, chosen = PEERS[peer](train["labels"], train["text"], test["text"], folder.name == "fasttext-cooking")
    return scores(test["labels"], predicted) | {"chosen": chosen}


def run_product(variant: str, folder: Path) -> dict:
    run, train, test = (folder / name for name in (variant, "train.parquet", "test.parquet"))
    made = textcat_spark.train([train], run, test=[test], multi_label=True, overwrite=True, **PRODUCT[variant])
    return product_scores(run, test) | {"chosen": made.manifest["chosen"]}


def accuracy(args: Namespace) -> list[dict]:
    rows = []
    for name in args.only:
        folder = args.work / "multi-label" / name
        if not (folder / "test.parquet").exists():
            write_split(name, args.corpora, folder)
        for model in args.models or [*PRODUCT, *PEERS]:
            run = partial(run_product if model in PRODUCT else run_peer, model, folder)
            rows.append({"corpus": name, "model": model, **kept(folder / f"{model}.json", run, args.again)})
            print(f"{name}, {model}: {rows[-1]['micro-F1']:.2f}", flush=True)
    return rows


def generated(args: Namespace) -> Path:
    """The folder of the large corpus. The product and fastText train on the same file."""
    folder = args.work / "multi-label" / f"generated-{args.documents}-{args.labels}-{args.seed}"
    if not (folder / "test.parquet").exists():
        folder.mkdir(parents=True, exist_ok=True)
        sizes = {"train": args.documents, "validation": args.held_out, "test": args.held_out}
        for number, (part, size) in enumerate(sizes.items()):
            with (folder / f"{part}.txt").open("w", encoding="utf-8") as file:
                file.writelines(tagged_corpus.lines(size, args.labels, args.seed, number))
        write_documents(folder / "test.parquet", *read_marked(folder / "test.txt"))
    return folder


def validated(model: "fasttext.FastText._FastText", folder: Path) -> tuple[float, float]:
    """Micro-F1 in points, and its threshold."""
    sets, texts = read_marked(folder / "validation.txt")
    f1, threshold = tagging.best_threshold(*tagging.fast_text_scores(model, texts), sets)
    return 100 * f1, threshold


def choose_fast_text(folder: Path, documents: int) -> dict:
    """On the first documents: the best learning rate, then the smallest vectors that are near the best."""
    with NamedTemporaryFile("w", encoding="utf-8") as part, (folder / "train.txt").open(encoding="utf-8") as whole:
        part.writelines(itertools.islice(whole, documents))
        part.flush()
        tried = []

        @cache
        def quality(lr: float, dim: int) -> float:
            settings = {"loss": "ova", "minCount": 2, "lr": lr, "dim": dim}
            try:
                model = fasttext.train_supervised(part.name, epoch=5, thread=CORES, verbose=0, **settings)
            except RuntimeError:  # it diverged
                return 0
            tried.append((settings, validated(model, folder)[0]))
            print(f"  {settings}: {tried[-1][1]:.2f}", flush=True)
            return tried[-1][1]

        best = climb({"lr": [1.0, 0.5, 2.0], "dim": [64, 32, 128]}, [["lr"], ["dim"]], quality)
    near = [each for each in tried if each[1] >= quality(**best) - NEAR_BEST]
    return {"settings": min(near, key=lambda each: (each[0]["dim"], -each[1]))[0], "tried": tried}


def timed(command: list[object]) -> dict:
    result = measure(command, CORES)
    return {"failed": result.failure} if result.failure else {"seconds": result.seconds, "peak GB": result.peak_gb}


def time_fast_text(folder: Path, settings: dict) -> dict:
    """Its threshold is validated outside the time, and on documents that the product is not given."""
    file = folder / "fasttext.bin"
    train = f"fasttext.train_supervised({str(folder / 'train.txt')!r}, thread={CORES}, verbose=0, **{settings})"
    if "failed" in (result := timed([sys.executable, "-c", f"import fasttext; {train}.save_model({str(file)!r})"])):
        diverged = "NaN" in result["failed"]
        return time_fast_text(folder, settings | {"lr": settings["lr"] / 2}) if diverged else result
    model, (truth, texts) = fasttext.load_model(str(file)), read_marked(folder / "test.txt")
    f1, threshold = validated(model, folder)
    predicted = tagging.predictions(*tagging.fast_text_scores(model, texts), threshold)
    return result | scores(truth, predicted) | {"validated": f1, "chosen": settings}


def time_product(folder: Path, classifier: str) -> dict:
    run, labelled, test = folder / classifier, folder / f"{classifier}-test", folder / "test.parquet"
    command = [sys.executable, "-m", "textcat_spark"]
    flags = ["--multi-label", "--classifier", classifier, "--test-fraction", 0, "--output", run, "--overwrite"]
    if "failed" in (result := timed([*command, "train", folder / "train.txt", *flags])):
        return result
    # In a process of its own, so that no JVM is left beside the next measurement.
    if "failed" in (made := timed([*command, "predict", run, test, "--output", labelled, "--overwrite"])):
        return made
    chosen = json.loads((run / "manifest.json").read_text("utf-8"))["chosen"]
    return result | product_scores(labelled, test) | {"chosen": chosen}


def prepare(args: Namespace) -> list[dict]:
    folder = generated(args)
    choose = partial(choose_fast_text, folder, args.tuning_documents)
    return [kept(folder / f"fasttext-settings-{args.tuning_documents}.json", choose)["settings"]]


def speed(args: Namespace) -> list[dict]:
    """More documents need fewer epochs, so those are chosen on the whole corpus: the fewest that are near the best."""
    folder, rows, models = generated(args), [], args.models or ["nb", "fasttext"]
    for model in (model for model in models if model in ("nb", "linear")):
        rows.append(
            {"model": model, **kept(folder / f"{model}.json", partial(time_product, folder, model), args.again)}
        )
    for epochs in sorted(args.epochs) if "fasttext" in models else []:
        settings = prepare(args)[0] | {"epoch": epochs}
        file = folder / "fasttext-{dim}-{lr}-{epoch}.json".format(**settings)
        result = kept(file, partial(time_fast_text, folder, settings), args.again)
        rows.append({"model": f"fasttext, epochs: {epochs}", **result})
    if peers := [row for row in rows if "validated" in row]:
        best = max(row["validated"] for row in peers)
        rival = next(row for row in peers if row["validated"] >= best - NEAR_BEST)
        for row in (row for row in rows if "seconds" in row):
            row[f"times as fast as {rival['model']}"] = rival["seconds"] / row["seconds"]
    return rows


def main() -> None:
    parts = {"accuracy": accuracy, "prepare": prepare, "speed": speed}
    options = corpora.parser(__doc__)
    options.add_argument("part", choices=parts, help="prepare does what speed needs, and times nothing")
    options.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    options.add_argument("--models", nargs="+", choices=[*PRODUCT, *PEERS], help="speed has nb, linear and fasttext")
    options.add_argument("--documents", type=int, default=1_000_000, help="to train on, in the generated corpus")
    options.add_argument("--labels", type=int, default=1000)
    options.add_argument("--held-out", type=int, default=10_000, help="documents to validate on, and as many to test")
    options.add_argument("--tuning-documents", type=int, default=100_000, help="to choose fastText's settings on")
    options.add_argument("--epochs", type=int, nargs="+", default=[1, 2, 4], help="of fastText")
    options.add_argument("--seed", type=int, default=0)
    args = options.parse_args()
    print_table(parts[args.part](args))


if __name__ == "__main__":
    main()
