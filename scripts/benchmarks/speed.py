"""The product and its peers in turn on the same work: whole-process time, peak memory and accuracy."""

import json
import os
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
SETTINGS = {"method": "chi", "top_k": TOP_K, "weighting": "tf", "nb_type": "multinomial", "smoothing": 1}
FIXED = [word for name, value in SETTINGS.items() for word in (f"--{name.replace('_', '-')}", str(value))]
MEMORY_CAP_GB = 6  # for all of the product's processes together
INTERFACES = ("spark-submit", "python")  # the product again, started in its other ways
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


WORKLOADS = {
    "zh10": Workload("zh10-gbk", (*INTERFACES, "empty-job")),
    "chinese-200mb": Workload("chinese-200mb", ("scikit-learn", "fasttext")),
    "chinese-1gb": Workload(
        "chinese-1gb", (*INTERFACES, "floor", "scikit-learn", "fasttext", "tuned-mllib", "stock-mllib")
    ),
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
    if runner == "spark-submit":
        programs, job = Path(sys.executable).parent, Path(__file__).parents[2] / "jobs" / "train.py"
        environment = [f"PATH={programs}{os.pathsep}{os.environ['PATH']}", "SPARK_LOCAL_IP=127.0.0.1"]
        return ["env", *environment, "spark-submit", job, source, "--output", output, *FIXED]
    if runner == "python":
        return [
            sys.executable,
            "-c",
            f"import textcat_spark as tc; tc.train({str(source)!r}, {str(output)!r}, **{SETTINGS})",
        ]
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
    bounds = {"limit": args.limit} if runner in PEERS else {"cap_gb": MEMORY_CAP_GB}
    result = measure(command, workload.cores, **bounds)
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
    others = [*INTERFACES, *PEERS]
    options.add_argument(
        "--peers", nargs="*", choices=others, default=others, help="with no names, the product runs alone"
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
