"""A scheduled night on a cluster gives the results of local mode, and its scheduler can see a failed gate.

The jobs run as a user who is not HDFS's superuser. They find yesterday's counts, a model to prune and one to overwrite.
"""

import shutil
from pathlib import Path

import pandas as pd

from scripts.drills.local import assert_same_run, manifest, run_locally
from scripts.drills.servers import PLACES, ROOT, Place, Servers, argument_parser, servers_for, services_of

YESTERDAY, TODAY, TOMORROW = "2027-01-01", "2027-01-02", "2027-01-03"
USER_WORD = "电缆隧道"  # in the sample, and cut in two by a segmenter that lacks the dictionary
FIXED = ["--method", "chi", "--top-k", "500", "--weighting", "tf", "--nb-type", "multinomial", "--smoothing", "1"]
GATED = ["--refit", "--min-macro-f1", "0.5"]
GATE_FAILED = 3


def jobs(data: object) -> list[tuple[list[str], int]]:
    """Each with its exit status."""
    counts, models, words = f"{data}/counts", f"{data}/models", f"{data}/words.txt"
    keeping = ["--overwrite", "--keep-runs", "1"]
    return [
        (["count", f"{data}/labelled/{TODAY}", "-o", f"{counts}/{TODAY}", "--user-dict", words], 0),
        (["train", counts, "-o", f"{models}/{TODAY}", *GATED, "--baseline", models, *keeping], 0),
        (["train", counts, "-o", f"{models}/{TOMORROW}", *FIXED, "--min-macro-f1", "1", *keeping], GATE_FAILED),
        (["predict", models, f"{data}/incoming/新闻.tsv", "-o", f"{data}/predictions/{TODAY}"], 0),
    ]


def make_evening(data: Path) -> None:
    header, *rows = (ROOT / "sample/news.tsv").read_text("utf-8").splitlines()
    files = {f"labelled/{TODAY}/news.tsv": rows[::2], f"labelled/{YESTERDAY}/news.tsv": rows[1::2]}
    for name, lines in (files | {"incoming/新闻.tsv": rows}).items():
        (data / name).parent.mkdir(parents=True)
        (data / name).write_text("\n".join([header, *lines]), "utf-8")
    (data / "words.txt").write_text(USER_WORD, "utf-8")
    counted = data / "counts" / YESTERDAY
    run_locally("count", data / "labelled" / YESTERDAY, "-o", counted, "--user-dict", data / "words.txt")
    for day in (YESTERDAY, TODAY):
        run_locally("train", counted, "-o", data / "models" / day, *FIXED)


def run_night(servers: Servers, place: Place, data: str) -> None:
    for arguments, status in jobs(data):
        # From cluster mode spark-submit gives 1 for any failure, and repeats the driver's status in its log.
        relayed = status and place.deploy_mode == "cluster"
        with servers.submit(place, *arguments) as job:
            job.finish(1 if relayed else status)
        assert not relayed or f"User application exited with status {status}" in job.log, job.log


def check_morning(local: Path, data: Path) -> None:
    for run in (f"counts/{TODAY}", f"models/{TODAY}", f"models/{TOMORROW}", f"predictions/{TODAY}"):
        assert_same_run(local / run, data / run)
    assert USER_WORD in set(pd.read_parquet(data / "counts" / TODAY / "counts")["term"])
    passed = {run.name: manifest(run)["passed"] for run in (data / "models").iterdir()}
    assert passed == {TODAY: True, TOMORROW: False}, passed
    assert manifest(data / "predictions" / TODAY)["model"]["run_id"] == manifest(data / "models" / TODAY)["run_id"]
    left = [path for pattern in ("_staging-*", "_lock-*") for path in data.glob(f"*/*/{pattern}")]
    assert not left, f"The jobs left {left}."


def main() -> None:
    options = argument_parser(__doc__, PLACES).parse_args()
    with servers_for(options, services_of(options.on)) as servers:
        evening, local = servers.work / "evening", servers.work / "local"
        make_evening(evening)
        shutil.copytree(evening, local)
        for arguments, status in jobs(local):
            run_locally(*arguments, status=status)
        for name in options.on:
            data = servers.upload(evening, PLACES[name].store, name)
            run_night(servers, PLACES[name], data)
            check_morning(local, servers.download(data))
            print(f"{name}: the night passed", flush=True)


if __name__ == "__main__":
    main()
