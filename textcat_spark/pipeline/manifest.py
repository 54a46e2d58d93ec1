"""manifest.json, made from what a command's stages returned."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from textcat_spark import __version__
from textcat_spark.core.work import Work
from textcat_spark.counts.census import FILES_NAMED_PER_ENCODING, RecordCounts
from textcat_spark.counts.terms import Classes
from textcat_spark.model.findings import Evaluation, Findings
from textcat_spark.pipeline.dataset import Dataset
from textcat_spark.pipeline.recipes import TextChoice
from textcat_spark.pipeline.sources import Sources
from textcat_spark.runs.model_files import Trained
from textcat_spark.runs.run import FORMAT, FORMAT_VERSION
from textcat_spark.settings import FitSettings, Settings
from textcat_spark.training.fit import Choice, Selection

TOP_TERMS_PER_CLASS = 12
Manifest = dict[str, Any]


@dataclass(frozen=True)
class Results:
    """Each command gives those that it has."""

    sources: Sources
    records: RecordCounts
    dataset: Dataset | None = None
    text: TextChoice | None = None
    classes: Classes | None = None
    selection: Selection | None = None
    choice: Choice | None = None
    trained: Trained | None = None  # the stored model that was used
    predicted: dict[str, Any] | None = None
    evaluation: Evaluation | None = None
    is_refit: bool = False
    term_figures: list[pa.Table] = field(default_factory=list)  # the vocabulary's main scores, for the report
    compared: dict[str, FitSettings] = field(default_factory=dict)


def make_manifest(command: str, run_id: str, settings: Settings, work: Work, results: Results) -> Manifest:
    failure = results.evaluation and results.evaluation.failed_gate
    resolved = settings.model_dump() | _resolved_settings(results.text, results.selection, results.choice)
    manifest: Manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "release": __version__}
    manifest |= {"command": command, "run_id": run_id, "passed": not failure, "settings": resolved}
    manifest |= {"notes": work.notes, "stages": work.seconds} | _reading(results.sources, results.records)
    if failure:
        manifest["failed_gate"] = failure
    if dataset := results.dataset:
        training, testing = dataset.training.census, dataset.testing.census
        manifest["documents"] |= dataset.copies.result() if dataset.copies else {}
        if command in ("train", "compare"):
            manifest["documents"] |= {"training": training.documents, "test": testing.documents}
            manifest["test_inputs"] = results.sources.test.inputs if results.sources.test else []
        if command == "count":
            manifest["fingerprint"] = f"{training.documents}-{training.fingerprint:016x}"
        if command in ("count", "train"):
            manifest["hash_table"] = "hashes"
        if results.is_refit:
            manifest["refit"] = {"documents": dataset.census.documents}
    if results.classes is not None:
        manifest["classes"] = results.classes.as_dict()
    if results.selection:
        manifest |= _terms(results.selection)
    if results.choice and results.text:
        tuning, manifest["chosen"] = results.choice.tuning, chosen_settings(results.choice, results.text)
        manifest["validation"] = {"documents": tuning.validated, "curves": tuning.curves if tuning.chosen else []}
    if trained := results.trained:
        earlier = trained.run.manifest if trained.run else {"predicted": Findings().shares(trained.model.classes)}
        manifest["model"] = {"path": trained.path, "run_id": trained.run_id, "predicted": earlier["predicted"]}
        manifest |= {key: earlier[key] for key in ("terms", "top_terms") if results.evaluation}
    if results.predicted:
        manifest["predicted"] = results.predicted
    if results.compared:
        manifest["classifiers"] = {name: fit.model_dump(exclude_none=True) for name, fit in results.compared.items()}
    return manifest


def chosen_settings(choice: Choice, text: TextChoice) -> Manifest:
    resolved = _resolved_settings(text, choice.selection, choice)
    return {name: resolved[name] for name in choice.tuning.chosen + ["ngrams"] * text.tried_ngrams}


def _resolved_settings(text: TextChoice | None, selection: Selection | None, choice: Choice | None) -> Manifest:
    resolved = choice.tuning.trial.settings.model_dump() if choice else {}
    if selection:
        resolved |= selection.settings
    return resolved | (text.settings if text else {})


def _reading(sources: Sources, records: RecordCounts) -> Manifest:
    encodings, files = records.encodings.copy(), dict(records.example_files)
    skipped, skipped_examples = Counter[str](), dict[str, list[str]]()
    for corpus in (each.corpus for each in sources.sides if each.corpus):
        skipped.update(corpus.skipped)
        skipped_examples |= corpus.skipped_examples
        for file, name in corpus.encodings.items():
            encodings[name] += 1
            files[name] = [*files.get(name, []), file][:FILES_NAMED_PER_ENCODING]
    return {
        "inputs": sources.inputs,
        "documents": {"read": records.read, "used": records.used, "rejected": records.rejected.total()},
        "rejected": dict(records.rejected.most_common()),
        "skipped_files": dict(skipped),
        "skipped_examples": skipped_examples,
        "encodings": dict(encodings.most_common()),
        "odd_encodings": {name: files[name] for name, _ in encodings.most_common()[1:]},
    }


def _terms(selection: Selection) -> Manifest:
    vocabulary, totals = selection.vocabulary, selection.selector.totals
    top_terms: dict[str, list[str]] = {label: [] for label in totals.classes.as_dict()}
    for row in vocabulary.keywords(TOP_TERMS_PER_CLASS).rows(totals.classes).to_pylist():
        top_terms[row["label"]].append(row["term"])
    terms = {"counted": totals.n_terms, "selected": len(vocabulary), "reduction_rate": selection.reduction_rate}
    described = {"terms": terms, "top_terms": top_terms}
    if (reduct := selection.reduct) and (before := selection.before_reduction):
        described["reduction"] = {
            "before": len(before),
            "after": len(vocabulary),
            "rate": 1 - len(vocabulary) / len(before),
            "discernible_pairs": int(reduct.discernible),
            "core": before.terms.take(pa.array(reduct.core, pa.int64())).to_pylist(),
        }
    return described
