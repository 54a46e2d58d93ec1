"""The accuracy peers. Each sees training documents and test texts, and returns predictions and settings."""

import math
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from itertools import product
from tempfile import NamedTemporaryFile

import fasttext
import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import chi2
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.svm import LinearSVC

from scripts.benchmarks.matrices import segmented
from scripts.benchmarks.peers import common

Outcome = tuple[list[str], dict]
FOLDS = 5
VALIDATED = 5000  # folds are run until this many documents have been validated
BAYES = {"multinomial": MultinomialNB, "complement": ComplementNB, "bernoulli": BernoulliNB}


def stock_mllib(labels: list[str], texts: list[str], test: list[str], english: bool) -> Outcome:
    import pyarrow as pa

    from scripts.benchmarks.peers import mllib
    from textcat_spark.engine.session import session

    words = mllib.english_words if english else mllib.jieba_words
    train = words(session().createDataFrame(pa.table({"label": labels, "text": texts}))).cache()
    model = mllib.fit(train, tuned=False)
    train.unpersist()
    predicted = model.transform(words(session().createDataFrame(pa.table({"text": test}))))
    return [row.predicted for row in predicted.select("predicted").collect()], {}


def naive_bayes(labels: list[str], texts: list[str], test: list[str], english: bool) -> Outcome:
    def fit(split: _Split, model: tuple[str, str], smoothing: float, size: int | None) -> np.ndarray:
        kind, weighting = model
        means, sizes, scored = split.class_means(weighting, size)
        options = {"binarize": None} if kind == "bernoulli" else {}
        # A weighted row for each class gives the same model as its documents do, far sooner.
        return BAYES[kind](alpha=smoothing, **options).fit(means, range(len(sizes)), sizes).predict(scored)

    grid = {
        "model": [*product(["complement", "multinomial"], ["tfidf", "tf", "binary"]), ("bernoulli", "binary")],
        "smoothing": [0.1, 0.001, 0.01, 0.03, 0.3, 1],
        "size": [None, 200_000, 50_000, 20_000, 5000, 1000],
    }
    steps = [["ngrams"], ["model", "smoothing"], ["ngrams", "stopwords", "size"], ["smoothing"]]
    return _cross_validated(fit, grid, steps, labels, texts, test)


def linear_svc(labels: list[str], texts: list[str], test: list[str], english: bool) -> Outcome:
    def fit(split: _Split, C: float) -> np.ndarray:
        fitted, scored = weighted("tfidf", split.train, split.held_out)
        return LinearSVC(C=C, random_state=0).fit(fitted, split.classes).predict(scored)

    return _cross_validated(fit, {"C": [1, 0.1, 0.3, 3, 10]}, [["ngrams"], ["stopwords"], ["C"]], labels, texts, test)


def weighted(weighting: str, *matrices) -> list:
    """The first matrix holds the training documents."""
    if weighting == "tfidf":
        return list(map(TfidfTransformer(sublinear_tf=True).fit(matrices[0]).transform, matrices))
    return [matrix.sign() if weighting == "binary" else matrix for matrix in matrices]


class _Split:
    """Counts of the terms that the training documents hold."""

    def __init__(self, counts: sparse.csr_matrix, classes: np.ndarray, train: np.ndarray, held_out: np.ndarray):
        counts = counts[:, counts[train].getnnz(axis=0) > 0]
        self.train, self.classes, self.held_out = counts[train], classes[train], counts[held_out]
        self.class_means = lru_cache(1)(self._class_means)

    @cached_property
    def ranking(self) -> np.ndarray:
        return np.argsort(-chi2(self.train, self.classes)[0], kind="stable")

    def _class_means(self, weighting: str, size: int | None) -> tuple:
        matrices = (matrix[:, self.ranking[:size]] if size else matrix for matrix in (self.train, self.held_out))
        fitted, scored = weighted(weighting, *matrices)
        sizes = np.bincount(self.classes)
        return (fitted.T @ (np.eye(len(sizes))[self.classes] / sizes)).T, sizes, scored


