"""Local mode, whose results a cluster must give."""

import contextlib
import io
import json
import re
from pathlib import Path

import pandas as pd

from textcat_spark.cli import main
from textcat_spark.engine.session import session

_KEYS = {
    "classes": ["label"],
    "counts": ["term", "label"],
    "vocabulary": ["rank"],
    "model/features": ["index"],
    "predictions": ["source", "id"],
    "rejected": ["source", "id"],
}


def run_locally(*arguments: object, status: int = 0) -> None:
    session()  # one for all of the drill's jobs
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as said:
        assert main(list(map(str, arguments))) == status, said.getvalue()


def manifest(run: Path) -> dict:
    return json.loads((run / "manifest.json").read_bytes())


def assert_same_run(expected: Path, actual: Path) -> None:
    compared = []
    for name in filter(lambda name: (expected / name).exists(), _KEYS):
        first, second = _table(expected, name), _table(actual, name)
        # Sums of floats depend on their order in the last digits. Everything else must be identical.
        floats = list(first.select_dtypes("float"))
        pd.testing.assert_frame_equal(
            first.drop(columns=floats), second.drop(columns=floats), check_exact=True, obj=name
        )
        pd.testing.assert_frame_equal(first[floats], second[floats], rtol=1e-9, atol=1e-12, obj=name)
        compared.append(f"{len(first):,} rows of {name}")
    first, second = (manifest(run)["documents"] for run in (expected, actual))
    assert compared and first == second, f"The document totals differ: {first} and {second}."
    print(f"  as in local mode: the document totals, and {', '.join(compared)}", flush=True)


def _table(run: Path, name: str) -> pd.DataFrame:
    """Less what names the run, or the place of its inputs."""
    table = pd.read_parquet(run / name).drop(columns="run_id", errors="ignore")
    if "source" in table:
        table["source"] = [re.sub(".*/(?=labelled|incoming)", "", source) for source in table["source"]]
    return table.sort_values(_KEYS[name], ignore_index=True)
