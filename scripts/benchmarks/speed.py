"""The product and its peers in turn on the same work: whole-process time, peak memory and accuracy."""

import json
import shutil
import sys
from argparse import Namespace
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from scripts.benchmarks import corpora, inputs
from scripts.benchmarks.measure import measure, print_table
from scripts.benchmarks.peers.common import CORES, TOP_K

PRODUCT = "textcat-spark"
FIXED = f"--method chi --top-k {TOP_K} --weighting tf --nb-type multinomial --smoothing 1".split()
# name: module in peers/, and its flags
PEERS = {
    "floor": ["floor"],
    "empty-job": ["empty"],
    "scikit-learn": ["scikit"],
    "fasttext": ["fast_text"],
    "tuned-mllib": ["mllib"],
    "stock-mllib": ["mllib", "--stock"],
}
MODEL_INPUT = "chinese-20mb"  # a model of 5,000 terms costs the same to apply, whatever it was trained on


@dataclass(frozen=True)
class Workload:
    input: str  # one of inputs.INPUTS, or a real corpus
    peers: tuple[str, ...] = ()
    cores: int | None = None
    predict: bool = False
    against: str | None = None  # a workload whose run of the product is shown beside this one


CHINESE_PEERS = ("floor", "scikit-learn", "fasttext", "tuned-mllib", "stock-mllib")
WORKLOADS = {
    "zh10": Workload("zh10-gbk", ("empty-job",)),
    "chinese-200mb": Workload("chinese-200mb", CHINESE_PEERS),
    "chinese-1gb": Workload("chinese-1gb", CHINESE_PEERS),
    "english-1gb": Workload("english-1gb", ("scikit-learn", "fasttext", "tuned-mllib")),
    "titles-5m": Workload("titles-5m", ("scikit-learn", "fasttext", "tuned-mllib")),
    "predict-1gb": Workload("chinese-1gb", ("floor", "tuned-mllib"), predict=True),
    "one-core-1gb": Workload("chinese-1gb", cores=1, against="chinese-1gb"),
    "terms-10m": Workload("terms-10m"),
    "classes-1000": Workload("classes-1000"),
    "chinese-10gb": Workload("chinese-10gb", against="chinese-1gb"),
}


def train_command(runner: str, source: Path, output: Path) -> list:
    if runner == PRODUCT:
        return [Path(sys.executable).with_name(PRODUCT), "train", source, "--output", output, *FIXED]
    module, *flags = PEERS[runner]
    english = ["--english"] if source.name.startswith("english") else []
    return [sys.executable, "-m", f"scripts.benchmarks.peers.{module}", source, *flags, *english]


def predict_command(runner: str, source: Path, output: Path, args: Namespace) -> list:
    """The model is trained first, off the clock, and kept for later runs."""
    model = args.work / "models" / runner
    keep = [] if runner == PRODUCT else ["--model", model]
    if not model.exists():
        training = train_command(runner, inputs.build(MODEL_INPUT, args.corpora, args.work), model)
        if failure := measure(training + keep).failure:
            print(f"{runner} could not train its model: {failure}")
    if runner == PRODUCT:
        return [Path(sys.executable).with_name(PRODUCT), "predict", model, source, "--output", output]
    return [*train_command(runner, source, output), *keep, "--predictions", output / "predictions"]


def run(name: str, runner: str, args: Namespace) -> dict:
    workload, output = WORKLOADS[name], args.work / "runs" / name / runner
    if workload.input in inputs.INPUTS:
        source = inputs.build(workload.input, args.corpora, args.work, args.scale)
    else:
        source = corpora.find(workload.input, args.corpora)
    shutil.rmtree(output, ignore_errors=True)
    predicts = workload.predict and runner != "floor"
    command = predict_command(runner, source, output, args) if predicts else train_command(runner, source, output)
    for file in source.glob("*.parquet"):  # or whoever runs first would pay for the disk
        file.read_bytes()
    result = measure(command, workload.cores, None if runner == PRODUCT else args.limit)
    return {
        "workload": name,
        "runner": runner,
        "scale": args.scale,
        "cores": workload.cores or CORES,
        "finished": datetime.now().isoformat(timespec="seconds"),
        "seconds": result.seconds,
        "cpu_seconds": result.cpu_seconds,
        "peak_gb": result.peak_gb,
        "accuracy": None if result.failure else accuracy(result.output, output),
        "failure": result.failure,
    }


def accuracy(printed: str, output: Path) -> float | None:
    if (output / "predictions").exists():
        made = pq.read_table(output / "predictions", columns=["label", "prediction"])
        return pc.mean(pc.equal(made["label"], made["prediction"])).as_py()
    return json.loads(printed.splitlines()[-1])["accuracy"] if printed.strip() else None


def latest(results: list[dict], scale: float = 1) -> dict[str, dict[str, dict]]:
    """The newest result of each runner, by workload."""
    newest = {}
    for result in results:
        if result["scale"] == scale:
            newest.setdefault(result["workload"], {})[result["runner"]] = result
    return newest


def report(name: str, newest: dict[str, dict[str, dict]]) -> None:
    results, against = dict(newest[name]), WORKLOADS[name].against
    if PRODUCT in newest.get(against, {}):
        results[f"{PRODUCT} on {against}"] = newest[against][PRODUCT]
    ours, rows = results.get(PRODUCT), []
    for runner, result in results.items():
        row = {name: runner, "seconds": result["seconds"], "peak GB": result["peak_gb"]}
        row["accuracy %"] = result["accuracy"] and 100 * result["accuracy"]
        if result["failure"]:
            row["failed"] = result["failure"].split(":")[0]
        elif ours and not ours["failure"]:
            ratio = result["seconds"] / ours["seconds"]
            row |= {"its time ÷ ours": ratio, "ours ÷ its time": 1 / ratio}
        rows.append(row | {"finished": result["finished"]})
    print_table(rows)


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options.add_argument(
        "--peers", nargs="*", choices=PEERS, default=list(PEERS), help="with no names, the product runs alone"
    )
    options.add_argument("--no-product", action="store_true", help="run the peers alone")
    options.add_argument("--scale", type=float, default=1, help="multiplies the size of each input")
    options.add_argument("--limit", type=float, default=1200, help="seconds after which a peer is stopped")
    args = options.parse_args()
    file = args.work / "speed.json"
    args.work.mkdir(parents=True, exist_ok=True)
    results = json.loads(file.read_text()) if file.exists() else []
    for name in args.workloads:
        peers = [peer for peer in WORKLOADS[name].peers if peer in args.peers]
        for runner in peers if args.no_product else [PRODUCT, *peers]:
            results.append(result := run(name, runner, args))
            file.write_text(json.dumps(results, indent=1))
            print(f"{name}, {runner}: {result['seconds']:.1f} s {result['failure'] or ''}", flush=True)
        if name in (newest := latest(results, args.scale)):
            report(name, newest)


if __name__ == "__main__":
    main()
