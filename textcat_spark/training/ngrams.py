"""Whether to add n-grams, decided on a sample of the text so that the corpus is segmented once."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.parts import Parts
from textcat_spark.counts.census import Census, label_sizes
from textcat_spark.settings import MAX_CLASSES, TrainSettings
from textcat_spark.text.block import Block, text_hashes
from textcat_spark.text.recipe import Recipe
from textcat_spark.training.space import Space
from textcat_spark.training.splits import held_out, sampling_order
from textcat_spark.training.tuning import MANY_CLASSES, SAMPLE_DOCUMENTS, best_in_brief, sample_share

_MIN_DOCUMENTS = 500  # fewer could not show a gain
SAMPLE_BYTES = 24 << 20
# N-grams make the whole job three to four times as slow, which matters on a large corpus.
LARGE_BYTES = 100 << 20
_GAIN_WHERE_LARGE, _LEAST_GAIN = 0.01, 0.001
_BYTES_IN_A_LONG_TEXT = 600


@dataclass(frozen=True)
class _TextSample:
    """The training documents that come first in an order that only their text decides."""

    rows: pa.Table | None = None  # label, text, order
    excess: int = 0  # bytes beyond a long text's, summed over each batch's distinct texts
    text_bytes: int = 0
    is_whole: bool = True
    limit: float = 1.0  # of the order: the documents from here on were left out
    has_many_classes: bool = False  # in some batch

    def __add__(self, other: "_TextSample") -> "_TextSample":
        tables, limit = [rows for rows in (self.rows, other.rows) if rows is not None], min(self.limit, other.limit)
        rows = pa.concat_tables(tables) if tables else None
        if rows is not None:
            order, lengths = rows["order"].to_numpy(), pc.binary_length(rows["text"]).to_numpy()
            places = np.argsort(order)
            room = min(SAMPLE_DOCUMENTS, int(np.searchsorted(lengths[places].cumsum(), SAMPLE_BYTES)))
            limit = min(limit, order[places[room]]) if room < len(rows) else limit
            rows = rows.filter(order < limit)
        excess, text_bytes = self.excess + other.excess, self.text_bytes + other.text_bytes
        has_many_classes = self.has_many_classes or other.has_many_classes
        return _TextSample(rows, excess, text_bytes, self.is_whole and other.is_whole, limit, has_many_classes)

    def is_costly_and_over(self, text_bytes: float) -> bool:
        return self.text_bytes > text_bytes and (self.excess > 0 or self.has_many_classes)


def ngrams_help(
    records: Parts[pa.RecordBatch], recipe: Recipe, settings: TrainSettings, hold_out: float, long_bytes: float
) -> bool | None:
    """None where they are not tried, as on over `long_bytes` of long documents or of many classes.

    There they cost most, and gain least: many classes leave a model no room for more terms.
    """
    sample = _draw(records, hold_out, settings.seed, 1.2 * long_bytes / max(records.partitions, 1))
    if not sample.is_whole and not sample.is_costly_and_over(long_bytes):  # the partitions were uneven
        sample = _draw(records, hold_out, settings.seed, math.inf)
    if sample.is_costly_and_over(long_bytes) or sample.rows is None or len(sample.rows) < _MIN_DOCUMENTS:
        return None
    texts, labels = sample.rows["text"].combine_chunks(), sample.rows.select(["label"])
    n_classes = len(label_sizes(labels["label"]))
    if not 2 <= n_classes <= min(MAX_CLASSES, len(texts) // 2):  # labels that will be refused
        return None
    words, ngrams = (Block.from_texts(texts, labels, replace(recipe, ngrams=each)) for each in (False, True))
    space, share = Space(settings, n_classes), sample_share(Census.of(ngrams))  # the same documents for both
    if not (fewer := best_in_brief(words, space, share)):
        return None
    error = math.sqrt(fewer.quality * (1 - fewer.quality) / fewer.documents)
    needed = fewer.quality + max(error / 2, _GAIN_WHERE_LARGE if sample.text_bytes > LARGE_BYTES else _LEAST_GAIN)
    more = best_in_brief(ngrams, space, share) if needed < 1 else None
    return more is not None and more.quality > needed


def _draw(records: Parts[pa.RecordBatch], hold_out: float, seed: int, task_bytes: float) -> _TextSample:
    """A task gives up after `task_bytes` of costly documents, so a large corpus of them is hardly read."""

    def draw(batches: Iterator[pa.RecordBatch]) -> Iterator[_TextSample]:
        sample = _TextSample()
        for batch in batches:
            sample += _sample_of(batch, hold_out, seed)
            if sample.is_costly_and_over(task_bytes):
                sample = replace(sample, rows=None, is_whole=False)
                break
        yield sample

    return records.map_partitions(draw).reduce(operator.add) if records.partitions else _TextSample()


def _sample_of(batch: pa.RecordBatch, hold_out: float, seed: int) -> _TextSample:
    hashes = text_hashes(batch["text"])
    wanted = np.asarray(batch["reason"].is_null()) & ~held_out(hashes, hold_out, seed)
    rows = pa.table({"label": batch["label"], "text": batch["text"], "order": sampling_order(hashes, seed)})
    # Many copies of a short notice must not make a corpus of long texts pass for short.
    lengths = pc.binary_length(batch["text"]).fill_null(0).to_numpy()[np.unique(hashes, return_index=True)[1]]
    excess, has_many = int((lengths - _BYTES_IN_A_LONG_TEXT).sum()), len(label_sizes(batch["label"])) > MANY_CLASSES
    return _TextSample(rows.filter(wanted), excess, batch["text"].nbytes, has_many_classes=has_many)
