"""Our splitters against Python's writers. FUZZ_SECONDS and FUZZ_SEED make the run longer, or another."""

import csv
import io
import itertools
import json
import os
import random
import re
import time

import pytest

from textcat_spark.errors import UserError

SECONDS, SEED = float(os.environ.get("FUZZ_SECONDS", 0)), int(os.environ.get("FUZZ_SEED", 0))
WORDS = ["team", "bank", "won", "rate", "球队", "银行", "café", "27", "it's"]
AWKWARD = ['"', '""', ",", ", ", ";", "\t", "\n", "\r\n", "\n\n", "\\", '\\"', '",', '"\n', "{", "]", "\u2028"]


def table(rng, awkward):
    """A header, and rows whose texts all differ."""
    names = rng.sample(["label", "text", *rng.sample(["id", "year"], rng.randrange(3))], k=2)
    names = list(dict.fromkeys([*names, "label", "text"]))
    rows = []
    for number in range(rng.choice([12, 40, 40, 300, 300, 300, 9000])):
        words = [rng.choice(awkward if awkward and rng.random() < 0.1 else WORDS) for _ in range(rng.randrange(9))]
        text = rng.choice(["", "", " "]).join([*words, f" n{number} ", *words[:2]])
        rows.append({"label": ["sport", "money"][number % 2], "text": text, "id": number + 1, "year": 2020})
    return names, rows


def as_csv(rng, parse):
    names, rows = table(rng, AWKWARD)
    separator, out = rng.choice(",;\t"), io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    ending = rng.choice(["\n", "\r\n"])
    csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(
        [names, *([row[name] for name in names] for row in rows)]
    )
    assert found(parse(out.getvalue())) == found(rows)


def as_json(rng, parse):
    names, rows = table(rng, AWKWARD)
    rows = [{name: row[name] for name in names} for row in rows]
    step, options = rng.randrange(1, 9), {"ensure_ascii": rng.random() < 0.5, "indent": rng.choice([None, None, 1])}
    values = rng.choice([rows, [rows], [{"data": rows}], [rows[n : n + step] for n in range(0, len(rows), step)]])
    assert found(parse("\n".join(json.dumps(value, **options) for value in values), "a.json")) == found(rows)


def with_stray_quotes(rng, parse):
    """Every row is a record, or lies in a rejected one, or the file is refused by row."""
    names, rows = table(rng, rng.choice([[], [", "], [", ", "\n", '"']]))
    separator, lines = rng.choice(",;\t"), []
    first = rng.randrange(len(rows))
    strays = {first: '"{}', first + rng.choice([1, 2, 5, rng.randrange(len(rows))]): '{}"'}
    strays |= {rng.randrange(len(rows)): rng.choice(['"{}', '{}"', '{} 27" x']) for _ in range(rng.randrange(3))}
    for number, row in enumerate(rows):
        if number in strays:
            row["text"] = strays[number].format(f"team n{number} won")
            lines.append(separator.join(str(row[name]) for name in names) + "\n")
        else:
            csv.writer(out := io.StringIO(), delimiter=separator, lineterminator="\n").writerow(map(row.get, names))
            lines.append(out.getvalue())
    try:
        records = parse(separator.join(names) + "\n" + "".join(lines))
    except UserError as refusal:
        assert re.search(r"quotation mark in row \d", str(refusal))
        return
    numbers = [re.findall(r" n(\d+) ", record["text"]) for record in records if not record["reason"]]
    assert max(map(len, numbers)) == 1
    assert sum(map(len, numbers)) == len(rows) or any(record["reason"] for record in records)


def found(records):
    return [(record["label"], record["text"], record.get("reason")) for record in records]


@pytest.mark.parametrize("trial", [as_csv, as_json, with_stray_quotes])
def test_no_row_is_lost_in_silence(parse, trial):
    deadline = time.monotonic() + SECONDS / 3
    for number in itertools.count():
        if number >= 25 and time.monotonic() > deadline:
            break
        print("seed", seed := f"{SEED}-{number}")
        trial(random.Random(seed), parse)
