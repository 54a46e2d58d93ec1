"""Cut runs of Chinese characters into jieba's words."""

import math

import numpy as np

from textcat_spark.text.dictionary import Dictionary
from textcat_spark.text.hmm import Hmm, join_unknown_words
from textcat_spark.text.lattice import SHORT, find_lattice, find_route, follow_route


def cut_chinese(codes: np.ndarray, is_han: np.ndarray, dictionary: Dictionary, hmm: Hmm) -> np.ndarray:
    """For each character, False if it continues a Chinese word. The last character must not be Chinese."""
    size, trie, log_frequencies = len(codes), dictionary.trie, dictionary.log_frequencies
    chinese = np.zeros(size + SHORT, np.uint32)
    chinese[:size] = is_han
    chinese[:size] *= codes

    lattice = find_lattice(trie, chinese)
    scores, lengths, cuts = np.empty(size), np.empty(size, np.uint32), np.zeros(size, bool)
    find_route(trie, log_frequencies, math.log(dictionary.total), chinese, lattice, 0, size, scores, lengths)
    follow_route(lengths, cuts)

    is_single = is_han[:-1] & cuts[:-1] & cuts[1:]
    in_pair = np.zeros(size, bool)  # a single character after a single character
    np.logical_and(is_single[:-1], is_single[1:], out=in_pair[1:-1])
    runs = np.flatnonzero(in_pair[1:] != in_pair[:-1])
    runs[1::2] += 1
    join_unknown_words(hmm, trie, log_frequencies, chinese, lattice, runs, np.empty(size, np.uint8), cuts)
    return cuts