def _cross_validated(
    fit: Callable, grid: dict[str, list], steps: list[list[str]], labels: list[str], texts: list[str], test: list[str]
) -> Outcome:
    """The terms are the product's own. Stop words carry sentiment and style, so they are tuned, as n-grams are."""
    names, classes = np.unique(labels, return_inverse=True)
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(classes, classes))
    folds = folds[: math.ceil(VALIDATED * FOLDS / len(texts))]

    @cache
    def counts(ngrams: bool, stopwords: str) -> sparse.csr_matrix:
        block = segmented([*labels, *[""] * len(test)], texts + test, ngrams=ngrams, stopwords=stopwords)
        return sparse.csr_matrix(block.matrix.T, dtype=float)

    @lru_cache(1)
    def splits(ngrams: bool, stopwords: str) -> list[_Split]:
        return [_Split(counts(ngrams, stopwords), classes, *fold) for fold in folds]

    @cache
    def right(ngrams: bool, stopwords: str, **settings) -> int:
        pairs = zip(splits(ngrams, stopwords), folds, strict=True)
        return sum(np.sum(fit(split, **settings) == classes[check]) for split, (_, check) in pairs)

    best = climb({"ngrams": [False, True], "stopwords": ["default", "none"]} | grid, steps, right)
    rows = np.split(np.arange(len(texts) + len(test)), [len(texts)])
    final = _Split(counts(best["ngrams"], best["stopwords"]), classes, *rows)
    return names[fit(final, **{name: best[name] for name in grid})].tolist(), best


def climb(grid: dict[str, list], steps: list[list[str]], quality: Callable) -> dict:
    """From each setting's first value, vary one group of settings at a time."""
    best = {name: values[0] for name, values in grid.items()}
    for names in steps:
        tried = (best | dict(zip(names, values, strict=True)) for values in product(*map(grid.get, names)))
        best = max(tried, key=lambda settings: quality(**settings))
    return best


@cache
def dropped_words(stop_words: bool) -> frozenset[str]:
    return common.unwanted() if stop_words else common.unwanted() - common.stop_words()


def fast_text(labels: list[str], texts: list[str], test: list[str], english: bool) -> Outcome:
    """Tunes one setting at a time on a fifth of the training documents: a full grid would take hours."""
    cut = common.tokenizer(english)

    def line(text: str, stop_words: bool) -> str:
        dropped = dropped_words(stop_words)
        return " ".join(word for word in cut(text) if word not in dropped)

    def predict(train: list[tuple[str, str]], unseen: list[str], stop_words: bool, **settings) -> list[str]:
        with NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(f"__label__{label} {line(text, stop_words)}\n" for label, text in train)
            file.flush()
            # One thread makes the result reproducible.
            model = fasttext.train_supervised(file.name, dim=32, thread=1, verbose=0, **settings)
        found, _ = model.predict([line(text, stop_words) for text in unseen])
        return [top[0].removeprefix("__label__") for top in found]

    documents = list(zip(labels, texts, strict=True))
    fit, check = train_test_split(documents, test_size=0.2, stratify=labels, random_state=0)  # also shuffles

    @cache
    def accuracy(**settings) -> float:
        predicted = predict(fit, [text for _, text in check], **settings)
        return np.mean([label == guess for (label, _), guess in zip(check, predicted, strict=True)])

    grid = {
        "stop_words": [True, False],
        "lr": [0.5, 0.1, 1.0],
        "epoch": [25, 5, 10, 50, 100],
        "wordNgrams": [1, 2],
        # Character n-grams suit Chinese words; on English ones, those of 1 or 2 letters are noise.
        "maxn": [0] if english else [0, 2],
    }
    best = climb(grid | {"minn": [1]}, [[name] for name in grid], accuracy)
    return predict(fit + check, test, **best), best
