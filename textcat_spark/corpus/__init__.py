"""All reading of input: whatever the user has becomes batches of documents, one for each record."""

from textcat_spark.corpus.checks import EMPTY_TEXT, check_labels, check_rejects
from textcat_spark.corpus.opening import Corpus, open_corpus
from textcat_spark.corpus.storage.decoding import read_text

__all__ = ["EMPTY_TEXT", "Corpus", "check_labels", "check_rejects", "open_corpus", "read_text"]
