"""The product and its peers in turn on the same work: whole-process time, peak memory and accuracy.

Figures are medians of interleaved rounds. Each result is saved, and the same command resumes where it stopped.
"""

import json
import operator
import os
import shutil
import statistics
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from scripts.benchmarks import corpora, inputs
from scripts.benchmarks.measure import measure, print_table, save
from scripts.benchmarks.peers.common import CORES, TOP_K

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent
PRODUCT = "textcat-spark"
SETTINGS = {"method": "chi", "top_k": TOP_K, "weighting": "tf", "nb_type": "multinomial", "smoothing": 1}
FIXED = [word for name, value in SETTINGS.items() for word in (f"--{name.replace('_', '-')}", str(value))]
MEMORY_TARGET_GB = 3  # at 10 GB
# name: the flags of `train`
OUR_FLAGS = {PRODUCT: FIXED, "ngrams": [*FIXED, "--ngrams"], "no-flags": [], "first-run": []}
OURS = (*OUR_FLAGS, "spark-submit", "python", "earlier-release")
# name: module in peers/, and its flags
PEERS = {
    "scikit-learn": ["scikit"],
    "fasttext": ["fast_text"],
    "tuned-mllib": ["mllib"],
    "stock-mllib": ["mllib", "--stock"],
}
MODEL_INPUT = "chinese-20mb"  # a model of 5,000 terms costs the same to apply, whatever it was trained on


@dataclass(frozen=True)
class Workload:
    input: str  # one of inputs.INPUTS, or "sample"
    repeated: tuple[str, ...] = ()  # the runners of every round
    once: tuple[str, ...] = ()  # those too slow to repeat, or too far behind to need it
    cores: int | None = None
    predict: bool = False


QUICK_PEERS = ("fasttext", "scikit-learn")
WORKLOADS = {
    "sample": Workload("sample", ("first-run", "no-flags", "earlier-release")),
    "chinese-200mb": Workload("chinese-200mb", (PRODUCT, *QUICK_PEERS)),
    "english-1gb": Workload("english-1gb", (PRODUCT, *QUICK_PEERS)),
    "titles-5m": Workload("titles-5m", (PRODUCT, *QUICK_PEERS)),
    "predict-1gb": Workload("chinese-1gb", (PRODUCT, "tuned-mllib"), predict=True),
    "chinese-1gb": Workload(
        "chinese-1gb",
        (PRODUCT, "spark-submit", "fasttext", "ngrams", "tuned-mllib"),
        ("scikit-learn", "no-flags", "python", "stock-mllib"),
    ),
    "chinese-10gb": Workload("chinese-10gb", once=(PRODUCT,)),
    "one-core-1gb": Workload("chinese-1gb", once=(PRODUCT,), cores=1),
    "terms-10m": Workload("terms-10m", once=(PRODUCT,)),
    "classes-1000": Workload("classes-1000", once=(PRODUCT,)),
}
# workload, one runner, another, how their times are compared, and the bound
TARGETS = [
    ("chinese-1gb", "fastest peer", PRODUCT, "÷", "≥", 2.5),
    ("chinese-1gb", "tuned-mllib", PRODUCT, "÷", "≥", 5),
    ("chinese-1gb", "stock-mllib", PRODUCT, "÷", "≥", 25),
    ("english-1gb", "fastest peer", PRODUCT, "÷", "≥", 3),
    ("titles-5m", "fastest peer", PRODUCT, "÷", "≥", 2),
    ("chinese-200mb", "fastest peer", PRODUCT, "÷", "≥", 1),
    ("predict-1gb", "tuned-mllib", PRODUCT, "÷", "≥", 3.5),
    ("chinese-1gb", "ngrams", PRODUCT, "÷", "≤", 3),
    ("chinese-1gb", "spark-submit", PRODUCT, "÷", "≤", 1.15),
    ("chinese-1gb", "fastest peer", "no-flags", "÷", "≥", 1),
    ("sample", "no-flags", "earlier-release", "÷", "≤", 0.7),
    ("sample", "first-run", "earlier-release", "−", "≤", 6),
]
SIGNS = {"÷": operator.truediv, "−": operator.sub, "≥": operator.ge, "≤": operator.le}


