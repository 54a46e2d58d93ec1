"""jieba's dictionary with the user's words added, as a trie and the frequencies that its values point to."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from textcat_spark.core.compiled import compiled
from textcat_spark.text import jieba_data
from textcat_spark.text.lattice import IMPOSSIBLE, SHORT, find_lattice, find_route, value_at
from textcat_spark.text.rules import Rules
from textcat_spark.text.trie import ABSENT, FIRST_VALUE, PREFIX, Trie
from textcat_spark.text.utf8 import decode

Entry = tuple[str, int | None]


class Dictionary:
    def __init__(self, entries: Sequence[Entry], rules: Rules) -> None:
        """`entries` are distinct words of Chinese characters only."""
        shipped = jieba_data.dictionary()
        codes, starts = decode(shipped["word"].combine_chunks())
        counts = shipped["frequency"].combine_chunks().dictionary_encode()
        self.frequencies = np.concatenate([np.zeros(FIRST_VALUE, np.int64), counts.dictionary.to_numpy()])
        self.log_frequencies = np.array([math.log(count) if count else IMPOSSIBLE for count in self.frequencies])
        self.frequencies[ABSENT], self.frequencies[PREFIX] = 1, rules.arithmetic == "jieba-rs"
        values = counts.indices.to_numpy() + FIRST_VALUE
        self.total = int(self.frequencies[values].sum())

        self.trie = Trie.room_for(len(codes) - 2 * len(shipped) + sum(len(word) - 1 for word, _ in entries))
        # Common words go first, so that each is found in the first slot tried.
        order = np.argsort((-self.log_frequencies[values]).astype(np.int8), kind="stable")
        replaced = self.trie.insert(codes, starts[order], values[order])
        if rules.arithmetic == "jieba-rs":  # it counts a word that is listed twice once
            self.total -= int(self.frequencies[replaced[replaced >= FIRST_VALUE]].sum())
        # A word added later can split a longer one that holds it, so the longer goes last.
        self.entries = sorted(entries, key=lambda entry: len(entry[0])) if rules.strict_lists else entries
        if entries:
            self._add_entries(rules)

    def _add_entries(self, rules: Rules) -> None:
        """Each entry gets a value of its own, which at first means what the word's former value did."""
        words, given = zip(*self.entries, strict=True)
        codes, starts = decode(pa.array(words, pa.string()))
        former = self.trie.insert(codes, starts[:-1], len(self.frequencies) + np.arange(len(words)))
        self.frequencies = np.concatenate([self.frequencies, self.frequencies[former]])
        self.log_frequencies = np.concatenate([self.log_frequencies, self.log_frequencies[former]])
        codes = np.pad(codes, (0, SHORT))
        self.total = _set_frequencies(
            self.trie,
            self.frequencies,
            self.log_frequencies,
            self.total,
            codes,
            find_lattice(self.trie, codes),
            starts,
            np.array([frequency or 0 for frequency in given], np.int64),
            rules.strict_lists,
            rules.arithmetic == "jieba-rs",
            np.zeros(len(codes)),
            np.empty(len(codes), np.uint32),
        )


@compiled
def _set_frequencies(
    trie: Trie,
    frequencies: np.ndarray,
    log_frequencies: np.ndarray,
    total: int,
    codes: np.ndarray,
    lattice: np.ndarray,
    starts: np.ndarray,
    given: np.ndarray,
    keeps_whole: bool,
    as_rust_port: bool,
    scores: np.ndarray,
    lengths: np.ndarray,
) -> int:
    """jieba's add_word and suggest_freq: a word must be more probable than its best split. Returns the total."""
    for word in range(len(given)):
        own, frequency = len(frequencies) - len(given) + word, given[word]
        if keeps_whole or frequency == 0:
            place, end, log_total = starts[word], starts[word + 1], math.log(total)
            find_route(trie, log_frequencies, log_total, codes, lattice, place, end, scores, lengths)
            probability, log_probability = 1.0, 0.0
            while codes[place]:
                piece = frequencies[value_at(trie, codes, lattice, place, np.int64(lengths[place]))]
                probability, log_probability = (
                    probability * (piece / total),
                    log_probability + math.log(piece) - log_total,
                )
                place += lengths[place]
            split = math.exp(log_probability + log_total) if as_rust_port else probability * total
            frequency = max(frequency, int(split) + 1, frequencies[own])
        is_replaced = as_rust_port and log_frequencies[own] != IMPOSSIBLE
        total += frequency - frequencies[own] * is_replaced
        frequencies[own], log_frequencies[own] = frequency, math.log(frequency)
    return total
