"""Fold text to one spelling, and sort its characters into kinds.

`fold` is the definition. Most characters fold one to one whatever their neighbours, so `fold_all` looks
them up in a table that it fills from `fold`, and passes only the remaining clauses through `fold` itself.
"""

import functools
import html
import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import opencc

# Kinds, ordered so that everything from WORD on is part of a term. END closes each document.
END, BLANK, PUNCTUATION, WORD, HAN, RARE_HAN = range(6)
FIRST_HAN, LAST_HAN = 0x4E00, 0x9FD5  # the range that both segmenters cover

# A table entry: the folded code point, its kind in the top byte, and two flags above the kind.
_CODE_MASK, _KIND_SHIFT = 0x1FFFFF, 24
_NEEDS_CONTEXT, _UNSEEN = 1 << 30, 1 << 31
_TABLE = np.full(0x110000, _UNSEEN, np.uint32)

_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
# NFKC would spell these out and join them to a word, and opencc stops at NUL.
_SEPARATE = re.compile("[\0™℠]")
# opencc leaves these alone by themselves, but not in Traditional words such as 回覆 and 瞭解.
_CHANGED_IN_WORDS = "沈藉哩覆衹瞭甦"
_ESCAPED_AMPERSAND = re.compile("&(?:amp;)+")
_ENTITY = re.compile("&(?:#|[a-zA-Z]{2})")


@dataclass(frozen=True)
class Characters:
    """Documents end to end, each followed by a newline of kind END."""

    codes: np.ndarray  # uint32 code points
    kinds: np.ndarray  # uint8


@functools.cache
def _simplifier() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")


def _normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", _SEPARATE.sub(" ", _INVISIBLE.sub("", text))).casefold()


def fold(text: str) -> str:
    """NFKC, lower case and Simplified Chinese, without invisible characters."""
    return _simplifier().convert(_normalise(text))


def kind(character: str) -> int:
    category = unicodedata.category(character)
    if FIRST_HAN <= ord(character) <= LAST_HAN:
        return HAN
    if unicodedata.name(character, "").startswith("CJK UNIFIED"):
        return RARE_HAN
    if category[0] in "LMN":
        return WORD
    return BLANK if category[0] == "Z" or category == "Cc" else PUNCTUATION


def to_codes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def to_text(codes: np.ndarray) -> str:
    return str(codes.data, "utf-32-le")


def _entry(character: str) -> int:
    folded = fold(character)
    combines = any(unicodedata.category(c)[0] == "M" or "\u1160" <= c <= "\u11ff" for c in folded)
    if len(folded) == 1 and not combines and folded == _normalise(character) and folded not in _CHANGED_IN_WORDS:
        return (32 if kind(folded) == BLANK else ord(folded)) | kind(folded) << _KIND_SHIFT
    unchanged = ord(character) | kind(character) << _KIND_SHIFT
    return unchanged if character == "…" else unchanged | _NEEDS_CONTEXT  # too common for the slow way


def _look_up(text: str) -> np.ndarray:
    codes = to_codes(text)
    entries = _TABLE.take(codes.astype(np.intp), mode="wrap")  # in range anyway, and this mode is quickest
    if entries.max(initial=0) >= _UNSEEN:
        for code in np.unique(codes[entries >= _UNSEEN]).tolist():
            _TABLE[code] = _entry(chr(code))
        entries = _TABLE.take(codes)
    return entries


def unescape(text: str) -> str:
    """Replace HTML entities, even those escaped twice, with their characters."""
    # Scraped text is full of &nbsp;, which is far quicker to replace than to look up.
    text = _ESCAPED_AMPERSAND.sub("&", text).replace("&nbsp;", " ").replace("&nbsp", " ")
    return html.unescape(text) if _ENTITY.search(text) else text


def fold_all(texts: list[str]) -> Characters:
    texts = [unescape(text) if "&" in text else text for text in texts]
    text = "\n".join([*texts, ""])
    entries = _look_up(text)
    entries[np.cumsum(np.fromiter(map(len, texts), np.intp, len(texts)) + 1) - 1] = ord("\n") | END << _KIND_SHIFT
    if entries.max() >= _NEEDS_CONTEXT:
        entries = _fold_in_context(text, entries)
    kinds = (entries >> _KIND_SHIFT).astype(np.uint8)
    return Characters(np.bitwise_and(entries, _CODE_MASK, out=entries), kinds)


def _fold_in_context(text: str, entries: np.ndarray) -> np.ndarray:
    """Apply `fold` itself to each word or clause that holds a flagged character."""
    breaks = np.flatnonzero(entries < WORD << _KIND_SHIFT)
    after = np.unique(np.searchsorted(breaks, np.flatnonzero(entries >= _NEEDS_CONTEXT)))
    starts, ends = (np.where(after > 0, breaks[after - 1] + 1, 0)).tolist(), breaks[after].tolist()
    clauses = "\n".join([text[start:end] for start, end in zip(starts, ends, strict=True)])
    folded = fold(clauses)
    replacements = _look_up(folded) & np.uint32(_NEEDS_CONTEXT - 1)
    pieces, done, used = [], 0, 0
    for start, end, length in zip(starts, ends, map(len, folded.split("\n")), strict=True):
        pieces += [entries[done:start], replacements[used : used + length]]
        done, used = end, used + length + 1
    return np.concatenate([*pieces, entries[done:]])
