"""Words that the dictionary lacks, by jieba's hidden Markov model: a character begins, ends or is inside a word, or
is one by itself."""

import functools
from typing import NamedTuple

import numpy as np

from textcat_spark.core.compiled import Integer, compiled, inlined
from textcat_spark.text import jieba_data
from textcat_spark.text.characters import FIRST_HAN, LAST_HAN
from textcat_spark.text.lattice import IMPOSSIBLE, value_at
from textcat_spark.text.trie import Trie

_STATES = "BEMS"  # a tie goes to the later one
_BEGIN, _END, _MIDDLE, _SINGLE = range(4)
_UNLIKELY = -3.14e100  # jieba's logarithm of 0
_PORT_DECIMALS = 6


class Hmm(NamedTuple):
    """Log probabilities."""

    start: np.ndarray  # [state]
    transition: np.ndarray  # [from, to]
    emission: np.ndarray  # [code point - FIRST_HAN, state]


@functools.cache
def load_hmm(arithmetic: str) -> Hmm:
    start, transitions, emissions = map(jieba_data.hmm_table, ("start", "trans", "emit"))
    emission = np.full((LAST_HAN + 1, len(_STATES)), _UNLIKELY)
    for number, state in enumerate(_STATES):
        logs = np.array(list(emissions[state].values()))
        rounded = logs.round(_PORT_DECIMALS) if arithmetic == "jieba-rs" else logs
        emission[list(map(ord, emissions[state])), number] = rounded
    transition = [[transitions[before].get(state, _UNLIKELY) for state in _STATES] for before in _STATES]
    return Hmm(np.array([start[state] for state in _STATES]), np.array(transition), emission[FIRST_HAN:])


@compiled
def join_unknown_words(
    hmm: Hmm,
    trie: Trie,
    log_frequencies: np.ndarray,
    codes: np.ndarray,
    lattice: np.ndarray,
    edges: np.ndarray,
    choices: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """Cut again each run of single characters, unless it is a word of the dictionary that the route chose to split."""
    for run in range(len(edges) // 2):
        start, end = edges[2 * run], edges[2 * run + 1]
        if log_frequencies[value_at(trie, codes, lattice, start, end - start)] == IMPOSSIBLE:
            _viterbi(hmm, codes, start, end, choices, cuts)


@inlined
def _viterbi(hmm: Hmm, codes: np.ndarray, start: Integer, end: Integer, choices: np.ndarray, cuts: np.ndarray) -> None:
    """A word starts either after END or SINGLE, and goes on after BEGIN or MIDDLE: each state has two before it."""
    emission, step, row = hmm.emission, hmm.transition, np.uint32(codes[start] - FIRST_HAN)
    b, e = hmm.start[_BEGIN] + emission[row, _BEGIN], hmm.start[_END] + emission[row, _END]
    m, s = hmm.start[_MIDDLE] + emission[row, _MIDDLE], hmm.start[_SINGLE] + emission[row, _SINGLE]
    for place in range(start + 1, end):
        row = np.uint32(codes[place] - FIRST_HAN)
        next_b, choice_b = _better(e + step[_END, _BEGIN], s + step[_SINGLE, _BEGIN], emission[row, _BEGIN])
        next_e, choice_e = _better(b + step[_BEGIN, _END], m + step[_MIDDLE, _END], emission[row, _END])
        next_m, choice_m = _better(b + step[_BEGIN, _MIDDLE], m + step[_MIDDLE, _MIDDLE], emission[row, _MIDDLE])
        next_s, choice_s = _better(e + step[_END, _SINGLE], s + step[_SINGLE, _SINGLE], emission[row, _SINGLE])
        b, e, m, s = next_b, next_e, next_m, next_s
        choices[place] = choice_b << _BEGIN | choice_e << _END | choice_m << _MIDDLE | choice_s << _SINGLE
    state = _SINGLE if s >= e else _END
    for place in range(end - 1, start, -1):
        starts_word = (state == _BEGIN) | (state == _SINGLE)
        cuts[place] = starts_word
        state = (_END if starts_word else _BEGIN) + 2 * (choices[place] >> state & 1)


@inlined
def _better(first: float, second: float, emission: float) -> tuple[float, Integer]:
    """The better score, and 1 if it is the second. Adding before comparing rounds as jieba does."""
    first, second = first + emission, second + emission
    return first if first > second else second, np.uint8(second >= first)
