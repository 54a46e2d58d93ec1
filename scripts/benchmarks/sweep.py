"""Time each command, segmenter, format, classifier and pyspark.ml stage at two sizes, in one process."""

import random
import re
import shutil
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import opencc
import pandas as pd
from pyspark.sql import DataFrame

import textcat_spark
from scripts.benchmarks import corpora, inputs
from scripts.benchmarks.measure import kept, print_table
from scripts.benchmarks.peers.common import TOP_K
from scripts.benchmarks.speed import SETTINGS
from textcat_spark.engine.session import session

GROWTH = 10
DICTIONARY_WORDS = 100_000
SELECTION = {"method": "chi", "top_k": TOP_K}
Job = Callable[[str], object]  # takes the output folder


def write_folders(documents: pd.DataFrame, path: Path, encoding: str = "utf-8") -> None:
    for row in documents.itertuples():
        (path / row.label).mkdir(parents=True, exist_ok=True)
        (path / row.label / f"{row.id}.txt").write_text(row.text, encoding)


def write_lines(lines: Iterable[str], path: Path) -> None:
    path.write_text("\n".join(lines) + "\n", "utf-8")


def write_traditional(documents: pd.DataFrame, path: Path) -> None:
    WRITERS["parquet"](documents.assign(text=documents.text.map(opencc.OpenCC("s2t").convert)), path)


WRITERS = {
    "parquet": lambda documents, path: documents.to_parquet(path, row_group_size=500),
    "traditional.parquet": write_traditional,
    "orc": lambda documents, path: documents.to_orc(path, engine_kwargs={"stripe_size": 1 << 21}),
    "csv": lambda documents, path: documents.to_csv(path, index=False),
    "tsv": lambda documents, path: documents.to_csv(path, sep="\t", index=False),
    "jsonl": lambda documents, path: documents.to_json(path, orient="records", lines=True, force_ascii=False),
    "xlsx": lambda documents, path: documents.to_excel(path, index=False),
    "fasttext": lambda documents, path: write_lines("__label__" + documents.label + " " + documents.text, path),
    "folder": write_folders,
    "gbk-folder": partial(write_folders, encoding="gb18030"),
    "txt": lambda documents, path: write_lines(documents.text, path),
}


class Corpus:
    """Documents of one size, and what is made from them off the clock."""

    def __init__(self, roots: list[Path], size: int, folder: Path) -> None:
        self.documents = inputs.table("chinese", roots, size).to_pandas()
        self.documents["text"] = [" ".join(text.split()) for text in self.documents.text]  # for line formats
        self.megabytes = sum(len(text.encode()) for text in self.documents.text) / 1e6
        self.folder = folder
        folder.mkdir(parents=True)

    def source(self, form: str = "parquet") -> list[str]:
        path = self.folder / f"documents.{form}"
        if not path.exists():
            WRITERS[form](self.documents, path)
        return [str(path)]

    def frame(self) -> DataFrame:
        return session().read.parquet(*self.source())

    def output(self, case: str) -> Path:
        return self.folder / case.replace(" ", "_")

    def result(self, case: str) -> str:
        """The output of another case, which is run now if it was left out."""
        if not self.output(case).exists():
            CASES[case](self)(str(self.output(case)))
        return str(self.output(case))


def on_documents(command: str, form: str = "parquet", **settings: object) -> Callable[[Corpus], Job]:
    return lambda corpus: partial(getattr(textcat_spark, command), corpus.source(form), **settings)


def with_model(command: str, case: str, form: str = "parquet", **settings: object) -> Callable[[Corpus], Job]:
    return lambda corpus: partial(getattr(textcat_spark, command), corpus.result(case), corpus.source(form), **settings)


def large_dictionary(corpus: Corpus) -> Job:
    """Its words are pieces of the documents, so they do change how those are cut."""
    pieces = sorted({piece for text in corpus.documents.text[:5000] for piece in re.findall("[一-龥]{2,4}", text)})
    words = random.Random(0).sample(pieces, min(DICTIONARY_WORDS, len(pieces)))
    write_lines(words, corpus.folder / "words.txt")
    return on_documents("count", user_dict=str(corpus.folder / "words.txt"))(corpus)


def catalog_table(corpus: Corpus) -> Job:
    corpus.frame().createOrReplaceTempView("documents")
    return partial(textcat_spark.count, ["documents"], format="table")


