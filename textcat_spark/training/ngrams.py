"""Whether to add n-grams, decided on a sample of the text so that the corpus is segmented once."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.parts import LocalParts, Parts
from textcat_spark.counts.census import Census
from textcat_spark.settings import MAX_CLASSES, TrainSettings
from textcat_spark.text.block import Block, text_hashes
from textcat_spark.text.recipe import Recipe
from textcat_spark.training.splits import held_out, sampling_order
from textcat_spark.training.tuning import SAMPLE_DOCUMENTS, Space, sample_share, tune

_MIN_DOCUMENTS = 500  # fewer could not show a gain
_TERMS_IN_A_SHORT_TEXT = 30  # longer ones have words enough
_BYTES_IN_A_LONG_TEXT = 600  # far more than so few terms take


@dataclass(frozen=True)
class _TextSample:
    """The training documents that come first in an order that only their text decides."""

    rows: pa.Table | None = None  # label, text, order
    read: int = 0
    text_bytes: int = 0

    def __add__(self, other: "_TextSample") -> "_TextSample":
        tables = [rows for rows in (self.rows, other.rows) if rows is not None]
        rows = pa.concat_tables(tables) if tables else None
        if rows is not None and len(rows) > SAMPLE_DOCUMENTS:
            rows = rows.take(
                pc.select_k_unstable(rows, SAMPLE_DOCUMENTS, [("order", "ascending"), ("label", "ascending")])
            )
        return _TextSample(rows, self.read + other.read, self.text_bytes + other.text_bytes)

    @property
    def is_long(self) -> bool:
        return self.text_bytes > _BYTES_IN_A_LONG_TEXT * self.read


def ngrams_help(
    records: Parts[pa.RecordBatch], recipe: Recipe, settings: TrainSettings, hold_out: float
) -> bool | None:
    """None where they are not tried. They make every later step slower, so they must gain half a standard error."""

    def draw(batches: Iterator[pa.RecordBatch]) -> Iterator[_TextSample]:
        sample = _TextSample()
        for batch in batches:
            sample += _sample_of(batch, hold_out, settings.seed)
            if sample.is_long:  # so a corpus of long documents is hardly read
                sample = replace(sample, rows=None)
                break
        yield sample

    sample = records.map_partitions(draw).reduce(operator.add) if records.partitions else _TextSample()
    if sample.is_long or sample.rows is None or len(sample.rows) < _MIN_DOCUMENTS:
        return None
    texts, labels = sample.rows["text"].combine_chunks(), sample.rows.select(["label"])
    words = Block.from_texts(texts, labels, recipe)
    if len(words.rows) > _TERMS_IN_A_SHORT_TEXT * len(words):
        return None
    blocks = [Block.from_texts(texts, labels, replace(recipe, ngrams=True)), words]
    sizes = [Census.of(block) for block in blocks]
    if not 2 <= len(sizes[0].class_sizes) <= min(MAX_CLASSES, len(words) // 2):  # labels that will be refused
        return None
    space, share = Space(settings, len(sizes[0].class_sizes)), sample_share(sizes[0])  # the same documents for both
    more, fewer = (
        tune(LocalParts([block]), size, space, share, brief=True) for block, size in zip(blocks, sizes, strict=True)
    )
    return more.quality > fewer.quality + math.sqrt(fewer.quality * (1 - fewer.quality) / max(fewer.validated, 1)) / 2


def _sample_of(batch: pa.RecordBatch, hold_out: float, seed: int) -> _TextSample:
    hashes = text_hashes(batch["text"])
    wanted = np.asarray(batch["reason"].is_null()) & ~held_out(hashes, hold_out, seed)
    rows = pa.table({"label": batch["label"], "text": batch["text"], "order": sampling_order(hashes, seed)})
    return _TextSample(rows.filter(wanted), len(batch), batch["text"].nbytes)
