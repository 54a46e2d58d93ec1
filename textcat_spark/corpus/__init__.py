"""All reading of input: whatever the user has becomes batches of documents, one for each record."""

from textcat_spark.corpus.checks import EMPTY_TEXT, check_labels, check_rejects
from textcat_spark.corpus.decoding import read_text
from textcat_spark.corpus.opening import Corpus, open_corpus

__all__ = ["EMPTY_TEXT", "Corpus", "check_labels", "check_rejects", "open_corpus", "read_text"]
