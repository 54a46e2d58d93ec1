"""Naive Bayes at the limit of 100 million weights trains, is saved on HDFS and predicts, in YARN's containers."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from scripts.drills.processes import Job
from scripts.drills.servers import PLACES, Servers, argument_parser, servers_for, services_of

CLASSES, TERMS, WORDS = 100, 1_000_000, 100
SETTINGS = [
    *("--segmenter", "whitespace", "--no-ngrams", "--min-df", "1", "--method", "chi", "--top-k", str(TERMS)),
    *("--weighting", "tf", "--nb-type", "multinomial", "--smoothing", "0.1", "--test-fraction", "0.02"),
]
CONTAINERS = {"driver": "ApplicationMaster", "executor": "CoarseGrainedExecutorBackend"}


def write_documents(path: Path, count: int, random: np.random.Generator) -> None:
    """Every term belongs to one class. A document draws half of its words from its own class, and half from any."""
    labels = np.arange(count) % CLASSES
    own = random.integers(TERMS // CLASSES, size=(count, WORDS // 2)) * CLASSES + labels[:, None]
    others = np.resize(random.permutation(TERMS), own.shape)
    letters = str.maketrans("0123456789", "bcdfghjkmp")
    texts = [" ".join(f"q{term}" for term in row).translate(letters) for row in np.hstack([own, others]).tolist()]
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame({"label": [f"class-{label}" for label in labels], "text": texts}).to_parquet(path, row_group_size=5000)


def finish_measured(job: Job, servers: Servers) -> None:
    """Memory as YARN counts it: the resident sizes of a container's processes, added up."""
    peaks: Counter = Counter()

    def measure() -> None:
        for name, main_class in CONTAINERS.items():
            for jvm in servers.jvms(main_class):
                with suppress(psutil.NoSuchProcess):
                    size = sum(each.memory_info().rss for each in (jvm, *jvm.children(recursive=True)))
                    peaks[name] = max(peaks[name], size)

    with job:
        job.reaches(measure, pause=0.5)
    print("  peak GB:", ", ".join(f"{name} {size / 2**30:.1f}" for name, size in peaks.items()), flush=True)


def main() -> None:
    options = argument_parser(__doc__, ["yarn-cluster"]).parse_args()
    place, random = PLACES["yarn-cluster"], np.random.default_rng(0)
    with servers_for(options, services_of(options.on)) as servers:
        write_documents(servers.work / "data/labelled.parquet", 60_000, random)
        write_documents(servers.work / "data/new.parquet", 1_000, random)
        data = servers.upload(servers.work / "data", place.store, "data")
        model, output = f"{data}/model", f"{data}/predicted"
        labelled, new = f"{data}/labelled.parquet", f"{data}/new.parquet"
        finish_measured(servers.submit(place, "train", labelled, "-o", model, *SETTINGS), servers)
        finish_measured(servers.submit(place, "predict", model, new, "-o", output), servers)
        terms = len(pd.read_parquet(servers.download(f"{model}/model/features")))
        servers.fs("-test", "-s", f"{model}/model/mllib/data/part-00000.parquet")
        answers = pd.read_parquet(servers.download(f"{output}/predictions"))
        right = (answers["prediction"] == answers["label"]).sum()
        assert TERMS - terms < 100, terms  # a few are in the hold-out alone
        assert right == len(answers) == 1_000, (right, len(answers))
        print(f"{terms:,} terms × {CLASSES} classes: all {right:,} new documents were labelled rightly")


if __name__ == "__main__":
    main()
