"""jieba's method, from either of its implementations. Each call builds an instance that shares nothing."""

import warnings
from collections.abc import Callable, Iterable

Cut = Callable[[str], list[str]]
Words = Iterable[tuple[str, int | None]]


def jieba_rs(words: Words) -> Cut:
    import rjieba

    if not words:
        return rjieba.cut
    segmenter = rjieba.Jieba()
    for word, frequency in words:
        segmenter.add_word(word, frequency, None)
    return segmenter.cut


def jieba(words: Words) -> Cut:
    with warnings.catch_warnings(action="ignore"):  # about its own old syntax and imports
        from jieba import Tokenizer

    segmenter = Tokenizer()
    # Its own initialisation goes through a cache file that all users of the machine share.
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    for word, frequency in words:
        segmenter.add_word(word, frequency)
    return segmenter.lcut


SEGMENTERS = {"jieba-rs": jieba_rs, "jieba": jieba}
