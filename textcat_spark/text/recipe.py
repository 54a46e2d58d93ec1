"""The text settings with their word lists read in, and the rules: all that decides which terms a text yields."""

import functools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from textcat_spark.errors import UserError
from textcat_spark.settings import TextSettings
from textcat_spark.text.cleaning import check_pattern
from textcat_spark.text.rules import Rules
from textcat_spark.text.word_lists import dictionary_entries, word_list

ReadText = Callable[[str], str]


@dataclass(frozen=True)
class Recipe:
    """Fields are named as the settings that they come from."""

    segmenter: str
    user_dict: tuple[tuple[str, int | None], ...]
    stopwords: tuple[str, ...]  # passed over: the terms on either side are neighbours
    stem: bool
    ngrams: bool
    remove: tuple[str, ...] = ()
    banned: tuple[str, ...] = ()  # from the user's stop lists: nothing is made from them, or across them
    rules: Rules = field(default_factory=Rules)

    @classmethod
    def from_settings(cls, settings: TextSettings, read_text: ReadText, base: "Recipe | None" = None) -> "Recipe":
        """With a `base`, its rules hold, and so do its values for the settings that were not given."""
        if settings.user_dict and settings.segmenter == "whitespace":
            raise UserError("--user-dict has no use with --segmenter whitespace, which cuts at spaces only.")
        rules = base.rules if base else Rules()
        values: dict[str, Any] = {} if base else {"ngrams": False}
        for name in TextSettings.model_fields:
            if base is None or name in settings.model_fields_set:
                values |= _read_setting(name, getattr(settings, name), read_text, rules)
        return replace(base, **values) if base else cls(**values, rules=rules)

    def differences(self, other: "Recipe") -> list[str]:
        """The names of the settings that differ, and "rules" if those do."""
        names = [own.name for own in fields(self) if getattr(self, own.name) != getattr(other, own.name)]
        return list(dict.fromkeys("stopwords" if name == "banned" else name for name in names))

    def to_json(self) -> bytes:
        return self._json

    @functools.cached_property
    def _json(self) -> bytes:
        values = {own.name: getattr(self, own.name) for own in fields(self)}
        return json.dumps(values, ensure_ascii=False, default=vars).encode()

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        stored = json.loads(data, object_hook=lambda values: {name: _frozen(value) for name, value in values.items()})
        return cls(**stored | {"rules": Rules(**stored["rules"])})


def _frozen(value: Any) -> Any:
    return tuple(tuple(item) if type(item) is list else item for item in value) if type(value) is list else value


def _read_setting(name: str, value: Any, read_text: ReadText, rules: Rules) -> dict[str, Any]:
    """The fields of a recipe that one setting decides."""
    if name == "user_dict":
        return {name: dictionary_entries(read_text(value), rules) if value else ()}
    if name == "stopwords":
        return _stop_lists(value, read_text, rules)
    if name == "remove":
        return {name: tuple(map(check_pattern, value))}
    return {} if value is None else {name: value}


def _stop_lists(choices: list[str], read_text: ReadText, rules: Rules) -> dict[str, tuple[str, ...]]:
    stopwords: set[str] = set()
    banned: set[str] = set()
    for text in (text for choice in choices for text in _stop_texts(choice, read_text)):
        if text is None:
            stopwords.update(rules.default_stopwords)
            continue
        if not rules.joins_symbols:  # words are then cut at apostrophes, so "don't" has to stop its pieces
            text += "\n" + text.replace("'", "\n").replace("’", "\n")
        (banned if rules.strict_lists else stopwords).update(word_list(text, rules))
    return {"stopwords": tuple(sorted(stopwords)), "banned": tuple(sorted(banned))}


def _stop_texts(choice: str, read_text: ReadText) -> Iterator[str | None]:
    """The lists that `choice` names, with None for the default one. Commas divide it unless it is a file's path."""
    if choice.lower() == "default":
        yield None
    elif choice.lower() != "none":
        try:
            yield read_text(choice)
        except UserError:
            if "," not in choice:
                raise
            for name in filter(None, map(str.strip, choice.split(","))):
                yield from _stop_texts(name, read_text)
