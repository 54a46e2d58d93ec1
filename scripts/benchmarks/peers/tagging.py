"""The peers for several labels. Each chooses its settings and its threshold on a fifth of the training documents."""

from collections.abc import Callable, Sequence
from functools import cache
from tempfile import NamedTemporaryFile

import fasttext
import numpy as np
from scipy import sparse
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from scripts.benchmarks.matrices import segmented
from scripts.benchmarks.peers import common
from scripts.benchmarks.peers.tuned import climb, dropped_words, weighted

Sets = list[list[str]]
Scores = tuple[np.ndarray, np.ndarray]  # documents × labels, and the labels' names


def best_threshold(scores: np.ndarray, names: np.ndarray, truth: Sets) -> tuple[float, float]:
    """The highest micro-F1 when each document gets its best label and those above a threshold, and that threshold."""
    numbers = {name: number for number, name in enumerate(names)}
    right = np.zeros(scores.shape, bool)
    for row, labels in enumerate(truth):
        right[row, [numbers[label] for label in labels if label in numbers]] = True
    scores = scores.copy()
    scores[np.arange(len(scores)), scores.argmax(axis=1)] = np.inf
    order = np.argsort(-scores, axis=None)
    f1 = 2 * np.cumsum(right.ravel()[order]) / (np.arange(1, scores.size + 1) + sum(map(len, truth)))
    last = len(scores) - 1 + int(f1[len(scores) - 1 :].argmax())
    return float(f1[last]), float(scores.ravel()[order[last]])


def predictions(scores: np.ndarray, names: np.ndarray, threshold: float) -> Sets:
    """Best first."""
    return [names[np.argsort(-row)[: max(1, np.sum(row >= threshold))]].tolist() for row in scores]


def _tuned(score: Callable[..., Scores], grid: dict[str, list], sets: Sets, tests: int) -> tuple[Sets, dict]:
    """`score` takes the numbers of the documents to fit and to score. The test documents follow the others."""
    fit, check = train_test_split(np.arange(len(sets)), test_size=0.2, random_state=0)  # also shuffles

    @cache
    def validated(**settings: object) -> tuple[float, float]:
        found = best_threshold(*score(fit, check, **settings), [sets[row] for row in check])
        print(f"  {settings}: {100 * found[0]:.2f}", flush=True)
        return found

    best = climb(grid, [[name] for name in grid], lambda **settings: validated(**settings)[0])
    threshold = validated(**best)[1]
    final = score(np.concatenate([fit, check]), len(sets) + np.arange(tests), **best)
    return predictions(*final, threshold), best | {"threshold": round(threshold, 3)}


def linear_svc(sets: Sets, texts: list[str], test: list[str], english: bool) -> tuple[Sets, dict]:
    """One for each label, on the product's own terms."""
    binarizer = MultiLabelBinarizer()
    members = binarizer.fit_transform(sets).astype(bool)

    @cache
    def counts(ngrams: bool, stopwords: str) -> sparse.csr_matrix:
        block = segmented([""] * len(texts + test), texts + test, ngrams=ngrams, stopwords=stopwords)
        return sparse.csr_matrix(block.matrix.T, dtype=float)

    def score(fit: np.ndarray, unseen: np.ndarray, ngrams: bool, stopwords: str, **settings: object) -> Scores:
        matrix = counts(ngrams, stopwords)
        matrix = matrix[:, matrix[fit].getnnz(axis=0) > 0]
        fitted, scored = weighted("tfidf", matrix[fit], matrix[unseen])
        seen = members[fit].any(axis=0)
        models = (LinearSVC(random_state=0, **settings).fit(fitted, has) for has in members[fit][:, seen].T)
        return np.column_stack([model.decision_function(scored) for model in models]), binarizer.classes_[seen]

    grid = {
        "ngrams": [True, False],
        "stopwords": ["default", "none"],
        "class_weight": [None, "balanced"],
        "C": [1, 0.3, 3, 10],
    }
    return _tuned(score, grid, sets, len(test))


def marked(labels: Sequence[str], text: str) -> str:
    return "".join(f"__label__{label} " for label in labels) + text + "\n"


def fast_text_scores(model: "fasttext.FastText._FastText", texts: Sequence[str]) -> Scores:
    """Before the sigmoid, which fastText looks up in a coarse table that ties the best labels."""
    vectors = np.array([model.get_sentence_vector(text) for text in texts])
    return vectors @ model.get_output_matrix().T, np.array([name.removeprefix("__label__") for name in model.labels])


def fast_text(sets: Sets, texts: list[str], test: list[str], english: bool) -> tuple[Sets, dict]:
    words = list(map(common.tokenizer(english), texts + test))

    def score(fit: np.ndarray, unseen: np.ndarray, stop_words: bool, **settings: object) -> Scores:
        dropped = dropped_words(stop_words)
        lines = [" ".join(word for word in each if word not in dropped) for each in words]
        with NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(marked(sets[row], lines[row]) for row in fit)
            file.flush()
            try:  # one thread makes the result reproducible
                model = fasttext.train_supervised(
                    file.name, loss="ova", thread=1, verbose=0, bucket=500_000, **settings
                )
            except RuntimeError:  # it diverged
                return np.zeros((len(unseen), 1)), np.array([""])
        return fast_text_scores(model, [lines[row] for row in unseen])

    grid = {
        "stop_words": [True, False],
        "lr": [0.5, 0.2, 1.0],
        "wordNgrams": [1, 2],
        "maxn": [0, 5] if english else [0, 2],
        "epoch": [25, 50, 100],
        "dim": [64, 128],
        "minn": [3 if english else 1],
    }
    return _tuned(score, grid, sets, len(test))
