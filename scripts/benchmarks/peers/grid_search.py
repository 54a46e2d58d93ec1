"""scikit-learn's GridSearchCV over a pipeline, on segmented text and every core: 5 scores × 6 sizes × 10 folds."""

import json

import numpy as np
import pyarrow.parquet as pq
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


def main() -> None:
    documents = pq.read_table(common.parser(__doc__).parse_args().input)
    steps = [
        ("count", CountVectorizer(analyzer=str.split, min_df=common.MIN_DF)),
        ("select", SelectKBest()),
        ("weigh", TfidfTransformer(sublinear_tf=True)),
        ("bayes", MultinomialNB(alpha=0.1)),
    ]
    grid = {"select__score_func": [chi2, ig, ece, mi, df], "select__k": SIZES}
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    search = GridSearchCV(Pipeline(steps), grid, cv=folds, n_jobs=common.CORES, refit=False)
    search.fit(documents["text"].to_pylist(), np.array(documents["label"].to_pylist()))
    print(json.dumps({"accuracy": search.cv_results_["mean_test_score"].max()}))


if __name__ == "__main__":
    main()
