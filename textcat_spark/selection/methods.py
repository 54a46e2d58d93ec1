"""What `--method` may name."""

from textcat_spark.selection.scores import find_score


def check_method(name: str | None) -> None:
    if name is not None:
        find_score(name)
