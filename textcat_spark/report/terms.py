"""The searchable table of terms, and what the search needs to say why a word is not in it."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.report.rows import Row
from textcat_spark.text.recipe import Recipe

MAX_TERMS = 2000  # from the top of the vocabulary; those named elsewhere on the page come on top
MAX_CORE = 40
MAX_NAMED = 30_000  # in each list of bare names
MAIN_SCORES = ("chi", "ig", "mi", "ece", "cdw")
FIGURES = ["term", "df", *MAIN_SCORES]  # columns of `scores/`


@dataclass(frozen=True)
class TermTable:
    rows: list[Row]  # rank, term, label, score, df and the main scores, where they are known
    selected: int
    scores: list[str]
    lists: dict[str, object]  # for the script

    @property
    def has_own_score(self) -> bool:
        """Whether the terms were ranked by a score that is none of the main ones."""
        ranked = [row for row in self.rows if row.get("score") is not None]
        return bool(ranked) and not any(all(row.get(name) == row["score"] for row in ranked) for name in self.scores)


def figures_of(scores: pa.Table, terms: pa.StringArray) -> pa.Table:
    return scores.select(FIGURES).filter(pc.is_in(scores["term"], terms))


def term_table(
    vocabulary: pa.Table, shown: dict[str, str | None], figures: dict[str, Row], recipe: Recipe | None
) -> TermTable:
    wanted = pc.is_in(vocabulary["term"].cast(pa.string()), pa.array(shown, pa.string()))
    selected = {row["term"]: row for row in vocabulary.filter(wanted).to_pylist()}
    others = {term: {"term": term, "label": label} for term, label in shown.items() if term not in selected}
    rows = [figures.get(term, {}) | row for term, row in (selected | others).items()]
    lists = {
        "ranked": vocabulary["term"][:MAX_NAMED].to_pylist(),
        "selected": len(vocabulary),
        "stopwords": recipe.stopwords[:MAX_NAMED] if recipe else [],
        "banned": recipe.banned[:MAX_NAMED] if recipe else [],
        "stem": bool(recipe and recipe.stem),
    }
    return TermTable(rows, len(vocabulary), [name for name in MAIN_SCORES if any(name in row for row in rows)], lists)