@cache
def segmented(corpus: Corpus) -> DataFrame:
    return segmenter().transform(corpus.frame()).drop("text").localCheckpoint()


def segmenter():
    from textcat_spark.ml import Segmenter

    return Segmenter(inputCol="text", outputCol="words")


def compute(frame: DataFrame) -> None:
    frame.write.format("noop").mode("overwrite").save()


def segmenter_stage(corpus: Corpus) -> Job:
    frame = corpus.frame()
    return lambda _: compute(segmenter().transform(frame))


def selector_stage(corpus: Corpus) -> Job:
    from textcat_spark.ml import TermSelector

    stage = TermSelector(inputCol="words", labelCol="label", outputCol="features", method="chi", topK=TOP_K)
    frame = segmented(corpus)
    return lambda _: compute(stage.fit(frame).transform(frame))


def classifier_stage(corpus: Corpus) -> Job:
    from textcat_spark.ml import TextClassifier

    stage = TextClassifier(inputCol="text", labelCol="label", predictionCol="prediction")
    frame = corpus.frame()
    return lambda _: compute(stage.fit(frame).transform(frame))


OTHER_CLASSIFIERS = ["linear", "knn", "c45"]
# Each case prepares what it needs, and returns the job to time.
CASES: dict[str, Callable[[Corpus], Job]] = {
    **{f"count {form}": on_documents("count", form) for form in WRITERS if form != "txt"},
    "count table": catalog_table,
    "count whitespace": on_documents("count", segmenter="whitespace"),
    "count dictionary": large_dictionary,
    "count ngrams": on_documents("count", ngrams=True),
    "select": lambda corpus: partial(textcat_spark.select, [corpus.result("count parquet")], **SELECTION),
    "train nb": on_documents("train", **SETTINGS),
    "train automatic": on_documents("train"),
    "train reduce": on_documents("train", reduce=True, **SETTINGS),
    **{f"train {name}": on_documents("train", classifier=name, **SELECTION) for name in OTHER_CLASSIFIERS},
    **{f"predict {name}": with_model("predict", f"train {name}") for name in ["nb", *OTHER_CLASSIFIERS]},
    "predict explain": with_model("predict", "train nb", explain=True),
    "predict lines": with_model("predict", "train nb", "txt", format="lines"),
    "evaluate": with_model("evaluate", "train nb"),
    "compare": on_documents("compare"),
    "ml Segmenter": segmenter_stage,
    "ml TermSelector": selector_stage,
    "ml TextClassifier": classifier_stage,
}


def seconds(case: str, corpus: Corpus) -> float:
    job = CASES[case](corpus)
    start = time.perf_counter()
    job(str(corpus.output(case)))
    return time.perf_counter() - start


def compare_sizes(case: str, small: Corpus, large: Corpus) -> dict:
    try:
        short, long = seconds(case, small), seconds(case, large)
    except Exception as error:  # one broken case should not cost the other timings
        return {"failed": f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"}
    return {
        f"s for {small.megabytes:.1f} MB": short,
        f"s for {large.megabytes:.1f} MB": long,
        "growth": long / short,
        "added s per GB": 1000 * (long - short) / (large.megabytes - small.megabytes),
    }


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--documents", type=int, default=1500, help="the smaller size")
    options.add_argument("--cases", type=re.compile, default="", help="a regular expression, such as ^train")
    args = options.parse_args()
    folder = args.work / "sweep"
    shutil.rmtree(folder, ignore_errors=True)
    sizes = {"warm-up": args.documents, "small": args.documents, "large": GROWTH * args.documents}
    warm_up, small, large = (Corpus(args.corpora, size, folder / name) for name, size in sizes.items())
    for case in ("train nb", "count ngrams"):  # starting Spark and compiling belong to no case
        seconds(case, warm_up)
    rows = []
    for case in filter(args.cases.search, CASES):
        file = args.work / f"sweep-{args.documents}" / f"{case}.json"
        rows.append({"case": case} | kept(file, partial(compare_sizes, case, small, large), args.again))
        print(*(f"{v:.1f}" if isinstance(v, float) else v for v in rows[-1].values()), sep="\t", flush=True)
    print_table(rows, decimals=1)


if __name__ == "__main__":
    main()