def train_command(runner: str, source: Path, output: Path, args: Namespace) -> list:
    arguments = [source, "--output", output]
    if runner in OUR_FLAGS:
        empty_cache = ["env", f"XDG_CACHE_HOME={output.with_name('cache')}"] if runner == "first-run" else []
        return [*empty_cache, PROGRAMS / PRODUCT, "train", *arguments, *OUR_FLAGS[runner]]
    if runner == "earlier-release":  # from its own folder, or Spark's workers would import this one's package
        environment = ["env", "-C", args.earlier, f"PYTHONPATH={args.earlier}"]
        return [*environment, PROGRAMS / PRODUCT, "train", *arguments]
    if runner == "spark-submit":
        environment = ["env", f"PATH={PROGRAMS}{os.pathsep}{os.environ['PATH']}", "SPARK_LOCAL_IP=127.0.0.1"]
        job = ROOT / "jobs" / "train.py"
        quick = subprocess.check_output([sys.executable, "-m", "textcat_spark.engine.jvm"], text=True).strip()
        return [*environment, "spark-submit", "--driver-java-options", quick, job, *arguments, *FIXED]
    if runner == "python":
        program = f"import textcat_spark as tc; tc.train({str(source)!r}, {str(output)!r}, **{SETTINGS})"
        return [sys.executable, "-c", program]
    module, *flags = PEERS[runner]
    english = ["--english"] if source.name.startswith("english") else []
    return [sys.executable, "-m", f"scripts.benchmarks.peers.{module}", source, *flags, *english]


def model_of(runner: str, args: Namespace) -> Path:
    """Trained off the clock, once for each use of this script."""
    model = args.work / "models" / runner
    if not model.exists():
        training = train_command(runner, inputs.build(MODEL_INPUT, args.corpora, args.work), model, args)
        if failure := measure(training + (["--model", model] if runner in PEERS else [])).failure:
            print(f"{runner} could not train its model: {failure}")
    return model


def predict_command(runner: str, source: Path, output: Path, args: Namespace) -> list:
    model = model_of(runner, args)
    if runner == PRODUCT:
        return [PROGRAMS / PRODUCT, "predict", model, source, "--output", output]
    return [*train_command(runner, source, output, args), "--model", model, "--predictions", output / "predictions"]


def run(name: str, runner: str, args: Namespace) -> dict:
    workload, output = WORKLOADS[name], args.work / "runs" / name / runner / "run"
    if workload.input in inputs.INPUTS:
        source = inputs.build(workload.input, args.corpora, args.work, args.scale)
    else:
        source = ROOT / "sample" / "news.tsv"
    shutil.rmtree(output.parent, ignore_errors=True)
    output.parent.mkdir(parents=True)
    if runner in OURS:  # a small job first fills the user's cache, as any earlier job would have
        model_of("ngrams" if runner == "ngrams" else PRODUCT, args)
    command = (predict_command if workload.predict else train_command)(runner, source, output, args)
    for file in source.glob("*.parquet"):  # or whoever runs first would pay for the disk
        file.read_bytes()
    result = measure(command, workload.cores, args.limit, None if runner in PEERS else args.memory)
    manifest = output / "manifest.json"
    return {
        "workload": name,
        "runner": runner,
        "scale": args.scale,
        "cores": workload.cores or CORES,
        "finished": datetime.now().isoformat(timespec="seconds"),
        "seconds": result.seconds,
        "cpu_seconds": result.cpu_seconds,
        "background_seconds": result.background_seconds,
        "peak_gb": result.peak_gb,
        "stages": json.loads(manifest.read_text()).get("stages") if manifest.exists() else None,
        "accuracy": None if result.failure else accuracy(result.output, output),
        "failure": result.failure,
    }


def accuracy(printed: str, output: Path) -> float | None:
    if (output / "predictions").exists():
        made = pq.read_table(output / "predictions", columns=["label", "prediction"])
        return pc.mean(pc.equal(made["label"], made["prediction"])).as_py()
    return json.loads(printed.splitlines()[-1])["accuracy"] if printed.strip() else None


