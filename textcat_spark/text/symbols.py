"""Punctuation that belongs to a word: can't, AT&T, C++, C#, 3.5, 1,000, 50%, £20, and the halves of a flag."""

import numpy as np

from textcat_spark.core.compiled import Integer, compiled, inlined
from textcat_spark.text.characters import END, FIRST_FLAG_LETTER, JOINER, LAST_FLAG_LETTER, WORD, Characters

_APOSTROPHE, _AMPERSAND, _PLUS, _SHARP, _POINT, _COMMA, _PERCENT, _N, _T, _A, _Z, _ZERO, _NINE = np.array(
    list(b"'&+#.,%ntaz09"), np.uint32
)
_LEFT, _RIGHT = np.array([-1, 1])
_MAX_INITIALS = 3  # on each side of an ampersand: R&D is one word, but tom&jerry is two


def join_symbols(text: Characters, cuts: np.ndarray) -> None:
    may_join = np.empty(len(cuts) - 1, bool)
    _sift(text.codes, text.kinds, may_join)
    _join(text.codes, text.kinds, np.flatnonzero(may_join), cuts)


@compiled
def _sift(codes: np.ndarray, kinds: np.ndarray, may_join: np.ndarray) -> None:
    """Pass over the stops and commas of sentences, which are most joiners, many characters at a time."""
    for place in range(len(may_join)):
        is_stop = (codes[place] == _POINT) | (codes[place] == _COMMA)
        before_digit = (codes[place + 1] >= _ZERO) & (codes[place + 1] <= _NINE)
        may_join[place] = (kinds[place] == JOINER) & (before_digit | (not is_stop))


@compiled
def _join(codes: np.ndarray, kinds: np.ndarray, joiners: np.ndarray, cuts: np.ndarray) -> None:
    """Make each of `joiners` part of the word before it, after it, both or neither."""
    for index in range(len(joiners)):
        place = joiners[index]
        code, before, after = codes[place], codes[place - 1], codes[place + 1]
        if kinds[place] != JOINER:
            continue
        if (code == _POINT) | (code == _COMMA):
            left = right = _ZERO <= before <= _NINE and _ZERO <= after <= _NINE
            if left and code == _COMMA:
                left = right = _run(codes, place, _RIGHT, _ZERO, _NINE) == 3
        elif code == _APOSTROPHE:
            left = right = before == _N and after == _T and kinds[place + 2] != WORD
        elif code == _AMPERSAND:
            initials = _run(codes, place, _LEFT, _A, _Z), _run(codes, place, _RIGHT, _A, _Z)
            left = right = 0 < initials[0] <= _MAX_INITIALS and 0 < initials[1] <= _MAX_INITIALS
        elif code == _PLUS and after == _PLUS:
            left, right = _A <= before <= _Z, False
            if left:
                kinds[place + 1], cuts[place + 1] = WORD, False
        elif (code == _PLUS) | (code == _SHARP):  # after one letter only, or every #hashtag# would keep its mark
            is_last = kinds[place + 1] <= END if code == _PLUS else not _A <= after <= _Z
            left, right = is_last and _A <= before <= _Z and kinds[place - 2] != WORD, False
        elif code == _PERCENT:
            left, right = _ZERO <= before <= _NINE and kinds[place + 1] != WORD, False
        elif FIRST_FLAG_LETTER <= code <= LAST_FLAG_LETTER:
            left, right = False, FIRST_FLAG_LETTER <= after <= LAST_FLAG_LETTER
        else:  # a currency's sign
            left, right = False, _ZERO <= after <= _NINE
        if (left and kinds[place - 1] != WORD) or (right and kinds[place + 1] > WORD):
            continue  # that neighbour is part of a listed phrase
        if left or right:
            kinds[place], cuts[place] = WORD, not left
        if right:
            kinds[place + 1], cuts[place + 1] = WORD, False


@inlined
def _run(codes: np.ndarray, place: Integer, step: Integer, low: Integer, high: Integer) -> Integer:
    """How many characters from `low` to `high` lie on one side of `place`."""
    length = 0
    while low <= codes[place + step * (length + 1)] <= high:
        length += 1
    return length
