"""Time single features beside what they replace. Each check prints its times, and their ratio to the first."""

import json
import shutil
import sys
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import KNeighborsClassifier

from scripts.benchmarks import corpora, inputs
from scripts.benchmarks.matrices import top_term_counts, training_set
from scripts.benchmarks.measure import kept, measure, print_table
from scripts.benchmarks.peers import common, grid_search
from scripts.benchmarks.speed import FIXED, PRODUCT
from textcat_spark.classifiers.knn import NearestNeighbours
from textcat_spark.settings import FitSettings

Times = dict[str, float]


def seconds(*command: object) -> float:
    result = measure(command)
    if result.failure:
        raise SystemExit(result.failure)
    return result.seconds


def product(*arguments: object) -> float:
    return seconds(Path(sys.executable).with_name(PRODUCT), *arguments)


def grid(args: Namespace, out: Path) -> Times:
    """compare's 300 fits, against one train and against GridSearchCV."""
    folder, cut = corpora.find("sogou-reduced", args.corpora), common.tokenizer(english=False)
    labels, texts = zip(*corpora.read("sogou-reduced", args.corpora), strict=True)
    segmented = out / "segmented.parquet"
    pq.write_table(pa.table({"label": labels, "text": [common.joined_words(cut(text)) for text in texts]}), segmented)
    flags = ["--methods", ",".join(grid_search.METHODS), "--top-k", ",".join(map(str, grid_search.SIZES))]
    flags += ["--folds", grid_search.FOLDS]
    return {
        "compare, segmented text": product("compare", segmented, "-o", out / "a", "--segmenter", "whitespace", *flags),
        "GridSearchCV, segmented text": seconds(sys.executable, "-m", grid_search.__name__, segmented),
        "compare, from the folder": product("compare", folder, "-o", out / "b", *flags),
        "train, fixed settings, from the folder": product("train", folder, "-o", out / "c", *FIXED),
    }


def knn(args: Namespace, _out: Path, training: int = 100_000, queries: int = 10_000) -> Times:
    """Prediction alone, on every core and the same vectors."""
    names, texts = inputs.documents("chinese", args.corpora, training + queries)
    labels = np.unique(names, return_inverse=True)[1]
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(top_term_counts(texts, labels, training, common.TOP_K))
    ours = NearestNeighbours.fit(training_set(vectors[:training], labels[:training]), FitSettings(neighbours=15))
    start = time.perf_counter()
    with ProcessPoolExecutor(common.CORES) as pool:  # as Spark's workers would share the queries
        shares = [vectors[rows] for rows in np.array_split(np.arange(training, training + queries), common.CORES)]
        mine = np.vstack(list(pool.map(ours.scores, shares))).argmax(axis=1)
    middle = time.perf_counter()
    peer = KNeighborsClassifier(15, weights=lambda d: 1 - d, metric="cosine", algorithm="brute", n_jobs=common.CORES)
    theirs = peer.fit(vectors[:training], labels[:training]).predict(vectors[training:])
    print(f"They agree on {np.mean(mine == theirs):.2%} of the queries.")
    return {"kNN": middle - start, "scikit-learn": time.perf_counter() - middle}


def daily(args: Namespace, out: Path) -> Times:
    """Ten days of 100 MB: add the tenth to nine count runs, or start again from the text."""
    corpus = pq.read_table(inputs.build("chinese-1gb", args.corpora, args.work))
    days = [out / f"day-{day}.parquet" for day in range(10)]
    for number, day in enumerate(days):
        pq.write_table(corpus[number * len(corpus) // 10 : (number + 1) * len(corpus) // 10], day, row_group_size=4096)
    earlier = (
        f"import textcat_spark as tc\nfor d in {list(map(str, days[:9]))}: tc.count(d, d.replace('day-', 'counts/'))"
    )
    seconds(sys.executable, "-c", earlier)
    times = {
        "train on nine count runs and the new text": product("train", out / "counts", days[9], "-o", out / "a", *FIXED),
        "count the new day": product("count", days[9], "-o", out / "counts" / "9"),
        "train on ten count runs": product("train", out / "counts", "-o", out / "b", *FIXED),
        "train on all the text": product("train", *days, "-o", out / "c", *FIXED),
    }
    vocabularies = [pq.read_table(out / run / "vocabulary") for run in "abc"]
    predicted = [pq.read_table(out / run / "predictions", columns=["id", "prediction"]).sort_by("id") for run in "abc"]
    if vocabularies.count(vocabularies[0]) + predicted.count(predicted[0]) != 6:
        raise SystemExit("The three runs differ.")
    return times


def automatic(args: Namespace, out: Path) -> Times:
    """What choosing the settings adds."""
    source = corpora.find("sogou-reduced", args.corpora)
    kinds = {"fixed": FIXED, "automatic": []}
    return {kind: product("train", source, "-o", out / kind, *flags) for kind, flags in kinds.items()}


def quick(args: Namespace, out: Path) -> Times:
    """One string, in a new process, against starting Spark."""
    product("train", corpora.find("zh10-gbk", args.corpora), "-o", out / "run")
    start = "from pyspark.sql import SparkSession; SparkSession.builder.getOrCreate()"
    return {
        "predict --text": product("predict", out / "run", "--text", "球队在加时赛中夺得冠军"),
        "start Spark": seconds(sys.executable, "-c", start),
    }


def linear(args: Namespace, out: Path) -> Times:
    """Seconds for each GB, on 0.5 GB and on 4 GB. Then 4 GB fitted exactly, in one task that needs about 8 GB."""
    settings = {"classifier": "linear", "method": "chi", "top_k": 100_000, "regularisation": 1, "ngrams": False}
    exactly = (
        "import textcat_spark.core.examples as examples, textcat_spark.classifiers.linear.solving as solving\n"
        "examples.TASK_BYTES, solving.TOLERANCE = 1 << 40, 1e-3\n"
    )

    def train(size: float, preamble: str, run: Path) -> dict:
        source = inputs.build("chinese-1gb", args.corpora, args.work, size)
        call = f"import textcat_spark\ntextcat_spark.train({str(source)!r}, {str(run)!r}, **{settings})"
        result = measure([sys.executable, "-c", preamble + call])
        if result.failure:
            raise SystemExit(result.failure)
        return {
            "seconds a GB": result.seconds / size,
            "processor seconds a GB": result.cpu_seconds / size,
            "of the seconds, fitting": json.loads((run / "manifest.json").read_text())["stages"]["fit"] / size,
            "peak GB": result.peak_gb,
            "accuracy": 100 * json.loads((run / "metrics.json").read_text())["accuracy"],
        }

    cases = {"0.5 GB": (0.5, ""), "4 GB": (4, ""), "4 GB, exactly": (4, exactly)}
    rows = {
        name: kept(
            args.work / "features" / f"linear-{number}.json", partial(train, *case, out / str(number)), args.again
        )
        for number, (name, case) in enumerate(cases.items())
    }
    print_table([{"linear": name, **row} for name, row in rows.items()])
    return {f"each of {name}": row["seconds a GB"] for name, row in rows.items()}


CHECKS = {check.__name__: check for check in (grid, knn, daily, automatic, quick, linear)}


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    args = options.parse_args()
    for name in args.checks:
        out = args.work / "runs" / name
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        times = kept(args.work / "features" / f"{name}.json", partial(CHECKS[name], args, out), args.again)
        first = next(iter(times.values()))
        print_table([{name: what, "seconds": taken, "ratio": taken / first} for what, taken in times.items()])


if __name__ == "__main__":
    main()
