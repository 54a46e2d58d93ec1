from samples import blocks, corpus

from textcat_spark.classifiers.naive_bayes import NaiveBayes
from textcat_spark.core.work import Work
from textcat_spark.counts.census import Census
from textcat_spark.settings import TrainSettings
from textcat_spark.training.fit import choose_again, choose_model
from textcat_spark.training.learner import Labelled


def labelled(rows, pieces=2):
    parts = blocks(rows, pieces)
    return Labelled(parts, parts.map(Census.of).reduce(Census.__add__))


def test_choosing_again_keeps_the_settings_and_selects_from_the_new_documents(spark):
    settings = TrainSettings(method="ig", top_k=40)
    more = corpus() + corpus(200, seed=1, labels=("newt",))
    with Work() as work:
        first = choose_model(work, labelled(corpus()), settings)
        again, direct = (
            choose_again(work, first, labelled(more), settings),
            choose_model(work, labelled(more), settings),
        )
    assert again.tuning is first.tuning
    assert again.learner.classes.as_dict()["newt"] == 200
    assert again.selection.rows == direct.selection.rows != first.selection.rows


def test_a_size_that_held_all_the_folds_candidates_holds_all_of_the_corpus(spark, monkeypatch):
    rows = [("", label, f"{label}{number // 2} w{number % 7} x{number}") for label in "ab" for number in range(200)]
    monkeypatch.setattr(NaiveBayes, "sizes", (300, 290))  # a fold has about 265 candidates
    with Work() as work:
        choice = choose_model(work, labelled(rows), TrainSettings(min_df=2))
    assert len(choice.selection.vocabulary) == choice.selection.top_k == 407
