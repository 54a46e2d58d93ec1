"""A generated corpus with several labels for a document, in fastText's format.

Labels have Zipf sizes and come in families that occur together and share words. Most of a text is common words, a
document may say next to nothing of one of its labels, and some also speak of a label that they do not have.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from scripts.benchmarks.peers.tagging import marked

WORDS, FAMILY_WORDS, LABEL_WORDS = 200_000, 1000, 100
FUNCTION_WORDS = 200  # the commonest, which belong to no subject
LABELS_PER_FAMILY = 20
LABEL_COUNTS = [0.3, 0.3, 0.2, 0.12, 0.08]  # the chances of drawing one label, two, and so on
SAME_FAMILY, SHARED_WORDS, DIGRESSIONS = 0.7, 0.5, 0.2
COMMON_SHARE, FAMILY_SHARE = 0.65, 0.1  # of a text's words; the rest are its labels'
CHUNK = 10_000


def _zipf(random: np.random.Generator, size: int, shape: int | tuple[int, int]) -> np.ndarray:
    bounds = np.cumsum(1 / np.arange(1, size + 1))
    return np.searchsorted(bounds, random.random(shape) * bounds[-1])


def lines(documents: int, labels: int, seed: int, part: int) -> Iterator[str]:
    """Parts of one seed have the same labels and words, and different documents."""
    random = np.random.default_rng(seed)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    spellings = np.array(["".join(each) for each in itertools.product(syllables, repeat=3)], object)
    spellings = random.permutation(spellings)[:WORDS]
    families = max(1, labels // LABELS_PER_FAMILY)  # label n is in family n % families

    def subject_words(*shape: int) -> np.ndarray:
        return np.exp(random.uniform(np.log(FUNCTION_WORDS), np.log(WORDS), shape)).astype(int)

    of_family, of_label = subject_words(families, FAMILY_WORDS), subject_words(labels, LABEL_WORDS)
    shared = of_family[np.arange(labels)[:, None] % families, _zipf(random, FAMILY_WORDS, of_label.shape)]
    of_label = np.where(random.random(of_label.shape) < SHARED_WORDS, shared, of_label)

    random = np.random.default_rng([seed, part + 1])
    for start in range(0, documents, CHUNK):
        count, most = min(CHUNK, documents - start), len(LABEL_COUNTS)
        drawn = _zipf(random, labels, (count, most + 1))  # the last is the digression
        relatives = drawn[:, :1] % families + families * _zipf(random, labels // families, (count, most))
        drawn[:, 1:] = np.where(random.random(relatives.shape) < SAME_FAMILY, relatives, drawn[:, 1:])
        has = np.arange(most + 1) <= random.choice(most, (count, 1), p=LABEL_COUNTS)
        spoken_of = has.copy()
        spoken_of[:, -1] = random.random(count) < DIGRESSIONS
        shares = np.cumsum(random.gamma(2, size=has.shape) * spoken_of, axis=1)

        lengths = random.integers(50, 101, count)
        rows = np.repeat(np.arange(count), lengths)
        places = (shares[rows] < random.random((len(rows), 1)) * shares[rows, -1:]).sum(axis=1)
        subjects, kinds = drawn[rows, places], random.random(len(rows))
        words = np.select(
            [kinds < COMMON_SHARE, kinds < COMMON_SHARE + FAMILY_SHARE],
            [_zipf(random, WORDS, len(rows)), of_family[subjects % families, _zipf(random, FAMILY_WORDS, len(rows))]],
            of_label[subjects, _zipf(random, LABEL_WORDS, len(rows))],
        )
        for row, text in enumerate(np.split(spellings[words], np.cumsum(lengths)[:-1])):
            yield marked([f"tag{label}" for label in dict.fromkeys(drawn[row, has[row]])], " ".join(text))
