"""Draw a compare run's curves: python -m scripts.benchmarks.curves RUN IMAGE"""

import json
import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure


def main(run: str, image: str) -> None:
    settings = pd.DataFrame(json.loads(Path(run, "metrics.json").read_text("utf-8"))["settings"])
    classifiers = settings.groupby("classifier", sort=False)
    figure = Figure(figsize=(4 * len(classifiers) + 1.5, 3.4), layout="constrained")
    panels = figure.subplots(1, len(classifiers), sharey=True, squeeze=False)[0]
    for panel, (classifier, rows) in zip(panels, classifiers, strict=True):
        for (method, reduced), curve in rows.groupby(["method", "reduced"], sort=False):
            panel.plot(curve.top_k, 100 * curve.macro_f1, ".-", label=f"{method}, reduced" if reduced else method)
        panel.set(title=classifier, xscale="log", xlabel="terms selected")
        sizes = sorted(set(rows.top_k))
        panel.set_xticks(sizes, map(str, sizes))
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("macro-F1 (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(image, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
