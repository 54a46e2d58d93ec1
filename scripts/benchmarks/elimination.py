"""rfe beside the count scores and scikit-learn's RFE, on the accuracy benchmark's splits and the same terms."""

import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import RFE
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from scripts.benchmarks import corpora
from scripts.benchmarks.accuracy import split_folder
from scripts.benchmarks.matrices import segmented
from scripts.benchmarks.measure import kept, print_table
from textcat_spark.core.arrays import positions
from textcat_spark.core.parts import LocalParts
from textcat_spark.core.svm import fit_svm
from textcat_spark.counts.census import Census
from textcat_spark.selection.elimination import COST, eliminate
from textcat_spark.selection.scores import SCORES
from textcat_spark.settings import ThresholdSettings
from textcat_spark.training.learner import RANKED_TERMS, Labelled, count_for_learning

SIZES = (1000, 300, 100)
FITS_IN_A_STAGE = 5


def scikit_rfe(vectors: sparse.csr_matrix, labels: np.ndarray) -> dict[int, np.ndarray]:
    """Its step is constant, so it goes in stages, with smaller steps as fewer terms are left."""
    left, found = np.arange(vectors.shape[1]), {}
    for size in (size for size in (10_000, *SIZES) if size < vectors.shape[1]):
        step = -(-(len(left) - size) // FITS_IN_A_STAGE)
        selector = RFE(LinearSVC(C=COST, random_state=0), n_features_to_select=size, step=step)
        found[size] = left = left[selector.fit(vectors[:, left], labels).support_]
    return found


def run(folder: Path, ngrams: bool) -> dict:
    tables = (pq.read_table(folder / f"{part}.parquet").to_pydict() for part in ("train", "test"))
    train, test = (segmented(table["label"], table["text"], ngrams=ngrams) for table in tables)
    learner = count_for_learning(Labelled(LocalParts([train]), Census.of(train)), ThresholdSettings(), ExitStack())
    pool = learner.selector.choose("ig", RANKED_TERMS)
    counts, test_counts = (sparse.csr_matrix(block.vectors(pool.terms), dtype=float) for block in (train, test))
    labels, truth = (block.class_numbers(learner.classes.labels) for block in (train, test))

    def accuracy(columns: np.ndarray) -> list[float]:
        weigh = TfidfTransformer(sublinear_tf=True).fit(counts[:, columns]).transform
        fitted, scored = weigh(counts[:, columns]), weigh(test_counts[:, columns])
        svm = fit_svm(sparse.csr_array(fitted), train.members(learner.classes.labels), cost=1)
        answers = (
            MultinomialNB(alpha=0.1).fit(fitted, labels).predict(scored),
            (scored @ svm.weights + svm.intercepts).argmax(axis=1),
        )
        return [100 * np.mean(predicted == truth) for predicted in answers]

    by_score = [accuracy(positions(learner.selector.choose(name, 1000).terms, pool.terms)) for name in SCORES]
    found = {"best score, 1000": np.max(by_score, axis=0).tolist()}  # on the test documents, which favours the scores
    data, vectors = learner.counts(pool), TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    started = time.process_time()
    ours = eliminate(data).terms
    between = time.process_time()
    theirs = scikit_rfe(vectors, labels)
    seconds = {"rfe": between - started, "RFE": time.process_time() - between}
    found["rfe, 500"] = accuracy(ours[:500])
    for size in SIZES:
        found |= {f"rfe, {size}": accuracy(ours[:size]), f"RFE, {size}": accuracy(theirs[size])}
    return {"accuracy": found, "seconds": seconds}


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--ngrams", action="store_true")
    args, results = options.parse_args(), {}
    for name in corpora.NAMES:
        folder = split_folder(name, args.corpora, args.work)
        results[name] = kept(
            folder / f"elimination{'-ngrams' * args.ngrams}.json", partial(run, folder, args.ngrams), args.again
        )
    rows = []
    for terms in results[corpora.NAMES[0]]["accuracy"]:
        figures = {name: result["accuracy"][terms] for name, result in results.items()}
        figures["mean"] = np.mean(list(figures.values()), axis=0)
        rows.append(
            {"naive Bayes / SVM": terms} | {name: "{:.1f} / {:.1f}".format(*pair) for name, pair in figures.items()}
        )
    print_table(rows)
    print_table([{"processor seconds": name} | result["seconds"] for name, result in results.items()])


if __name__ == "__main__":
    main()
