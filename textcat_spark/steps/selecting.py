"""Choose the vocabulary, and write it with every term's scores."""

import numpy as np

from textcat_spark.core.arrays import places_in_group
from textcat_spark.errors import UserError
from textcat_spark.runs.schemas import VOCABULARY, scores_schema
from textcat_spark.selection.scores import SCORES
from textcat_spark.selection.vocabulary import Selector, Vocabulary
from textcat_spark.settings import SelectionSettings
from textcat_spark.steps.job import Job

TOP_TERMS_PER_CLASS = 12


def selection_defaults(settings: SelectionSettings) -> tuple[str, int | None]:
    """The method and the size, where there is no classifier to choose them for."""
    return settings.method or "chi", settings.top_k or (5000 if settings.min_score is None else None)


def choose(selector: Selector, method: str, top_k: int | None, settings: SelectionSettings) -> Vocabulary:
    vocabulary = selector.choose(method, top_k, settings.min_score)
    if not len(vocabulary):
        limits = f"--min-df {settings.min_df}, --max-df {settings.max_df:g}"
        limits += "" if settings.min_score is None else f", --min-score {settings.min_score:g}"
        raise UserError(
            f"None of the corpus's {selector.totals.n_terms:,} terms passes {limits}. Loosen these, or check the text."
        )
    return vocabulary


def write_selection(job: Job, selector: Selector, vocabulary: Vocabulary) -> None:
    classes = selector.totals.classes
    job.writer.large_table("scores", selector.all_scores(), scores_schema(list(SCORES)))
    job.writer.small_table("vocabulary", vocabulary.rows(classes).cast(VOCABULARY))
    leading = np.flatnonzero((places_in_group(vocabulary.classes) < TOP_TERMS_PER_CLASS) & (vocabulary.classes >= 0))
    top_terms: dict[str, list[str]] = {label: [] for label in classes.as_dict()}
    for row in vocabulary.take(leading).rows(classes).to_pylist():
        top_terms[row["label"]].append(row["term"])
    before = selector.totals.n_terms
    rate = 1 - int(np.count_nonzero(vocabulary.frequencies)) / before
    job.manifest |= {
        "terms": {"counted": before, "selected": len(vocabulary), "reduction_rate": rate},
        "top_terms": top_terms,
    }
