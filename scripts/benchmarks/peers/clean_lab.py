"""cleanlab on cross-validated TF-IDF logistic regression, on every core. It prints each way's ranking of the rows."""

import json
from functools import partial
from itertools import pairwise
from multiprocessing import Pool

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from scripts.benchmarks.peers import common

METHODS = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")


def segment(piece: tuple, english: bool, ngrams: bool) -> tuple[list[str], list[str]]:
    labels, texts = common.read(piece)
    documents = [common.joined_words(common.tokenizer(english)(text)) for text in texts]
    return labels, list(map(with_ngrams, documents, texts)) if ngrams else documents


def with_ngrams(words: str, text: str) -> str:
    """Word pairs, and characters alone and in pairs, as the product adds them."""
    listed, letters = words.split(), "".join(text.split())
    pairs = [f"{first}_{second}" for first, second in pairwise(listed)]
    return " ".join([words, *pairs, *(f"#{letters[i : i + n]}" for n in (1, 2) for i in range(len(letters) - n + 1))])


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--ngrams", action="store_true")
    options.add_argument("--cost", type=float, required=True)
    args = options.parse_args()
    with Pool(common.CORES) as pool:
        pieces = pool.map(partial(segment, english=args.english, ngrams=args.ngrams), common.row_groups(args.input), 1)
    labels = np.unique([label for piece in pieces for label in piece[0]], return_inverse=True)[1]
    vectorizer = TfidfVectorizer(analyzer=str.split, min_df=common.MIN_DF, sublinear_tf=True, dtype=np.float32)
    vectors = vectorizer.fit_transform(text for piece in pieces for text in piece[1])
    model, folds = LogisticRegression(C=args.cost, max_iter=300), StratifiedKFold(5, shuffle=True, random_state=0)
    probabilities = cross_val_predict(model, vectors, labels, cv=folds, method="predict_proba", n_jobs=common.CORES)
    qualities = {method: get_label_quality_scores(labels, probabilities, method=method) for method in METHODS}
    print(json.dumps({method: np.argsort(quality).tolist() for method, quality in qualities.items()}))


if __name__ == "__main__":
    main()