def medians(results: list[dict], name: str) -> dict[str, dict]:
    """For each runner that finished the workload: its last run, with the median time and the highest peak of all."""
    finished = [result for result in results if result["workload"] == name and not result["failure"]]
    summaries = {}
    for runner in dict.fromkeys(result["runner"] for result in finished):
        runs = [result for result in finished if result["runner"] == runner]
        times, peak = [run["seconds"] for run in runs], max(run["peak_gb"] for run in runs)
        summaries[runner] = runs[-1] | {"seconds": statistics.median(times), "times": times, "peak_gb": peak}
    return summaries


def report(results: list[dict]) -> None:
    for name in WORKLOADS:
        found = medians(results, name)
        ours = found.get(PRODUCT) or found.get("no-flags")
        rows = [
            {
                name: runner,
                "seconds": median["seconds"],
                "its time ÷ ours": ours and median["seconds"] / ours["seconds"],
            }
            | {"peak GB": median["peak_gb"], "accuracy %": median["accuracy"] and 100 * median["accuracy"]}
            | {"runs": ", ".join(f"{seconds:.1f}" for seconds in median["times"])}
            for runner, median in found.items()
        ]
        if rows:
            print_table(rows)
    if rows := list(targets(results)):
        print_table(rows)
    for result in results:
        if result["failure"]:
            print(f"Failed: {result['workload']}, {result['runner']}: {result['failure'].splitlines()[-1]}")


def targets(results: list[dict]) -> Iterator[dict]:
    def row(name: str, what: str, value: float, sign: str, bound: float) -> dict:
        met = "yes" if SIGNS[sign](value, bound) else "no"
        return {"work": name, "figure": what, "measured": value, "target": f"{sign} {bound}", "met": met}

    for name, one, other, by, sign, bound in TARGETS:
        times = {runner: median["seconds"] for runner, median in medians(results, name).items()}
        if peers := [times[peer] for peer in PEERS if peer in times]:
            times["fastest peer"] = min(peers)
        if one in times and other in times:
            yield row(name, f"{one} {by} {other}", SIGNS[by](times[one], times[other]), sign, bound)
    if largest := medians(results, "chinese-10gb").get(PRODUCT):
        yield row("chinese-10gb", "peak GB", largest["peak_gb"], "≤", MEMORY_TARGET_GB)


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--workloads", nargs="*", choices=WORKLOADS, default=list(WORKLOADS), help="none: only report")
    options.add_argument("--runners", nargs="+", choices=[*OURS, *PEERS], default=[*OURS, *PEERS])
    options.add_argument("--skip", nargs="+", choices=[*OURS, *PEERS], default=[], help="runners to leave out")
    options.add_argument("--rounds", type=int, default=3)
    options.add_argument("--earlier", type=lambda path: Path(path).resolve(), help="a checkout of the earlier release")
    options.add_argument("--scale", type=float, default=1, help="multiplies the size of each input")
    options.add_argument("--limit", type=float, default=1200, help="seconds after which a run is stopped")
    options.add_argument("--memory", type=float, default=6, help="GB above which the product's processes are stopped")
    args = options.parse_args()
    args.work = args.work.resolve()
    os.environ["XDG_CACHE_HOME"] = str(args.work / "cache")
    shutil.rmtree(args.work / "models", ignore_errors=True)
    runners = set(args.runners) - set(args.skip) - (set() if args.earlier else {"earlier-release"})
    # The single runs come last, so that a benchmark that is cut short has its medians.
    plan = [
        (name, runner, number)
        for kind, rounds in (("repeated", args.rounds), ("once", 1))
        for number in range(1, rounds + 1)
        for name in args.workloads
        for runner in getattr(WORKLOADS[name], kind)
        if runner in runners
    ]
    file = args.work / "speed.json"
    stored = json.loads(file.read_text()) if file.exists() else []
    other_scales = [result for result in stored if result["scale"] != args.scale]
    results = {(r["workload"], r["runner"], r["round"]): r for r in stored if r["scale"] == args.scale}
    if args.again:
        results = {key: result for key, result in results.items() if (*key[:2], 1) not in plan}
    for name, runner, number in plan:
        if (name, runner, number) not in results or results[name, runner, number]["failure"]:
            results[name, runner, number] = result = run(name, runner, args) | {"round": number}
            save(file, [*other_scales, *results.values()])
            print(f"Round {number}, {name}, {runner}: {result['seconds']:.1f} s {result['failure'] or ''}", flush=True)
    report(list(results.values()))


if __name__ == "__main__":
    main()
