"""train: count, score, select, fit, and evaluate on documents that played no part in any of it."""

from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from textcat_spark.classifiers import find_classifier
from textcat_spark.config import Config
from textcat_spark.engine.mllib import warming_up
from textcat_spark.engine.rdd import beside
from textcat_spark.errors import UserError
from textcat_spark.model.findings import failed_gate
from textcat_spark.model.model import Model
from textcat_spark.pipeline.baseline import against_baseline, check_readable, open_baseline
from textcat_spark.pipeline.dataset import Dataset, Documents, read_dataset
from textcat_spark.pipeline.job import Job, Path
from textcat_spark.pipeline.labelling import measure
from textcat_spark.pipeline.leaks import note_vocabulary_leaks
from textcat_spark.pipeline.manifest import Results
from textcat_spark.pipeline.outputs import write_counts, write_rejected, write_selection
from textcat_spark.pipeline.recipes import given_text, inherit_text, try_ngrams
from textcat_spark.pipeline.sources import Inputs, listed, open_sources, with_test
from textcat_spark.runs.blocks import write_hashes
from textcat_spark.runs.files import Writer
from textcat_spark.runs.history import open_run
from textcat_spark.runs.model_files import Trained, write_model
from textcat_spark.runs.run import Run
from textcat_spark.selection.methods import check_method
from textcat_spark.settings import TrainSettings
from textcat_spark.storage.decoding import read_text
from textcat_spark.storage.locations import locate
from textcat_spark.text.analyzer import stem
from textcat_spark.text.recipe import Recipe
from textcat_spark.text.word_lists import word_list
from textcat_spark.training.fit import Choice, GivenTerms, choose_again, choose_model, fit_model


def train(data: Inputs, output: Path, *, test: Inputs | None = None, config: Config = None, **options: Any) -> Run:
    """Train a classifier. Raises `GateError` if it falls below a gate; the run is kept all the same."""
    inputs = listed(data)
    settings, tests = with_test(TrainSettings, test, config, options)
    find_classifier(settings.classifier, settings.multi_label)
    check_method(settings.method)
    if settings.gated and not (tests or settings.test_fraction):
        raise UserError("A gate needs test documents. Pass --test, or a --test-fraction above 0.")
    with Job("train", output, settings, [*inputs, *tests, settings.vocabulary, settings.user_dict]) as job:
        baseline = open_baseline(job, settings.baseline)
        with job.stage("read and segment"):
            terms_path, text = settings.vocabulary, given_text(settings)
            terms_run = open_run(terms_path) if terms_path and locate(terms_path).is_folder() else None
            sources = open_sources(job, inputs, settings, tests)
            settings = job.adopt(settings, sources.multi_label)
            find_classifier(settings.classifier, settings.multi_label)
            text = inherit_text(text, settings, sources.all_runs + ([terms_run] if terms_run else []))
            given = _given_terms(terms_path, terms_run, text.recipe) if terms_path else None
            if settings.classifier == "nb" and not settings.multi_label:
                job.enter_context(warming_up())
            text = try_ngrams(text, sources, settings)
            check_readable(baseline, sources, text.recipe)
            dataset = read_dataset(job, sources, text.recipe, settings, settings.test_fraction)
        choice, fitted_on = choose_model(job, dataset.training, settings, given), dataset.training
        is_provisional = settings.refit and dataset.testing.census.documents > 0
        model, tables = _fit(job, choice, dataset, None if is_provisional else fitted_on)
        with job.stage("evaluate"):
            trained = Trained(model, text.recipe, job.run_id, sources.inputs)
            seen = dataset.training.texts if tests else None  # a hold-out shares no text with the rest
            findings, figures = measure(job, trained, dataset.testing, settings, seen)
            figures["reduction_rate"] = choice.selection.reduction_rate
            if baseline:
                figures["baseline"] = against_baseline(job, trained, seen, baseline, sources, dataset)
            if terms_run and dataset.testing.census.documents:
                note_vocabulary_leaks(job, dataset.testing.texts, terms_run)
            if settings.test_fraction and not dataset.testing.census.documents:
                job.note("No document fell into the hold-out, so nothing was measured. Add documents, or pass --test.")
        if is_refit := is_provisional and not failed_gate(figures, settings):  # a failed model stays as it was measured
            choice, fitted_on = choose_again(job, choice, dataset.whole, settings, given), dataset.whole
        if tables is None:
            model, tables = _fit(job, choice, dataset, fitted_on)
        with job.stage("write"):
            write_model(job.writer, "model", replace(trained, model=model))
            assert tables
            term_figures = tables.result()
        results = Results(
            sources,
            dataset.records,
            dataset,
            text,
            model.classes,
            choice.selection,
            choice,
            predicted=findings.shares(model.classes),
            evaluation=findings.evaluation(figures, settings, choice.selection.rows),
            is_refit=is_refit,
            term_figures=term_figures,
        )
        return job.publish(results)


def _fit(job: Job, choice: Choice, dataset: Dataset, kept: Documents | None) -> tuple[Model, Future | None]:
    """With `kept`, this is the run's own model, and the tables of those documents are written beside the fit."""
    writer = job.writer
    tables = job.enter_context(beside(lambda _: _write_tables(writer, dataset, kept, choice))) if kept else None
    with job.stage("fit"):
        return fit_model(choice, (writer.folder / "model" / "mllib").uri if kept else None), tables


def _write_tables(writer: Writer, dataset: Dataset, fitted_on: Documents, choice: Choice) -> list[pa.Table]:
    selector = choice.selection.selector
    write_counts(writer, selector.table, selector.totals.classes)
    write_hashes(writer, fitted_on.outlines)
    write_rejected(writer, dataset.documents, dataset.records)
    return write_selection(writer, choice.selection)


def _given_terms(path: str, run: Run | None, recipe: Recipe) -> GivenTerms:
    """The terms of an earlier run, or of a word list."""
    if run:
        table = run.reader.small_table("vocabulary")
        return GivenTerms(path, table["term"].combine_chunks(), table["score"].to_numpy())
    words = pa.array(word_list(read_text(path), recipe.rules), pa.string())
    words = stem(words).unique() if recipe.stem else words
    return GivenTerms(path, words, np.full(len(words), np.nan))
