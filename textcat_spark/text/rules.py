"""What decides the terms besides the user's settings. A run stores it, so new defaults never change an old model."""

import functools
from dataclasses import dataclass, field
from importlib import resources
from typing import Literal


@functools.cache
def _shipped_stopwords() -> tuple[str, ...]:
    lists = resources.files("textcat_spark.text").joinpath("stopwords").iterdir()
    return tuple(sorted({word for file in lists for word in file.read_text("utf-8").split()}))


@dataclass(frozen=True)
class Rules:
    strips_tags: bool = True
    # Whether can't, C++, AT&T, £1,000 and A股 are each one word.
    joins_symbols: bool = True
    # Whether a word without a letter, such as 12306, is dropped.
    needs_letter: bool = False
    # Whether listed words stay whole whatever their frequency, and stop entries may be phrases and yield no n-gram.
    strict_lists: bool = True
    # Ranges of code points. Each emoji is a word; skin tones are left out.
    emoji: tuple[tuple[int, int], ...] = (
        (0x231A, 0x231B),
        (0x23E9, 0x23FA),
        (0x2600, 0x2767),
        (0x2795, 0x27BF),
        (0x2B00, 0x2B55),
        (0x1F000, 0x1F3FA),
        (0x1F400, 0x1FAFF),
    )
    # Scripts without spaces, which yield pairs of characters: Thai and Lao, Myanmar, Khmer, and kana.
    unspaced: tuple[tuple[int, int], ...] = ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF))
    # Whose rounding the Chinese segmenter follows: jieba's, or that of its Rust port. They differ in near ties.
    arithmetic: Literal["jieba", "jieba-rs"] = "jieba"
    default_stopwords: tuple[str, ...] = field(default_factory=_shipped_stopwords, repr=False)
