"""scikit-learn's GridSearchCV on segmented text and every core: 5 scores × 6 sizes × 10 folds.

The text is counted once for each fold. With the vectoriser in the pipeline, all 300 fits would count it again.
"""

import json
from multiprocessing import Pool

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse
from scipy.special import rel_entr
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline

from scripts.benchmarks.peers import common

METHODS, SIZES, FOLDS = ["chi", "ig", "ece", "mi", "df"], [200, 500, 1000, 2000, 5000, 10000], 10


# scikit-learn's own mutual information takes minutes for each fit, so the peer gets vectorised scores.
def _table(counts, classes):
    members = classes[:, None] == np.unique(classes)
    return counts.sign().T @ members, members.sum(axis=0)


def _divergence(cells, sizes):
    return rel_entr(cells, cells.sum(axis=1, keepdims=True) * sizes / sizes.sum()).sum(axis=1)


def ece(counts, classes):
    return _divergence(*_table(counts, classes))


def ig(counts, classes):
    holders, sizes = _table(counts, classes)
    return _divergence(holders, sizes) + _divergence(sizes - holders, sizes)


def mi(counts, classes):
    holders, sizes = _table(counts, classes)
    prior = sizes / sizes.sum()
    return (holders / prior + len(sizes)).max(axis=1) / (holders.sum(axis=1) + len(sizes))


def df(counts, _classes):
    return counts.getnnz(axis=0)


def search_fold(training: list[str], test: list[str], classes: np.ndarray) -> np.ndarray:
    """The accuracy of each setting. `classes` has the training documents' first."""
    vectorizer = CountVectorizer(analyzer=str.split, min_df=common.MIN_DF, dtype=np.float64)
    counts = sparse.vstack([vectorizer.fit_transform(training), vectorizer.transform(test)], "csr")
    steps = [
        ("select", SelectKBest()),
        ("weigh", TfidfTransformer(sublinear_tf=True)),
        ("bayes", MultinomialNB(alpha=0.1)),
    ]
    grid = {"select__score_func": [chi2, ig, ece, mi, df], "select__k": SIZES}
    split = np.split(np.arange(len(classes)), [len(training)])
    search = GridSearchCV(Pipeline(steps), grid, cv=[split], refit=False, error_score="raise")
    return search.fit(counts, classes).cv_results_["mean_test_score"]


def main() -> None:
    documents = pq.read_table(common.parser(__doc__).parse_args().input)
    texts, classes = documents["text"].to_numpy(), np.unique(documents["label"].to_pylist(), return_inverse=True)[1]
    folds = [
        (texts[training].tolist(), texts[test].tolist(), classes[np.append(training, test)])
        for training, test in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(texts, classes)
    ]
    with Pool(common.CORES) as pool:
        accuracies = pool.starmap(search_fold, folds, 1)
    print(json.dumps({"accuracy": np.mean(accuracies, axis=0).max()}))


if __name__ == "__main__":
    main()
