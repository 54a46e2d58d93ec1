"""scikit-learn on every core: each process segments and counts its own row groups, then they are merged."""

import json
from functools import partial
from itertools import chain
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.naive_bayes import MultinomialNB

from scripts.benchmarks.peers import common

Counted = tuple[list[str], list[str], sparse.csr_matrix]  # labels, terms, documents × terms


class UnsortedCountVectorizer(CountVectorizer):
    def _sort_features(self, counts: sparse.csr_matrix, vocabulary: dict[str, int]) -> sparse.csr_matrix:
        """Alphabetical order takes time, and the merge has no use for it."""
        return counts


def count(piece: tuple[Path, int], english: bool) -> Counted:
    labels, texts = common.read(piece)
    vectorizer = UnsortedCountVectorizer(analyzer=common.tokenizer(english), dtype=np.float32)
    counts = vectorizer.fit_transform(texts)
    # Filtering the distinct terms is far cheaper than filtering the tokens.
    unwanted = common.unwanted()
    kept = {term: column for term, column in vectorizer.vocabulary_.items() if term not in unwanted}
    return labels, list(kept), counts[:, list(kept.values())]


def merge(pieces: list[Counted]) -> tuple[np.ndarray, sparse.csr_matrix]:
    labels, terms, blocks = zip(*pieces, strict=True)
    terms = pa.chunked_array(terms, pa.string()).dictionary_encode()
    width = len(terms.chunks[-1].dictionary)
    blocks = [
        sparse.csr_matrix((b.data, columns.indices.to_numpy()[b.indices], b.indptr), (b.shape[0], width))
        for b, columns in zip(blocks, terms.chunks, strict=True)
    ]
    classes = pa.array(chain.from_iterable(labels)).dictionary_encode().indices.to_numpy()
    return classes, sparse.vstack(blocks, "csr")


def main() -> None:
    args = common.parser(__doc__).parse_args()
    with Pool(common.CORES) as pool:
        classes, counts = merge(pool.map(partial(count, english=args.english), common.row_groups(args.input), 1))
    test = np.random.RandomState(0).random(len(classes)) < common.TEST_SHARE
    train = counts[~test]
    frequent = np.flatnonzero(train.getnnz(axis=0) >= common.MIN_DF)
    selector = SelectKBest(chi2, k=common.TOP_K).fit(train[:, frequent], classes[~test])
    selected = frequent[selector.get_support()]
    model = MultinomialNB(alpha=1).fit(train[:, selected], classes[~test])
    print(json.dumps({"accuracy": model.score(counts[test][:, selected], classes[test])}))


if __name__ == "__main__":
    main()
