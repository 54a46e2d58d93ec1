"""Draw the results of the speed benchmark."""

import json
from argparse import ArgumentParser
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scripts.benchmarks.speed import PEERS, PRODUCT, medians

TITLES = {
    "chinese-1gb": "Train on 1 GB of Chinese news",
    "english-1gb": "Train on 1 GB of English",
    "titles-5m": "Train on 5 million titles",
    "predict-1gb": "Predict on 1 GB of Chinese news",
}
NAMES = {"fasttext": "fastText", "tuned-mllib": "MLlib, tuned", "stock-mllib": "MLlib, stock"}


def draw(axes: Axes, title: str, results: list[dict]) -> None:
    results = sorted(results, key=lambda result: -result["seconds"])
    bars = axes.barh(
        [NAMES.get(result["runner"], result["runner"]) for result in results],
        [result["seconds"] for result in results],
        color=["#1f6feb" if result["runner"] == PRODUCT else "#b6bec8" for result in results],
        height=0.7,
    )
    notes = [f"{r['seconds']:.0f} s, {r['peak_gb']:.1f} GB" for r in results]
    axes.bar_label(bars, notes, padding=4)
    axes.set_title(title, loc="left", fontweight="bold", fontsize=11)
    axes.set(xlim=(0, 1.22 * results[0]["seconds"]), xticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def main() -> None:
    options = ArgumentParser(description=__doc__)
    options.add_argument("results", type=Path, help="speed.json in the work folder")
    options.add_argument("output", type=Path, help="an .svg or .png file")
    options.add_argument("--scale", type=float, default=1)
    args = options.parse_args()
    results = [result for result in json.loads(args.results.read_text()) if result["scale"] == args.scale]
    panels = {
        title: finished
        for name, title in TITLES.items()
        if (finished := [median for runner, median in medians(results, name).items() if runner in (PRODUCT, *PEERS)])
    }
    if not panels:
        raise SystemExit(f"{args.results} has no finished run of {', '.join(TITLES)}.")
    heights = list(map(len, panels.values()))
    figure = Figure(figsize=(7.5, 0.3 * sum(heights) + 0.4 * len(heights) + 0.4), layout="constrained")
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (title, results) in zip(grid.flat, panels.items(), strict=True):
        draw(axes, title, results)
    cores = results[0]["cores"]
    figure.supxlabel(f"Whole-process time and peak memory on {cores} cores; each panel has its own scale", size=9)
    with matplotlib.rc_context({"svg.hashsalt": PRODUCT}):  # the same results give the same file
        figure.savefig(args.output, dpi=150, metadata={"Date": None})


if __name__ == "__main__":
    main()
