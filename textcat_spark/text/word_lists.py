"""Read the lists that users write: stop words, vocabularies and dictionaries."""

import math
import re

from textcat_spark.text.characters import WORD, Alphabet, alphabet
from textcat_spark.text.rules import Rules

_MAX_FREQUENCY = 10**12

# jieba's "word [frequency] [tag]". A tag without a frequency can follow only a word without spaces.
_JIEBA_FORMS = [r"(?P<word>\S+) [a-z]{1,4}", r"(?P<word>.+?) (?P<frequency>\d{1,12})(?: [a-z]+)?"]

# The same as other tools write it: with commas, the tag first, or a weight in place of the frequency.
_NUMBER = r"(?P<frequency>-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
_NEXT = r"(?: ?, ?| )"
_ANY_FORMS = [
    rf"(?P<word>[^ ,]+){_NEXT}(?:[a-z]{{1,2}}|nrt|nrfg|eng)(?:{_NEXT}{_NUMBER})?,*",
    _JIEBA_FORMS[0],
    rf"(?P<word>.+?){_NEXT}{_NUMBER}(?:{_NEXT}[^\d ,][^ ,]*)?,*",
    r"(?P<word>[^,]+),+",
]
_FORMS = {False: list(map(re.compile, _JIEBA_FORMS)), True: list(map(re.compile, _ANY_FORMS))}
_CLEARLY_TAGGED = re.compile(rf"\S+ {_NUMBER} (?:n[rstzx]?|v[dn]?|eng)|[^\d,]+,[^ ]*")


def word_list(text: str, rules: Rules | None = None) -> list[str]:
    """The distinct lines, folded as documents are."""
    return list(dict.fromkeys(_lines(text, alphabet(rules or Rules()))))


def dictionary_entries(text: str, rules: Rules) -> tuple[tuple[str, int | None], ...]:
    """Each word with its frequency, if it has one."""
    letters = alphabet(rules)
    return tuple(sorted(dict(_entry(line, letters, rules) for line in _lines(text, letters)).items()))


def _lines(text: str, letters: Alphabet) -> list[str]:
    return list(filter(None, (" ".join(line.split()) for line in letters.fold(text).splitlines())))


def _entry(line: str, letters: Alphabet, rules: Rules) -> tuple[str, int | None]:
    forms = _FORMS[rules.strict_lists] if " " in line or "," in line else []
    if not (entry := next(filter(None, (form.fullmatch(line) for form in forms)), None)):
        return line, None
    if all(letters.kind(character) == WORD for character in entry["word"]):
        # Such a word is whole anyway, so "iphone 15" and "vitamin c" can only mean a phrase.
        return entry["word"] if rules.strict_lists and _CLEARLY_TAGGED.fullmatch(line) else line, None
    frequency = float(entry.groupdict().get("frequency") or 0)
    return entry["word"], math.ceil(min(frequency, _MAX_FREQUENCY)) if frequency > 0 else None
