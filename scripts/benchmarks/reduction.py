"""Check that rough-set reduction takes time linear in the documents. It runs on one core, without Spark."""

import time

import numpy as np

from scripts.benchmarks import corpora, inputs
from scripts.benchmarks.matrices import top_term_counts, training_set
from scripts.benchmarks.measure import print_table
from textcat_spark.selection.roughset import reduce_terms
from textcat_spark.settings import ReductionSettings

# Each pass is linear, but telling more documents apart takes a few more terms, and so a few more passes.
MAX_EXPONENT = 1.15


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--documents", type=int, nargs="+", default=[20_000, 50_000, 100_000, 200_000])
    options.add_argument("--terms", type=int, default=1000)
    options.add_argument("--kind", choices=["chinese", "titles"], default="chinese")
    args = options.parse_args()
    names, texts = inputs.documents(args.kind, args.corpora, max(args.documents))
    labels = np.unique(names, return_inverse=True)[1]
    counts = top_term_counts(texts, labels, min(args.documents), args.terms)

    rows, times = [], []
    for size in args.documents:
        data = training_set(counts[:size], labels[:size])
        start = time.perf_counter()
        reduct = reduce_terms(data, ReductionSettings())
        times.append(time.perf_counter() - start)
        sizes = {"documents": size, "reduct": len(reduct.terms), "core": len(reduct.core)}
        rows.append(sizes | {"seconds": times[-1], "µs a document": 1e6 * times[-1] / size})
    print_table(rows)
    exponent = np.polyfit(np.log(args.documents), np.log(times), 1)[0]
    print(f"Time grows as documents^{exponent:.2f}.")
    if exponent > MAX_EXPONENT:
        raise SystemExit(f"Missed: the exponent is above {MAX_EXPONENT}.")


if __name__ == "__main__":
    main()
