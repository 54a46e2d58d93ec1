"""An audit's findings in words, for the terminal and for the page."""

from typing import Any

from textcat_spark.report.formats import clip, count, percent

_MARKERS_NAMED = 12


def findings(metrics: dict[str, Any]) -> dict[str, str]:
    """A sentence under each title."""
    labels, copies, terms = metrics["labels"], metrics["duplicates"], metrics["examples"]["markers"]
    named = ", ".join(clip(row["term"]) for row in terms[:_MARKERS_NAMED])
    return {
        "Labels": f"{count(labels['suspects'])} of {count(labels['judged'])} are in doubt,"
        f" {count(labels['likely'])} of them strongly",
        "Groups": f"{count(copies['groups'])} hold {count(copies['documents'])} documents,"
        f" with {count(copies['near_copies'])} near-copies; {count(copies['groups_with_several_labels'])} have"
        " several labels",
        "Hold-out": _hold_out(metrics["hold_out"], metrics["sample"]["is_whole"]),
        "Markers": f"{count(metrics['markers'])} terms give a class away" + (named and f", such as {named}"),
    }


def summary_lines(metrics: dict[str, Any]) -> list[str]:
    return [f"{title:<11}{sentence}" for title, sentence in findings(metrics).items()]


def _hold_out(test: dict[str, Any], is_whole: bool) -> str:
    leaked = f"{count(test['with_near_copy'])} of {count(test['documents'])} documents have a near-copy in training"
    if not test["with_near_copy"] or test["accuracy_without"] is None:
        return leaked
    without = test["accuracy_without"]
    if is_whole:
        gain = 100 * (test["accuracy"] - without)
        return f"{leaked}; accuracy is {percent(without)} without them, and they change it by {gain:+.2f} points"
    # Most of their near-copies were outside the sample, so the judges' own gain would understate it.
    gain = 100 * test["with_near_copy"] / test["documents"] * (1 - without)
    return f"{leaked}; accuracy is {percent(without)} without them, and they add at most {gain:.2f} points"
