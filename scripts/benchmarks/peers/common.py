"""What the peers share: the job's parameters, their command line, and the ways to split text."""

import os
import string
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import cache
from itertools import filterfalse
from pathlib import Path

TOP_K = 5000
MIN_DF = 2
TEST_SHARE = 0.2
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
STOP_WORD_FOLDER = Path(__file__).parents[3] / "textcat_spark" / "text" / "stopwords"
PUNCTUATION_TO_SPACE = str.maketrans(string.punctuation, " " * len(string.punctuation))


def parser(description: str | None) -> ArgumentParser:
    options = ArgumentParser(description=description)
    options.add_argument("input", help="parquet folder with the columns id, label and text")
    options.add_argument("--english", action="store_true")
    return options


@cache
def stop_words() -> frozenset[str]:
    """The product's own lists."""
    lines = (line for file in STOP_WORD_FOLDER.glob("*.txt") for line in file.read_text("utf-8").split("\n"))
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


@cache
def unwanted() -> frozenset[str]:
    """Segmenters return marks and spaces one by one, so a single look-up drops them and the stop words."""
    marks = filterfalse(str.isalnum, map(chr, [*range(0xD800), *range(0xE000, 0x10000)]))
    return stop_words().union(marks, ["\r\n"])


def tokenizer(english: bool) -> Callable[[str], list[str]]:
    if english:  # several times faster than a regular expression
        return lambda text: text.lower().translate(PUNCTUATION_TO_SPACE).split()
    import rjieba

    return lambda text: rjieba.cut(text.lower())


def joined_words(tokens: list[str]) -> str:
    return " ".join(filterfalse(unwanted().__contains__, tokens))


def row_groups(folder: str) -> list[tuple[Path, int]]:
    """The pieces of work. Each process reads its own, so no text is sent between them."""
    import pyarrow.parquet as pq

    files = sorted(Path(folder).glob("*.parquet"))
    return [(file, group) for file in files for group in range(pq.read_metadata(file).num_row_groups)]


def read(piece: tuple[Path, int]) -> Iterator[list[str]]:
    """A row group's labels and texts."""
    import pyarrow.parquet as pq

    table = pq.ParquetFile(piece[0]).read_row_group(piece[1], ["label", "text"], use_threads=False)
    return (column.to_numpy().tolist() for column in table.columns)
