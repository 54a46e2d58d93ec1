"""Small seeded corpora, and plain-Python oracles that share no code with the package."""

import json
import random
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from textcat_spark.core.parts import LocalParts
from textcat_spark.text.block import Block
from textcat_spark.text.recipe import Recipe

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "sample" / "news.tsv"
PLAIN = Recipe("whitespace", (), (), stem=False, ngrams=False)
SEGMENTED = {"segmenter": "whitespace", "stopwords": "none"}
TEXTBOOK = {"method": "chi", "top_k": 60, "weighting": "tf", "nb_type": "multinomial", "smoothing": 1}


def corpus(size=400, seed=0, labels=("ant", "bee", "cat"), signal=0.25, words=150):
    """(id, label, text) rows, with uneven classes that each favour their own words."""
    rng = random.Random(seed)
    rows = []
    for number in range(size):
        label = rng.choices(labels, range(len(labels), 0, -1))[0]
        text = [
            f"{label}{rng.randrange(12)}" if rng.random() < signal else f"w{int(words * rng.random() ** 2)}"
            for _ in range(rng.randint(3, 14))
        ]
        rows.append((f"d{seed}-{number}", label, " ".join(text)))
    return rows


def frame(spark, rows, partitions=2):
    return spark.createDataFrame(
        spark.sparkContext.parallelize(rows, partitions), "id string, label string, text string"
    )


def parquet(path, rows):
    pq.write_table(pa.table(dict(zip(("id", "label", "text"), zip(*rows, strict=True), strict=True))), path)
    return path


def blocks(rows, pieces=1):
    def block(part):
        return Block.from_texts(
            pa.array([row[2] for row in part]), pa.table({"label": [row[1] for row in part]}), PLAIN
        )

    return LocalParts(block(rows[start::pieces]) for start in range(min(pieces, len(rows))))


def plain_counts(rows):
    """(term, label) → (df, tf, tf_squares)."""
    cells = defaultdict(lambda: (0, 0, 0))
    for _, label, text in rows:
        for term, times in Counter(text.split()).items():
            df, tf, squares = cells[term, label]
            cells[term, label] = df + 1, tf + times, squares + times * times
    return dict(cells)


def table(folder, name):
    return pq.read_table(Path(folder) / name).to_pylist()


def stored_counts(folder):
    rows = table(folder, "counts")
    cells = {(row["term"], row["label"]): (row["df"], row["tf"], row["tf_squares"]) for row in rows}
    assert len(cells) == len(rows)
    return cells


def verdicts(folder):
    return {row["id"]: (row["prediction"], round(row["probability"], 6)) for row in table(folder, "predictions")}


def manifest(folder):
    return json.loads((Path(folder) / "manifest.json").read_text())


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


TAGS = ("ant", "bee", "cat", "dog", "eel")


def tagged(size=500, seed=0, least=1):
    """(id, labels, text) rows with `least` to three labels, each of which adds some of its own words."""
    rng = random.Random(seed)
    rows = []
    for number in range(size):
        labels = sorted(set(rng.choices(TAGS, range(len(TAGS), 0, -1), k=rng.randint(least, 3))))
        text = [f"{label}{rng.randrange(6)}" for label in [*labels * 2, rng.choice(TAGS)] if rng.random() < 0.8]
        text += [f"w{int(150 * rng.random() ** 2)}" for _ in range(rng.randint(4, 9))]
        rows.append((f"d{seed}-{number}", labels, " ".join(text)))
    return rows
