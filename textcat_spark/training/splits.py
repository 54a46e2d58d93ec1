"""Who trains and who tests. Only a text's hash decides, so equal texts stay on one side, and neither the
partitioning nor the order of the input matters."""

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import encode, mix, row_numbers
from textcat_spark.counts.terms import Classes
from textcat_spark.text.block import Block

# Each use of the hash draws from a stream of its own.
_HOLD_OUT, _FOLDS, _SAMPLE, _HELD_BACK = (stream << 32 for stream in range(4))
_SAMPLED_PER_CLASS = 20


def _uniform(hashes: np.ndarray, seed: int) -> np.ndarray:
    return (mix(hashes, seed) >> np.uint64(11)) / 2.0**53


def held_out(hashes: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    return _uniform(hashes, seed + _HOLD_OUT) < fraction


def hashed_folds(block: Block, folds: int, seed: int) -> np.ndarray:
    """For a corpus too large for one task, where chance alone balances the classes."""
    return (_uniform(block.chosen_hashes, seed + _FOLDS) * folds).astype(int)


def stratified_folds(corpus: Block, folds: int, seed: int) -> np.ndarray:
    """Deal each class's distinct texts to the folds in turn. `corpus` is a merged block."""
    texts, first, text_of_document = np.unique(corpus.chosen_hashes, return_index=True, return_inverse=True)
    labels = encode([corpus.column("label")])[1][first]
    fold_of_text = np.empty(len(texts), int)
    fold_of_text[np.lexsort((mix(texts, seed + _FOLDS), labels))] = np.arange(len(texts)) % folds
    return fold_of_text[text_of_document]


def sampling_order(hashes: np.ndarray, seed: int) -> np.ndarray:
    """From 0 to 1: a sample of any share is the documents below it."""
    return _uniform(hashes, seed + _SAMPLE)


def sample_shares(class_sizes: np.ndarray, share: float) -> np.ndarray:
    """For each class: `share`, or more where the class would otherwise all but vanish."""
    return np.clip(_SAMPLED_PER_CLASS / class_sizes, share, 1)


def in_sample(hashes: np.ndarray, members: sparse.csr_array, sizes: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A document has the chance of its smallest class."""
    chances = np.full(len(hashes), float(share))
    np.maximum.at(chances, row_numbers(members.indptr), sample_shares(sizes, share)[members.indices])
    return sampling_order(hashes, seed) < chances


def sample(block: Block, classes: Classes, share: float, seed: int) -> Block:
    return block.where(in_sample(block.chosen_hashes, block.members(classes.labels), classes.sizes, share, seed))


def held_back(hashes: np.ndarray, share: float) -> np.ndarray:
    """The training documents on which a fit to the others is calibrated."""
    return _uniform(hashes, _HELD_BACK) < share
