"""train: count, score, select, fit, and evaluate on documents that played no part in any of it."""

from typing import Any

import numpy as np
import pyarrow as pa

from textcat_spark.classifiers import find_classifier
from textcat_spark.config import Config
from textcat_spark.engine.mllib import warming_up
from textcat_spark.engine.rdd import beside
from textcat_spark.errors import UserError
from textcat_spark.pipeline.dataset import Dataset, read_dataset
from textcat_spark.pipeline.job import Job, Path
from textcat_spark.pipeline.labelling import measure
from textcat_spark.pipeline.leaks import note_leaks
from textcat_spark.pipeline.manifest import Results
from textcat_spark.pipeline.outputs import write_counts, write_rejected, write_selection
from textcat_spark.pipeline.recipes import given_text, inherit_text, try_ngrams
from textcat_spark.pipeline.sources import Inputs, listed, open_sources, with_test
from textcat_spark.runs.files import Writer
from textcat_spark.runs.history import open_run
from textcat_spark.runs.model_files import write_model
from textcat_spark.runs.run import Run
from textcat_spark.selection.scores import find_score
from textcat_spark.settings import TrainSettings
from textcat_spark.storage.decoding import read_text
from textcat_spark.storage.locations import locate
from textcat_spark.text.analyzer import stem
from textcat_spark.text.recipe import Recipe
from textcat_spark.text.word_lists import word_list
from textcat_spark.training.fit import GivenTerms, Selection, choose_model, fit_model


def train(data: Inputs, output: Path, *, test: Inputs | None = None, config: Config = None, **options: Any) -> Run:
    """Train a classifier. Raises `GateError` if it falls below a gate; the run is kept all the same."""
    inputs = listed(data)
    settings, tests = with_test(TrainSettings, test, config, options)
    find_classifier(settings.classifier)
    find_score(settings.method or "chi")
    if settings.gated and not (tests or settings.test_fraction):
        raise UserError("A gate needs test documents. Pass --test, or a --test-fraction above 0.")
    with Job("train", output, settings, [*inputs, *tests, settings.vocabulary, settings.user_dict]) as job:
        with job.stage("read and segment"):
            terms_path, text = settings.vocabulary, given_text(settings)
            terms_run = open_run(terms_path) if terms_path and locate(terms_path).is_folder() else None
            sources = open_sources(job, inputs, settings, tests)
            text = inherit_text(text, settings, sources.all_runs + ([terms_run] if terms_run else []))
            given = _given_terms(terms_path, terms_run, text.recipe) if terms_path else None
            if settings.classifier == "nb":
                job.enter_context(warming_up())
            text = try_ngrams(text, sources, settings)
            dataset = read_dataset(job, sources, text.recipe, settings, settings.test_fraction)
        choice, writer = choose_model(job, dataset.training, settings, given), job.writer
        selection = choice.selection
        tables = job.enter_context(beside(lambda _: _write_tables(writer, dataset, selection)))
        with job.stage("fit"):
            model = fit_model(choice, (writer.folder / "model" / "mllib").uri)
        with job.stage("evaluate"):
            findings = measure(job, model, job.run_id, dataset.testing, settings.explain)
            note_leaks(job, sources, dataset, terms_run)
            if settings.test_fraction and not dataset.testing.census.documents:
                job.note("No document fell into the hold-out, so nothing was measured. Add documents, or pass --test.")
        with job.stage("write"):
            write_model(writer, "model", model, text.recipe)
            tables.result()
        evaluation = findings.evaluation(settings, selection.rows, selection.reduction_rate)
        results = Results(
            sources,
            dataset.records,
            dataset,
            text,
            model.classes,
            selection,
            choice,
            predicted=findings.shares(model.classes),
            evaluation=evaluation,
        )
        return job.publish(results)


def _write_tables(writer: Writer, dataset: Dataset, selection: Selection) -> None:
    write_counts(writer, selection.selector.table, selection.selector.totals.classes)
    write_selection(writer, selection)
    write_rejected(writer, dataset.documents, dataset.records)


def _given_terms(path: str, run: Run | None, recipe: Recipe) -> GivenTerms:
    """The terms of an earlier run, or of a word list."""
    if run:
        table = run.reader.small_table("vocabulary")
        return GivenTerms(path, table["term"].combine_chunks(), table["score"].to_numpy())
    words = pa.array(word_list(read_text(path), recipe.rules), pa.string())
    words = stem(words).unique() if recipe.stem else words
    return GivenTerms(path, words, np.full(len(words), np.nan))
