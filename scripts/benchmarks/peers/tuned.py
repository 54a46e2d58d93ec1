"""The accuracy peers. Each sees training documents and test texts, and returns predictions and settings."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from tempfile import NamedTemporaryFile

import fasttext
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import chi2
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.svm import LinearSVC

from scripts.benchmarks.peers import common

Outcome = tuple[list[str], dict]
FOLDS = 5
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
    def candidates(train, classes, held_out, wanted) -> Iterator:
        ranking = np.argsort(-chi2(train, classes)[0], kind="stable")
        for size, weighting in product([1000, 5000, 20000, 50000, None], ["tf", "binary", "tfidf"]):
            if not wanted(size=size, weighting=weighting):
                continue
            fitted, scored = _weighted(weighting, train[:, ranking[:size]], held_out[:, ranking[:size]])
            for kind, alpha in product(BAYES, [0.001, 0.01, 0.03, 0.1, 0.3, 1]):
                choice = {"type": kind, "weighting": weighting, "smoothing": alpha, "size": size}
                if wanted(**choice) and (kind != "bernoulli" or weighting == "binary"):
                    yield choice, BAYES[kind](alpha=alpha).fit(fitted, classes).predict(scored)

    return _cross_validated(candidates, labels, texts, test, english)


def linear_svc(labels: list[str], texts: list[str], test: list[str], english: bool) -> Outcome:
    def candidates(train, classes, held_out, wanted) -> Iterator:
        fitted, scored = _weighted("tfidf", train, held_out)
        for strength in [0.1, 0.3, 1, 3, 10]:
            if wanted(C=strength):
                model = LinearSVC(C=strength, random_state=0).fit(fitted, classes)
                yield {"C": strength}, model.predict(scored)

    return _cross_validated(candidates, labels, texts, test, english)


def _weighted(weighting: str, *matrices) -> list:
    """The first matrix holds the training documents."""
    if weighting == "tfidf":
        return list(map(TfidfTransformer(sublinear_tf=True).fit(matrices[0]).transform, matrices))
    return [matrix.sign() if weighting == "binary" else matrix for matrix in matrices]


def _cross_validated(
    candidates: Callable, labels: list[str], texts: list[str], test: list[str], english: bool
) -> Outcome:
    """`candidates` yields the settings and the predictions of each model that `wanted` accepts."""
    names, classes = np.unique(labels, return_inverse=True)
    vectorizer = CountVectorizer(analyzer=common.tokenizer(english), dtype=np.float64)
    counts, test_counts = vectorizer.fit_transform(texts), vectorizer.transform(test)
    terms = vectorizer.get_feature_names_out()
    # Stop words carry sentiment and style, so whether to drop them is tuned too.
    allowed = {stop: np.array([term not in _dropped(stop) for term in terms]) for stop in (True, False)}

    def run(train, train_classes, held_out, stop, wanted):
        seen = allowed[stop] & (train.getnnz(axis=0) > 0)
        return candidates(train[:, seen], train_classes, held_out[:, seen], wanted)

    right = {}
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(counts, classes)
    for (fit, check), stop in product(folds, allowed):
        for choice, predicted in run(counts[fit], classes[fit], counts[check], stop, lambda **_: True):
            key = (*choice.items(), ("stop_words", stop))
            right[key] = right.get(key, 0) + np.sum(predicted == classes[check])
    best = dict(max(right, key=right.get))
    [(_, predicted)] = run(
        counts, classes, test_counts, best["stop_words"], lambda **choice: choice.items() <= best.items()
    )
    return names[predicted].tolist(), best


@cache
def _dropped(stop_words: bool) -> frozenset[str]:
    return common.unwanted() if stop_words else common.unwanted() - common.stop_words()


def fast_text(labels: list[str], texts: list[str], test: list[str], english: bool) -> Outcome:
    """Tunes one setting at a time on a fifth of the training documents: a full grid would take hours."""
    cut = common.tokenizer(english)

    def line(text: str, stop_words: bool) -> str:
        dropped = _dropped(stop_words)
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
    best = {name: values[0] for name, values in grid.items()} | {"minn": 1}
    for name, values in grid.items():
        best = max((best | {name: value} for value in values), key=lambda settings: accuracy(**settings))
    return predict(fit + check, test, **best), best
