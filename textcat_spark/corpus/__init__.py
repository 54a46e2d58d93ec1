"""All reading of input: whatever the user has becomes batches of documents, one for each record."""

from textcat_spark.corpus.labels import Spellings, check_labels, resolve_labels, respelled
from textcat_spark.corpus.opening import Corpus, open_corpus
from textcat_spark.corpus.records import EMPTY_TEXT, check_rejects, count_blanks
from textcat_spark.corpus.request import TrainedOn

__all__ = [
    "EMPTY_TEXT",
    "Corpus",
    "Spellings",
    "TrainedOn",
    "check_labels",
    "check_rejects",
    "count_blanks",
    "open_corpus",
    "resolve_labels",
    "respelled",
]
