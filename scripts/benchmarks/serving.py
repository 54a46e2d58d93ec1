"""What follows training: thresholds, the baseline gate, one string's latency, and the SQL function beside `predict`."""

import logging
import shutil
import statistics
import sys
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

import textcat_spark as tc
from scripts.benchmarks import corpora, inputs
from scripts.benchmarks.measure import measure, print_table
from scripts.benchmarks.speed import MODEL_INPUT, PRODUCT, PROGRAMS, SETTINGS

PRECISION, ACCEPTED_TO_JUDGE = 0.95, 200
SEEDS = 20
# Of a model's training documents: with no more than these, it is about 3 points worse.
SHARE_OF_A_WORSE_MODEL = 0.57


def titles(args: Namespace) -> pd.DataFrame:
    return pd.DataFrame(corpora.read("thucnews-titles", args.corpora), columns=["label", "text"])


def saved(rows: pd.DataFrame, path: Path) -> Path:
    rows.to_parquet(path, index=False)
    return path


def thresholds(args: Namespace) -> list[dict]:
    sources = {
        "thucnews-titles": saved(titles(args), args.work / "titles.parquet"),
        "nlpcc2017-headlines": corpora.find("nlpcc2017-headlines", args.corpora),
    }
    rows = []
    for name, source in sources.items():
        for seed in range(args.rounds):
            run = tc.train(source, args.work / name, min_precision=PRECISION, seed=seed, overwrite=True)
            figures, made = run.metrics["thresholds"], pd.read_parquet(Path(run) / "predictions")
            judged = [own for own in figures["per_class"].values() if own["accepted"] >= ACCEPTED_TO_JUDGE]
            hindsight = sum(_most_accepted(own) for _, own in made.groupby("prediction")) / len(made)
            rows.append(
                {"corpus": name, "seed": seed, "precision %": 100 * figures["precision"], "classes judged": len(judged)}
                | {"lowest of them %": 100 * min((own["precision"] for own in judged), default=np.nan)}
                | {"coverage %": 100 * figures["coverage"], "with thresholds picked on the test %": 100 * hindsight}
            )
    return rows


def _most_accepted(predictions: pd.DataFrame) -> int:
    ranked = predictions.sort_values("probability", ascending=False)
    precise = (ranked.label == ranked.prediction).expanding().mean() >= PRECISION
    return int(np.flatnonzero(precise).max(initial=-1)) + 1


def baseline(args: Namespace) -> list[dict]:
    """Each seed deals the titles into 4,000 for testing and two halves, one for the baseline and one for its rival."""
    documents, found = titles(args).drop_duplicates("text"), {"equally good": [], "worse": []}
    fixed = SETTINGS | {"top_k": 50_000, "min_df": 1, "overwrite": True}
    for seed in range(SEEDS):
        dealt = documents.sample(frac=1, random_state=seed)
        test, first, second = saved(dealt[:4000], args.work / "test.parquet"), dealt[4000::2], dealt[4001::2]
        in_use = tc.train(saved(first, args.work / "a.parquet"), args.work / "in-use", test_fraction=0, **fixed)
        for name, rows in zip(found, (second, second[: round(len(second) * SHARE_OF_A_WORSE_MODEL)]), strict=True):
            try:
                source = saved(rows, args.work / "b.parquet")
                run = tc.train(source, args.work / "rival", test=test, baseline=in_use, **fixed)
            except tc.GateError as stopped:
                run = stopped.run
            paired = run.metrics["baseline"]
            found[name].append((100 * (paired["baseline_accuracy"] - paired["accuracy"]), not run.manifest["passed"]))
    return [
        {"rival": name, "mean loss, points": statistics.mean(loss for loss, _ in runs)}
        | {f"stopped, of {SEEDS}": sum(stopped for _, stopped in runs)}
        for name, runs in found.items()
    ]


def latency(args: Namespace) -> list[dict]:
    import rjieba
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline, make_union

    documents, rows = titles(args), []
    source = saved(documents, args.work / "titles.parquet")
    for ngrams in (False, True):
        fixed = SETTINGS | {"weighting": "tfidf", "top_k": 50_000, "ngrams": ngrams, "overwrite": True}
        ours = tc.load_model(tc.train(source, args.work / "quick", **fixed))
        features = TfidfVectorizer(tokenizer=rjieba.cut, token_pattern=None, ngram_range=(1, 1 + ngrams), min_df=2)
        if ngrams:
            features = make_union(features, TfidfVectorizer(analyzer="char", ngram_range=(1, 2), min_df=2))
        peer = make_pipeline(features, MultinomialNB()).fit(documents.text, documents.label)
        times: dict[str, list[float]] = {"load_model": [], "scikit-learn": []}
        for start in range(0, 2000, 100):
            for taken, label in zip(times.values(), (ours.predict, peer.predict), strict=True):
                for text in documents.text[start : start + 100]:
                    started = time.perf_counter()
                    label([text])
                    taken.append(1000 * (time.perf_counter() - started))
        rows.append({"n-grams": ngrams} | {f"{name}, ms": statistics.median(taken) for name, taken in times.items()})
    return rows


def function(args: Namespace) -> list[dict]:
    """Whole processes that write parquet. The function runs in a session with Spark's own settings."""
    model, output = args.work / "served", args.work / "labelled"
    tc.train(inputs.build(MODEL_INPUT, args.corpora, args.work), model, overwrite=True, **SETTINGS)
    source = inputs.build("chinese-1gb", args.corpora, args.work)
    program = f"""
import textcat_spark as tc
from pyspark.sql import SparkSession
spark = SparkSession.builder.config("spark.driver.memory", "4g").getOrCreate()
spark.udf.register("route", tc.udf({str(model)!r}))
spark.sql("select id, label, route(text) as verdict from parquet.`{source}`").write.parquet({str(output)!r})
"""
    commands = {
        "predict": [PROGRAMS / PRODUCT, "predict", model, source, "--output", output],
        "function": ["env", f"PYSPARK_PYTHON={sys.executable}", sys.executable, "-c", program],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(args.rounds):
        for name, command in commands.items():
            shutil.rmtree(output, ignore_errors=True)
            result = measure(command)
            assert not result.failure, result.failure
            times[name].append(result.seconds)
    return [{f"{name}, s": statistics.median(taken) for name, taken in times.items()}]


CHECKS = {check.__name__: check for check in (thresholds, baseline, latency, function)}


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    options.add_argument("--rounds", type=int, default=3, help="runs of each timing, and seeds of the thresholds")
    args = options.parse_args()
    args.work = args.work.resolve()
    args.work.mkdir(parents=True, exist_ok=True)
    logging.getLogger("textcat_spark").setLevel(logging.ERROR)
    for name in args.checks:
        print_table(CHECKS[name](args))


if __name__ == "__main__":
    main()
