"""Terms that mark a class suspiciously well, such as bylines, mail headers and catalogue codes."""

import numpy as np
import pyarrow as pa

from textcat_spark.auditing.near_copies import are_words
from textcat_spark.core.arrays import places_in_group
from textcat_spark.core.parts import Parts
from textcat_spark.counts.terms import Classes, TermCounts

MIN_DOCUMENTS, MIN_COVERAGE = 10, 0.05  # of the class
MIN_GAIN = 0.9  # the share of the way from the class's prior to certainty; short of 1, as some labels are wrong
PER_CLASS = 20
MARKERS = pa.schema(
    dict.fromkeys(["term", "label"], pa.string())
    | dict.fromkeys(["score", "coverage", "precision", "repeats"], pa.float64())
)


def find_markers(table: Parts[TermCounts], classes: Classes, ngrams: bool) -> pa.Table:
    """Most suspect first. A document about hockey repeats the word, but it has its byline once."""
    priors = classes.sizes / classes.sizes.sum()

    def candidates(shard: TermCounts) -> pa.Table:
        shard = shard.take(np.flatnonzero((shard.document_frequency >= MIN_DOCUMENTS) & are_words(shard.terms, ngrams)))
        cells, frequencies = shard.statistic("df").tocoo(), shard.document_frequency
        coverage, precision = cells.data / classes.sizes[cells.col], cells.data / frequencies[cells.row]
        repeats = (shard.statistic("tf").sum(axis=1) / frequencies)[cells.row]
        gains = (precision - priors[cells.col]) / (1 - priors[cells.col])
        names = [shard.terms.take(cells.row), classes.labels.take(cells.col)]
        found = pa.table([*names, coverage * gains / repeats**2, coverage, precision, repeats], schema=MARKERS)
        return found.filter((cells.data >= MIN_DOCUMENTS) & (coverage >= MIN_COVERAGE) & (gains >= MIN_GAIN))

    found = pa.concat_tables([MARKERS.empty_table(), *table.map(candidates).collect()])
    found = found.sort_by([("score", "descending"), ("term", "ascending")])
    return found.filter(places_in_group(found["label"].to_numpy()) < PER_CLASS)
