"""C4.5 beside Weka's J48 on the same matrices: accuracy, tree size and training time, on one core each.

Needs Debian's `weka` package. J48's time is the one it reports, which leaves out reading the file.
"""

import re
import subprocess
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from scripts.benchmarks import corpora, inputs
from scripts.benchmarks.matrices import top_term_counts, training_set
from scripts.benchmarks.measure import print_table
from textcat_spark.classifiers.c45 import C45
from textcat_spark.settings import FitSettings

MAX_POINTS, MAX_SIZE_GAP, MIN_SPEEDUP = 1, 0.1, 2


def write_arff(path: Path, vectors: sparse.csr_array, labels: np.ndarray, n_classes: int) -> None:
    """Dense rows, because J48 looks values up more slowly in sparse ones."""
    with path.open("w") as file:
        file.write("@relation documents\n")
        file.writelines(f"@attribute t{term} numeric\n" for term in range(vectors.shape[1]))
        file.write(f"@attribute class {{{','.join(map(str, range(n_classes)))}}}\n@data\n")
        for row, label in enumerate(labels):
            cells = ["0"] * vectors.shape[1]
            for entry in range(*vectors.indptr[row : row + 2]):
                cells[vectors.indices[entry]] = f"{vectors.data[entry]:.9g}"
            file.write(f"{','.join(cells)},{label}\n")


def j48(train: Path, test: Path, jar: Path, limit: float | None) -> tuple[float, int, float] | None:
    """Accuracy in per cent, nodes and seconds; None if it was stopped at the limit."""
    java = ["java", "-Xmx8g", "-Xss512m", "-Duser.language=en", "-cp", jar]
    command = [*java, "weka.classifiers.trees.J48", "-t", train, "-T", test]
    try:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return None
    patterns = [r"Correctly Classified Instances\s+\d+\s+(\S+)", r"Size of the tree :\s+(\d+)", r"build model: (\S+)"]
    found = [re.findall(pattern, done.stdout) for pattern in patterns]
    if not all(found):
        raise SystemExit(f"J48 failed: {done.stderr[-2000:]}")
    accuracy, nodes, seconds = (matches[-1] for matches in found)  # the last accuracy is the test set's
    return float(accuracy), int(nodes), float(seconds)


def compare(vectors: sparse.csr_array, labels: np.ndarray, training: int, args: Namespace) -> dict:
    start = time.perf_counter()
    model = C45.fit(training_set(vectors[:training], labels[:training]), FitSettings())
    seconds = time.perf_counter() - start
    accuracy = 100 * float(np.mean(model.scores(vectors[training:]).argmax(axis=1) == labels[training:]))
    row = {"accuracy": accuracy, "nodes": len(model), "seconds": seconds}

    train, test = args.work / "j48-train.arff", args.work / "j48-test.arff"
    write_arff(train, vectors[:training], labels[:training], labels.max() + 1)
    write_arff(test, vectors[training:], labels[training:], labels.max() + 1)
    theirs = j48(train, test, args.jar, args.limit)
    train.unlink()
    test.unlink()
    if theirs is None:
        # The limit also covers reading the files, so it must be well beyond the target to prove anything.
        met = bool(args.timing) and args.limit >= 2 * MIN_SPEEDUP * seconds
        return row | {"J48 seconds": f"unfinished after {args.limit:g}", "met": met}
    agrees = abs(accuracy - theirs[0]) <= MAX_POINTS and abs(len(model) / theirs[1] - 1) <= MAX_SIZE_GAP
    met = agrees and (not args.timing or theirs[2] >= MIN_SPEEDUP * seconds)
    return row | dict(zip(["J48 accuracy", "J48 nodes", "J48 seconds"], theirs, strict=True)) | {"met": met}


def documents(name: str, args: Namespace) -> tuple[list[str], np.ndarray, int]:
    """Texts in random order, their class numbers, and how many of them are for training."""
    if args.timing:
        names, texts = inputs.documents(name, args.corpora, args.timing * 11 // 10)
        return texts, np.unique(names, return_inverse=True)[1], args.timing
    label_of = {text: label for label, text in corpora.read(name, args.corpora)}
    texts = list(label_of)
    np.random.default_rng(0).shuffle(texts)
    return texts, np.unique([label_of[text] for text in texts], return_inverse=True)[1], len(texts) * 4 // 5


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--names", nargs="+", choices=corpora.NAMES, default=["zh10-gbk", "20news-18828"])
    options.add_argument("--weightings", nargs="+", choices=["tf", "binary", "tfidf"], default=["tf"])
    options.add_argument("--terms", type=int, default=1000)
    options.add_argument(
        "--timing", type=int, nargs="?", const=100_000, help="train on this many recombined Chinese documents"
    )
    options.add_argument("--limit", type=float, help="stop J48 after this many seconds")
    options.add_argument("--jar", type=Path, default=Path("/usr/share/java/weka.jar"))
    args = options.parse_args()
    if not args.jar.is_file():
        raise SystemExit(f"No {args.jar}: install Debian's weka package, or give --jar.")
    args.work.mkdir(parents=True, exist_ok=True)

    rows = []
    for name in ["chinese"] if args.timing else args.names:
        texts, labels, training = documents(name, args)
        counts = top_term_counts(texts, labels, training, args.terms, english=name in corpora.ENGLISH)
        tfidf = TfidfTransformer(sublinear_tf=True).fit(counts[:training]).transform(counts)
        weighted = {"tf": counts, "binary": counts.sign(), "tfidf": sparse.csr_array(tfidf)}
        for weighting in args.weightings:
            setting = {"corpus": name, "documents": training, "weighting": weighting}
            rows.append(setting | compare(weighted[weighting], labels, training, args))
    print_table(rows)
    if not all(row["met"] for row in rows):
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main()
