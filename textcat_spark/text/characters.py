"""Fold text to one spelling, and sort its characters into kinds.

`Alphabet.fold` is the definition. Most characters fold one to one whatever their neighbours, so `fold_all` looks
them up in a table that it fills from `fold`, and passes only the remaining clauses through `fold` itself.
"""

import functools
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import opencc
import pyarrow as pa

from textcat_spark.core.compiled import compiled
from textcat_spark.text.rules import Rules
from textcat_spark.text.spans import places_in, sizes_of, spliced
from textcat_spark.text.utf8 import CODE_POINTS, decode

# Kinds of character. Those from END on are spelt out as words, and those from MARK on run together.
(
    BLANK,
    PUNCTUATION,
    JOINER,  # punctuation that can be part of a word
    END,  # closes each document
    GAP,  # stands for something that the user removed
    EMOJI,
    RARE_HAN,
    HAN,
    UNSPACED,  # a letter of a script without spaces
    MARK,  # a vowel or tone mark of such a script
    WORD,  # any other letter, mark or digit
    PHRASE,  # part of a listed phrase
) = range(12)

FIRST_HAN, LAST_HAN = 0x4E00, 0x9FD5  # the range that jieba covers
FIRST_FLAG_LETTER, LAST_FLAG_LETTER = 0x1F1E6, 0x1F1FF  # two of them make a country's flag
GAP_MARK = "\ufdd0"  # a code point that Unicode leaves for a program's own use
END_CODE, GAP_CODE = ord("\n"), 0  # no other folded character has either

# A table entry, from its low bits up: the folded code point, a flag, the kind, and three more flags.
_CODE_MASK, _KIND_SHIFT, _KIND_MASK = 0x1FFFFF, 24, 0xF
_TRADITIONAL, _NEEDS_CONTEXT_IF_TRADITIONAL, _NEEDS_CONTEXT, _UNSEEN = 1 << 23, 1 << 29, 1 << 30, 1 << 31
_IN_CLAUSE = RARE_HAN << _KIND_SHIFT
# NFKC takes time as the square of a run of marks, so a run far longer than any word's is folded in pieces.
_MAX_MARKS = 128

_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
# NFKC would spell these out and join them to a word, and opencc stops at NUL.
_SEPARATE = re.compile("[\0™℠]")
# opencc converts these one way by themselves, and another in some words: 乾 is 干, but not in 乾隆.
CHANGED_IN_WORDS = "沈藉哩覆衹瞭甦"
# The same, but only in a clause with a Traditional character: Simplified 打坏 must not become 打坯.
CHANGED_IN_TRADITIONAL_WORDS = "么乾俱剋劄吒噁坏彷徵扞於昇氾濛畫祕脩蒐薹袷計谿逕釐鉅鍊鍾陞麼麽"


class Characters(NamedTuple):
    """Documents end to end, each followed by a character of kind END."""

    codes: np.ndarray  # uint32 code points
    kinds: np.ndarray  # uint8


@functools.cache
def _simplifier() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")


def _normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", _SEPARATE.sub(" ", _INVISIBLE.sub("", text))).casefold()


class _Table:
    """A function of one character, worked out for each code point when that is first met."""

    def __init__(self, entry: Callable[[str], int]) -> None:
        self._entry = entry
        self._entries = np.full(CODE_POINTS, _UNSEEN, np.uint32)

    def look_up(self, codes: np.ndarray) -> np.ndarray:
        entries = np.empty(len(codes), np.uint32)
        if _take(self._entries, codes, entries) & _UNSEEN:
            for code in np.flatnonzero(np.bincount(codes[entries >= _UNSEEN])).tolist():
                self._entries[code] = self._entry(chr(code))
            _take(self._entries, codes, entries)
        return entries


