"""`train --vocabulary`: the terms of an earlier run, or of a word list."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from textcat_spark.corpus import read_text
from textcat_spark.counts.copies import count_shared
from textcat_spark.errors import UserError
from textcat_spark.runs.blocks import read_hashes
from textcat_spark.runs.history import open_run
from textcat_spark.runs.run import Run, run_at
from textcat_spark.selection.vocabulary import Selector, Vocabulary
from textcat_spark.steps.accounting import Side
from textcat_spark.steps.job import Work
from textcat_spark.storage.locations import locate
from textcat_spark.text.analyzer import stem
from textcat_spark.text.recipe import Recipe, word_list


@dataclass(frozen=True)
class GivenTerms:
    path: str
    run: Run | None
    terms: pa.StringArray
    scores: np.ndarray

    @staticmethod
    def open(path: str) -> "GivenTerms":
        if locate(path).is_folder():
            run = open_run(path)
            table = run.reader.small_table("vocabulary")
            return GivenTerms(path, run, table["term"].combine_chunks(), table["score"].to_numpy())
        words = word_list(read_text(path))
        return GivenTerms(path, None, pa.array(words, pa.string()), np.full(len(words), np.nan))

    def spelt_for(self, recipe: Recipe) -> "GivenTerms":
        if self.run or not recipe.stem:
            return self
        stems = stem(self.terms).unique()
        return GivenTerms(self.path, None, stems, self.scores[: len(stems)])

    def vocabulary(self, job: Work, selector: Selector) -> Vocabulary:
        vocabulary = selector.look_up(self.terms, self.scores)
        absent = vocabulary.terms.filter(vocabulary.frequencies == 0)
        if len(absent) == len(vocabulary):
            raise UserError(f"No term of {self.path} is in a training document. It should have one word on each line.")
        if len(absent):
            job.note(f"{len(absent):,} terms of --vocabulary are in no training document, such as {absent[0]}.")
        return vocabulary

    def note_leak(self, job: Work, testing: Side) -> None:
        if self.run is None or not testing.census.documents:
            return
        origins = [
            (run_at(locate(item["path"])), item["run_id"]) for item in self.run.manifest["inputs"] if "run_id" in item
        ]
        counted = [run for run, run_id in origins if run and run.run_id == run_id]
        advice = "Measure on other documents with --test."
        if len(counted) < len(self.run.manifest["inputs"]):
            job.note(
                f"Any test documents that helped to choose --vocabulary are a leak, and flatter the scores. {advice}"
            )
            return
        hashes = testing.blocks.map(lambda block: block.chosen_hashes)
        if shared := count_shared(
            hashes, read_hashes(counted).map(lambda lot: lot[1]), self.run.manifest["documents"]["used"]
        ):
            job.note(
                f"{shared:,} test documents helped to choose --vocabulary: this leak flatters the scores. {advice}"
            )
