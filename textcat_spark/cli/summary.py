"""The few lines that end a command."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.table import Table

from textcat_spark.errors import printable
from textcat_spark.report.audit import summary_lines
from textcat_spark.runs.run import Run

_CLASSES_SHOWN, _TERMS_SHOWN = 20, 6


def print_summary(run: Run) -> None:
    manifest = run.manifest
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200)
    metrics = run.metrics if "metrics.json" in manifest["files"] else {}
    for line in (*_documents(manifest), *_model(manifest, metrics)):
        console.print(printable(line), soft_wrap=True)
    if run.command == "compare":
        console.print(_comparison(metrics["settings"], run.multi_label))
    elif run.command == "audit":
        for line in summary_lines(metrics):
            console.print(printable(line), soft_wrap=True)
    elif run.command == "predict":
        console.print(_drift(manifest))
    else:
        console.print(_classes(manifest, metrics))
    for note in () if sys.stderr.isatty() else manifest["notes"]:  # a terminal has just shown them
        console.print(printable(f"Note: {note}"), soft_wrap=True)
    if chosen := manifest.get("chosen"):
        console.print("# Chosen on validation data; paste into a settings file to fix them.", soft_wrap=True)
        console.print("\n".join(f"{name} = {json.dumps(value)}" for name, value in chosen.items()))
    outputs = sorted({"".join(path.partition("/")[:2]) for path in manifest["files"]})
    console.print(printable(f"Wrote {run.path}: {' '.join(outputs)} manifest.json"), soft_wrap=True)


def _listing(counts: dict[str, int]) -> str:
    return ", ".join(f"{size:,} {name}" for name, size in counts.items())


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _documents(manifest: dict[str, Any]) -> Iterator[str]:
    documents = manifest["documents"]
    reasons = f" ({_listing(manifest['rejected'])})" if documents["rejected"] else ""
    yield f"Documents  {_listing({name: documents[name] for name in ('read', 'used', 'rejected')})}{reasons}"
    if documents.get("test"):
        yield f"Split      {documents['training']:,} for training, {documents['test']:,} for testing"
    if documents.get("copies"):
        yield f"Copies     {documents['copies']:,}; texts with conflicting labels: {documents['conflicting_texts']:,}"
    for reason, size in manifest["skipped_files"].items():
        yield f"Skipped    {size:,} {reason}: {', '.join(manifest['skipped_examples'].get(reason, [])[:5])}"
    if manifest.get("encodings"):
        odd = "".join(f"; {name}: {', '.join(files[:3])}" for name, files in manifest["odd_encodings"].items())
        yield f"Encodings  {_listing(manifest['encodings'])}{odd}"


def _model(manifest: dict[str, Any], metrics: dict[str, Any]) -> Iterator[str]:
    if model := manifest.get("model"):
        yield f"Model      {model['path']}"
    if terms := manifest.get("terms"):
        yield f"Terms      {terms['selected']:,} of {terms['counted']:,} ({terms['reduction_rate']:.1%} removed)"
    if reduction := manifest.get("reduction"):
        yield f"Reduct     {reduction['after']:,} of {reduction['before']:,} terms; core {len(reduction['core']):,}"
    if metrics.get("accuracy") is not None:
        ranges = {name: f"{low:.1%} to {high:.1%}" for name, (low, high) in metrics["intervals"].items()}
        macro = f"macro-F1 {metrics['macro_f1']:.1%} ({ranges['macro_f1']})"
        if "micro_f1" in ranges:
            yield f"Micro-F1   {metrics['micro_f1']:.1%} (95% interval {ranges['micro_f1']}); {macro}"
            exact = f"{metrics['accuracy']:.1%} of the documents got exactly their labels"
            yield f"Labels     {metrics['precision_at_1']:.1%} precision at 1; {exact}"
        else:
            yield f"Accuracy   {metrics['accuracy']:.1%} (95% interval {ranges['accuracy']}); {macro}"
        if blank := metrics["documents_without_terms"]:
            fallback = "" if "micro_f1" in ranges else ", and got the largest class"
            yield f"No terms   {blank:,} test documents had no selected term{fallback}"
    if top := metrics.get("top_n"):
        yield f"Top {top['n']:<7}{top['accuracy']:.1%} of the labels are among the {top['n']} most probable"
    if (sure := metrics.get("thresholds")) and sure["predicted"]:
        precision = f", with precision {sure['precision']:.1%}" if sure["accepted"] else ""
        counted = "predicted labels" if "precision_at_1" in metrics else "test documents"
        yield f"Accepted   {sure['coverage']:.1%} of the {counted}{precision}"
    if (accepted := manifest.get("predicted", {}).get("accepted")) is not None:
        used = manifest["documents"]["used"]
        yield f"Accepted   {accepted:,} documents ({accepted / max(used, 1):.1%}); {used - accepted:,} are for review"
    if seen := metrics.get("seen"):
        yield f"Seen       {seen['documents']:,} documents that trained it, counted apart: {seen['accuracy']:.1%} right"
    if (paired := metrics.get("baseline")) and paired["texts"]:
        name = "micro_f1" if "micro_f1" in paired else "accuracy"
        yield (
            f"Baseline   {paired[name]:.1%} against the {paired[f'baseline_{name}']:.1%} of {paired['path']},"
            f" on {paired['texts']:,} texts that neither was trained on (p = {paired['p_value']:.2g})"
        )
    if refit := manifest.get("refit"):
        yield f"Refit      The model is fitted on all {refit['documents']:,} documents; the scores are from before that"


def _table(columns: dict[str, list[str]], left: tuple[str, ...], total: int) -> Table:
    shown = len(next(iter(columns.values())))
    table = Table(box=None, pad_edge=False, caption=f"and {total - shown:,} more" if total > shown else None)
    filled = {name: values for name, values in columns.items() if any(values)}
    for name in filled:
        table.add_column(name, justify="left" if name in left else "right")
    for row in zip(*filled.values(), strict=True):
        table.add_row(*map(printable, row))
    return table


def _classes(manifest: dict[str, Any], metrics: dict[str, Any]) -> Table:
    sizes, per_class = manifest["classes"], metrics.get("per_class", {})
    accepted, paired = (metrics.get(name, {}).get("per_class", {}) for name in ("thresholds", "baseline"))
    gains = {label: own["recall"] - own["baseline_recall"] for label, own in paired.items()}
    labels = sorted(sorted(sizes, key=sizes.get, reverse=True)[:_CLASSES_SHOWN])
    columns = {
        "class": labels,
        "documents": [f"{sizes[label]:,}" for label in labels],
        "F1": [_share(per_class.get(label, {}).get("f1")) for label in labels],
        "coverage": [_share(accepted.get(label, {}).get("coverage")) for label in labels],
        "precision if accepted": [_share(accepted.get(label, {}).get("precision")) for label in labels],
        "recall − baseline's": [f"{100 * gains[label]:+.1f}" if label in gains else "" for label in labels],
        "top terms": [", ".join(manifest.get("top_terms", {}).get(label, [])[:_TERMS_SHOWN]) for label in labels],
    }
    return _table(columns, ("class", "top terms"), len(sizes))


def _drift(manifest: dict[str, Any]) -> Table:
    now, then = manifest["predicted"], manifest["model"]["predicted"]
    largest = then["class_shares"] | now["class_shares"]
    labels = sorted(sorted(largest, key=largest.get, reverse=True)[:_CLASSES_SHOWN])
    columns = {"class": [*labels, "(no known term)"]}
    for title, shares in {"predicted": now, "in training": then}.items():
        columns[title] = [_share(shares["class_shares"].get(label, 0)) for label in labels]
        columns[title].append(_share(shares["without_terms_share"]))
    return _table(columns, ("class",), len(largest) + 1)


def _comparison(rows: list[dict[str, Any]], multi_label: bool) -> Table:
    def figure(row: dict[str, Any], name: str) -> str:
        spread = row[f"{name}_spread"]
        return f"{100 * row[name]:.1f}" + ("" if spread is None else f" ± {100 * spread:.1f}")

    marks = {"best": "best", "smallest": "smallest within noise", "worse": "significantly worse"}
    columns = {
        "method": [row["method"] for row in rows],
        "top_k": [f"{row['top_k']:,}" for row in rows],
        "reduced": ["yes" * row["reduced"] for row in rows],
        "terms": [f"{row['terms']:,.0f}" for row in rows],
        "classifier": [row["classifier"] for row in rows],
        "accuracy %": [figure(row, "accuracy") for row in rows],
        "micro-F1 %": [figure(row, "micro_f1") if multi_label else "" for row in rows],
        "macro-F1 %": [figure(row, "macro_f1") for row in rows],
        "p": ["" if row.get("p_value") is None else f"{row['p_value']:.2g}" for row in rows],
        " ": [", ".join(text for key, text in marks.items() if row.get(key)) for row in rows],
    }
    return _table(columns, ("method", "classifier", " "), len(rows))
