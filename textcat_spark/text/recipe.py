"""The text settings with their word lists read in: all that decides which terms a text yields."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from importlib import resources
from typing import Self

from textcat_spark.errors import UserError
from textcat_spark.settings import TextSettings
from textcat_spark.text.characters import WORD, fold, kind

# jieba's "word [frequency] [tag]". A tag without a frequency can follow only a word without spaces.
_ENTRY = re.compile(r"(?P<word>.+?)(?: (?P<frequency>\d{1,12})(?: [a-z]+)?)?")
_TAGGED = re.compile(r"(?P<word>\S+) [a-z]{1,4}")


@dataclass(frozen=True)
class Recipe:
    """Fields are named as the settings that they come from."""

    segmenter: str
    user_dict: tuple[tuple[str, int | None], ...]
    stopwords: tuple[str, ...]
    stem: bool
    ngrams: bool

    @classmethod
    def from_settings(cls, settings: TextSettings, read_text: Callable[[str], str]) -> Self:
        path = settings.user_dict
        if path and settings.segmenter == "whitespace":
            raise UserError("--user-dict has no use with --segmenter whitespace, which cuts at spaces only.")
        return cls(
            segmenter=settings.segmenter,
            user_dict=_dictionary(read_text(path), path) if path else (),
            stopwords=_stopwords(settings.stopwords, read_text),
            stem=settings.stem,
            ngrams=bool(settings.ngrams),
        )

    def differences(self, other: "Recipe") -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) != getattr(other, field.name)]

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), ensure_ascii=False).encode()

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        stored = json.loads(data)
        lists = {"user_dict": tuple(map(tuple, stored["user_dict"])), "stopwords": tuple(stored["stopwords"])}
        return cls(**stored | lists)


def word_list(text: str) -> list[str]:
    """The distinct lines, folded as documents are."""
    words = (" ".join(line.split()) for line in fold(text).splitlines())
    return list(dict.fromkeys(filter(None, words)))


def _stopwords(choice: str, read_text: Callable[[str], str]) -> tuple[str, ...]:
    if choice.lower() == "none":
        return ()
    if choice.lower() == "default":
        lists = resources.files("textcat_spark.text").joinpath("stopwords").iterdir()
        text = "\n".join(file.read_text("utf-8") for file in lists)
    else:
        text = read_text(choice)
    # Words are cut at apostrophes, so "don't" has to stop its pieces.
    return tuple(sorted({*word_list(text), *word_list(re.sub("['’]", "\n", text))}))


def _dictionary(text: str, path: str) -> tuple[tuple[str, int | None], ...]:
    entries: dict[str, int | None] = {}
    for number, raw in enumerate(fold(text).splitlines(), 1):
        line = " ".join(raw.split())
        if not (entry := _TAGGED.fullmatch(line) or _ENTRY.fullmatch(line)):
            continue
        word, frequency = entry["word"], entry.groupdict().get("frequency")
        if all(kind(character) == WORD for character in word):
            # Such a word is whole anyway, so "iphone 15" and "vitamin c" can only mean a phrase.
            word, frequency = line, None
        if frequency is not None and int(frequency) == 0:
            raise UserError(f"{path}, line {number}: a frequency must be at least 1. Remove it or the line.")
        entries[word] = int(frequency) if frequency else None
    return tuple(sorted(entries.items()))
