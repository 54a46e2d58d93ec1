"""An audit's `metrics.json`, from what its tasks summed."""

from collections import Counter
from typing import Any


def figures(labels: Counter[str], copies: Counter[str]) -> dict[str, Any]:
    def accuracy(right: int, documents: int) -> float | None:
        return right / documents if documents and labels["judged"] else None

    tested, right = labels["held_out"], labels["held_out_right"]
    grouped = ("groups", "documents", "near_copies", "groups_with_several_labels")
    return {
        "labels": {name: labels[name] for name in ("judged", "suspects", "likely")},
        "duplicates": {name: copies[name] for name in grouped},
        "hold_out": {
            "documents": tested,
            "with_near_copy": copies["leaked"],
            "accuracy": accuracy(right, tested),
            "accuracy_without": accuracy(right - copies["leaked_right"], tested - copies["leaked"]),
        },
    }
