"""Take out what is not text: matches of --remove, HTML entities and HTML tags. Patterns run on RE2."""

import functools
import html
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.arrays import string_parts
from textcat_spark.core.compiled import compiled
from textcat_spark.errors import UserError
from textcat_spark.text.characters import GAP_MARK
from textcat_spark.text.numbering import Numbering
from textcat_spark.text.spans import bounds_of, places_in, sizes_of
from textcat_spark.text.utf8 import PADDING, Strings, places_of

_MATCH_START, _MATCH_END = "\ufdd1\ufdd2"  # like GAP_MARK, code points that Unicode leaves to programs

# RE2's shorthands are ASCII only, which is of no use on Chinese.
_UNICODE_SETS = {"w": r"\pL\pM\pN_", "d": r"\p{Nd}", "s": r"\s\pZ"}
_ESCAPE = r"\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\."
_ESCAPE_OR_SET = re.compile(rf"\\Q.*?\\E|{_ESCAPE}|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*+\]", re.DOTALL)

_ELEMENTS = (
    "a|abbr|acronym|address|area|article|aside|audio|b|base|bdi|bdo|big|blockquote|body|br|button|canvas|caption|"
    "center|cite|code|col|colgroup|dd|del|details|dfn|dialog|div|dl|dt|em|embed|fieldset|figcaption|figure|font|"
    "footer|form|frame|frameset|h[1-6]|head|header|hr|html|i|iframe|img|input|ins|kbd|label|legend|li|link|main|mark|"
    "marquee|menu|meta|nav|nobr|noscript|object|ol|optgroup|option|p|param|picture|pre|q|rp|rt|ruby|s|samp|script|"
    "section|select|small|source|span|strike|strong|style|sub|summary|sup|svg|table|tbody|td|textarea|tfoot|th|thead|"
    "time|title|tr|tt|u|ul|var|video|wbr|[a-z]:[a-z]+"
)
_SWITCHES = r"(?:\s+(?:async|checked|controls|defer|disabled|hidden|itemscope|noshade|nowrap|required|selected))*"
_NAME = "[a-z][a-z0-9:_-]*"
_ATTRIBUTES = rf"""\s+{_NAME}\s*=(?:"[^"<]*"|'[^'<]*'|[^<>])*"""
# A bare word in brackets is a tag only if HTML has that element: <grin> and <AAPL> are text, and so is a<b and c>d.
_OPENING = rf"(?:{_ELEMENTS}){_SWITCHES}\s*|{_NAME}{_SWITCHES}(?:{_ATTRIBUTES}|\s*/)"
_TAG = rf"<(?:{_OPENING}|/{_NAME}\s*|(?:!doctype|\?xml)[^<>]*)>"
# Each goes in a pass of its own. Were they one pattern, an unclosed one would be searched again after every tag.
_MARKUP = [r"<!--.*?-->", r"<script[\s>].*?</script\s*>", r"<style[\s>].*?</style\s*>", _TAG]

_ESCAPED_AMPERSAND = re.compile("&(?:amp;)+")
_LONG_NUMBER = re.compile(r"&#0*([0-9]{1,8})[0-9]*")  # eight digits are already beyond Unicode
_SEMICOLON, _LETTER_A, _LETTER_M, _LETTER_P = b";amp"
_IN_ENTITY = np.array([re.fullmatch(b"[#;0-9A-Za-z]", bytes([byte])) is not None for byte in range(256)])


def check_pattern(pattern: str) -> str:
    try:
        remove_matches(pa.array([""]), pattern)
    except (pa.ArrowInvalid, UnicodeError) as error:
        reason = str(error).removeprefix("Invalid regular expression: ")
        raise UserError(
            f"--remove cannot be {pattern!r}: {reason}. Patterns are RE2's, with no look-around or back-reference."
        ) from None
    return pattern