class Alphabet:
    """How characters fold, and which kind each is, under one set of rules."""

    def __init__(self, rules: Rules, has_gaps: bool) -> None:
        self._rules, self._has_gaps = rules, has_gaps
        self._folded, self._as_written = _Table(self._folded_entry), _Table(self._entry)

    def fold(self, text: str) -> str:
        """NFKC, lower case and Simplified Chinese, without invisible characters."""
        text = _simplifier().convert(_normalise(text))
        return text.replace("’", "'").replace("ʼ", "'") if self._rules.joins_symbols else text

    def kind(self, character: str) -> int:
        code, category = ord(character), unicodedata.category(character)
        if FIRST_HAN <= code <= LAST_HAN:
            return HAN
        if category[0] in "LM" and _within(code, self._rules.unspaced):
            return MARK if category[0] == "M" else UNSPACED
        if category[0] in "LMN":
            return RARE_HAN if unicodedata.name(character, "").startswith("CJK UNIFIED") else WORD
        if category[0] == "Z" or category == "Cc":
            return BLANK
        joins = character in "'&+#.,%" or category == "Sc" or FIRST_FLAG_LETTER <= code <= LAST_FLAG_LETTER
        if joins and self._rules.joins_symbols:
            return JOINER
        return EMOJI if _within(code, self._rules.emoji) else PUNCTUATION

    def kinds_of(self, codes: np.ndarray) -> np.ndarray:
        """For characters that are folded already."""
        return (self._as_written.look_up(codes) >> _KIND_SHIFT).astype(np.uint8)

    def fold_all(self, texts: pa.StringArray) -> Characters:
        codes, starts = decode(texts)
        entries = self._folded.look_up(codes)
        entries[starts[1:] - 1] = END_CODE | END << _KIND_SHIFT
        if entries.max() >= _NEEDS_CONTEXT_IF_TRADITIONAL:
            entries = self._fold_in_context(codes, entries)
        text = Characters(entries, np.empty(len(entries), np.uint8))
        _unpack(*text)
        return text

    def _entry(self, character: str) -> int:
        kind = self.kind(character)
        return (ord(" ") if kind == BLANK else ord(character)) | kind << _KIND_SHIFT

    def _folded_entry(self, character: str) -> int:
        if character == GAP_MARK and self._has_gaps:
            return GAP_CODE | GAP << _KIND_SHIFT
        if "\ud800" <= character <= "\udfff":  # from bytes that were not UTF-8
            return self._entry(" ")
        if character == "…":  # too common for the slow way
            return self._entry(character)
        normal, folded = _normalise(character), self.fold(character)
        if len(folded) != 1 or normal in CHANGED_IN_WORDS:
            return _NEEDS_CONTEXT
        if unicodedata.category(folded)[0] == "M" or "\u1160" <= folded <= "\u11ff":  # it may combine
            return _NEEDS_CONTEXT
        flags = _TRADITIONAL * (folded != normal) | _NEEDS_CONTEXT_IF_TRADITIONAL * (
            normal in CHANGED_IN_TRADITIONAL_WORDS
        )
        return self._entry(folded) | flags

    def _fold_in_context(self, codes: np.ndarray, entries: np.ndarray) -> np.ndarray:
        """Apply `fold` itself to each word or clause that holds a flagged character, in one call."""
        flagged = np.flatnonzero(entries >= _NEEDS_CONTEXT_IF_TRADITIONAL)
        clauses = np.empty((len(flagged), 2), np.int64)
        clauses = clauses[: _find_clauses(entries, flagged, clauses)]
        if not len(clauses):
            return entries
        lines = codes[places_in(clauses[:, 0], clauses[:, 1] + 1)]
        lines[(sizes_of(clauses) + 1).cumsum() - 1] = END_CODE
        folded = np.frombuffer(bytearray(self.fold(str(lines.data, "utf-32-le")), "utf-32-le"), np.uint32)
        replacements = np.zeros_like(clauses)
        replacements[:, 1] = np.flatnonzero(folded == END_CODE)
        replacements[1:, 0] = replacements[:-1, 1] + 1
        return spliced(entries, clauses, self._as_written.look_up(folded), replacements)


@functools.lru_cache(maxsize=8)
def alphabet(rules: Rules, has_gaps: bool = False) -> Alphabet:
    return Alphabet(rules, has_gaps)


def _within(code: int, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(first <= code <= last for first, last in ranges)


@compiled
def _take(table: np.ndarray, codes: np.ndarray, entries: np.ndarray) -> int:
    """Returns every bit that any entry has."""
    bits = 0
    for place in range(len(codes)):
        entry = table[codes[place]]
        entries[place] = entry
        bits |= entry
    return bits


@compiled
def _unpack(entries: np.ndarray, kinds: np.ndarray) -> None:
    """Leave only the codes in `entries`."""
    for place in range(len(entries)):
        entries[place], kinds[place] = entries[place] & _CODE_MASK, entries[place] >> _KIND_SHIFT & _KIND_MASK


@compiled
def _find_clauses(entries: np.ndarray, flagged: np.ndarray, clauses: np.ndarray) -> int:
    """Widen each flagged place to the punctuation or space on either side. Returns the number of clauses."""
    count = end = 0
    for index in range(len(flagged)):
        start = flagged[index]
        if start < end:
            continue
        while start > end and entries[start - 1] >= _IN_CLAUSE:
            start -= 1
        end, marks, flags = start, 0, 0
        while entries[end] >= _IN_CLAUSE and marks < _MAX_MARKS:
            marks = marks + 1 if entries[end] >= _NEEDS_CONTEXT else 0
            flags |= entries[end]
            end += 1
        if flags & (_NEEDS_CONTEXT | _TRADITIONAL):
            clauses[count, 0], clauses[count, 1] = start, end
            count += 1
    return count