def remove_matches(texts: pa.StringArray, pattern: str) -> pa.StringArray:
    """Leave a gap for each match that is not empty."""
    pattern = _ESCAPE_OR_SET.sub(_for_re2, pattern)
    marked = pc.replace_substring_regex(texts, pattern, rf"{_MATCH_START}\0{_MATCH_END}")
    marked = pc.replace_substring(marked, _MATCH_START + _MATCH_END, "")
    return pc.replace_substring_regex(marked, f"{_MATCH_START}[^{_MATCH_START}{_MATCH_END}]*{_MATCH_END}", GAP_MARK)


def _for_re2(match: re.Match[str], in_set: bool = False) -> str:
    """An escape or a set of characters, spelt so that it means to RE2 what it means to Python."""
    written = match[0]
    if written[0] == "[":
        return re.sub(_ESCAPE, lambda escape: _for_re2(escape, in_set=True), written)
    if written[1] in "uU" and len(written) > 2:
        return rf"\x{{{written[2:]}}}"
    if members := _UNICODE_SETS.get(written[1]):
        return members if in_set else f"[{members}]"
    if (members := _UNICODE_SETS.get(written[1].lower())) and not in_set:
        return f"[^{members}]"
    return r"\z" if written == r"\Z" else written


def strip_tags(texts: pa.StringArray) -> pa.StringArray:
    """Leave a space for each tag, comment, script and style sheet."""
    if not len(brackets := places_of("<", texts)):
        return texts
    data, bounds = string_parts(texts)
    # Trying each bracket where it stands is far quicker than searching whole documents.
    pieces = Strings(data, np.append(brackets, len(data)).astype(np.uint32)).to_arrow()
    opens_markup = pc.match_substring_regex(pieces, f"(?i)^(?:<!--|{_TAG})").to_numpy(False)
    rows = np.flatnonzero(np.diff(np.searchsorted(brackets[opens_markup], bounds)))
    if not len(rows):
        return texts
    stripped = texts.take(rows)
    for pattern in _MARKUP:
        stripped = pc.replace_substring_regex(stripped, f"(?is){pattern}", " ")
    order = np.arange(len(texts))
    order[rows] = len(texts) + np.arange(len(rows))
    return pa.concat_arrays([texts, stripped]).take(order)


@functools.lru_cache(maxsize=1 << 12)
def unescape(text: str) -> str:
    """Replace HTML entities, even those escaped twice, with their characters."""
    text = _ESCAPED_AMPERSAND.sub("&", text).replace("&nbsp;", " ").replace("&nbsp", " ")
    return html.unescape(_LONG_NUMBER.sub(r"&#\1", text))


def unescape_all(texts: pa.StringArray) -> pa.StringArray:
    """`unescape`, which is called once for each distinct entity."""
    starts = places_of("&", texts)
    if not len(starts):
        return texts
    data, bounds = Strings.of(texts)
    entities = np.stack([starts, starts + 1], axis=1)
    _find_entity_ends(data, bounds, entities)
    names = Numbering()
    numbers = names.add(Strings(np.pad(data[places_in(*entities.T)], (0, PADDING)), bounds_of(sizes_of(entities))))
    meanings = Strings.of(pa.array(map(unescape, names.strings.to_pylist()), pa.string()))
    replacements = np.stack([meanings.bounds[numbers], meanings.bounds[numbers + 1]], axis=1, dtype=np.int64)
    return Strings(data, bounds).replaced(entities, meanings.data, replacements).to_arrow()


@compiled
def _find_entity_ends(data: np.ndarray, bounds: np.ndarray, entities: np.ndarray) -> None:
    """Each span holds an ampersand. Extend it over the name, up to the first semicolon that is not amp's."""
    document = 0
    for entity in range(len(entities)):
        end = entities[entity, 1]
        while bounds[document] < end:
            document += 1
        while end < bounds[document] and _IN_ENTITY[data[end]]:
            end += 1
            is_amp = data[end - 4] == _LETTER_A and data[end - 3] == _LETTER_M and data[end - 2] == _LETTER_P
            if data[end - 1] == _SEMICOLON and not is_amp:
                break
        entities[entity, 1] = end
