"""Reports from made-up figures."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
from samples import PLAIN

from textcat_spark.model.metrics import Outcomes, confusion_matrix, metrics
from textcat_spark.report import Report
from textcat_spark.training.comparison import FIGURES, summarise

LABELS = ["体育", "财经", "科技"]


def outcomes(confusion):
    return Outcomes(confusion, confusion.total(), sum(size for (one, other), size in confusion.items() if one == other))


def measured(confusion):
    return metrics(outcomes(confusion)) | ({"confusion": confusion_matrix(outcomes(confusion))} if confusion else {})


def trained(labels: list[str] = LABELS, terms: list[str] | None = None) -> Report:
    """Each class is right at least five times, and sometimes taken for the next."""
    terms = terms or ["比赛", "银行", "Spark", "比分"]
    random = np.random.default_rng(0)
    confusion = Counter[tuple[str, str]]()
    for label, following in zip(labels, labels[1:] + labels[:1], strict=True):
        confusion[label, label], confusion[label, following] = random.integers([5, 1], [300, 20]).tolist()
    curves = [
        {"method": method, "top_k": size, "macro_f1": f1}
        for method in ("chi", "ig")
        for size, f1 in ((500, 0.81), (5000, 0.9))
    ]
    manifest = {
        "command": "train",
        "run_id": "run-1",
        "settings": {"method": "chi"},
        "notes": [],
        "stages": {"fit": 1.0},
        "inputs": [{"path": "news.tsv"}],
        "documents": {"read": 1003, "used": 1000, "rejected": 3, "copies": 7, "conflicting_texts": 1},
        "rejected": {"empty text": 3},
        "classes": {label: 4 * confusion[label, label] for label in labels},
        "terms": {"counted": 2 * len(terms), "selected": len(terms), "reduction_rate": 0.5},
        "top_terms": dict.fromkeys(labels, terms[:12]),
        "chosen": {"method": "chi", "ngrams": False},
        "validation": {"documents": 100, "curves": curves},
    }
    ranks = range(1, len(terms) + 1)
    vocabulary = {
        "rank": ranks,
        "term": terms,
        "score": [2000 / rank for rank in ranks],
        "label": [labels[i % len(labels)] for i in range(len(terms))],
    }
    mistake = {"source": "news.tsv", "id": "7", "label": labels[0], "prediction": labels[1], "probability": 0.9}
    mistake |= {"excerpt": "银行赞助了比赛", "explanation": terms[:2]}
    return Report(manifest, measured(confusion) | {"calibration_error": 0.02}, pa.table(vocabulary), [mistake])


def compared(folds: int, sizes: tuple[int, ...] = (100, 1000, 5000)) -> Report:
    """Every size but the first is as good as the best."""
    rows = [
        {"method": "chi", "top_k": size, "reduced": reduced, "classifier": "nb", "terms": size + reduced}
        | dict.fromkeys(FIGURES, (0.5 if size == 100 else 0.9) + size / 1e7 + fold / 100)
        | {"fit_seconds": 0.1, "predict_seconds": 0.1}
        for size in sizes
        for reduced in (False, True)
        for fold in range(folds)
    ]
    manifest = {key: value for key, value in trained().manifest.items() if key not in ("terms", "top_terms")}
    del manifest["validation"], manifest["chosen"]
    manifest["classifiers"] = {"nb": {"weighting": "tfidf", "smoothing": 0.1}}
    return Report(manifest | {"command": "compare"}, {"settings": summarise(rows, 1000)})


def production_figures(labels: list[str]) -> dict:
    """What gates, thresholds and a baseline add to the metrics. The first class is never accepted."""
    curve = {"threshold": [0.99, 0.8, 0.2], "coverage": [0.2, 0.7, 1.0], "precision": [1.0, 0.96, 0.85]}
    sure = {"predicted": 200, "accepted": 140, "coverage": 0.7, "precision": 0.96, "average_precision": 0.97}
    sure |= {"curve": curve}
    never = {"threshold": None, "predicted": 0, "accepted": 0, "curve": {name: [] for name in curve}}
    by_class = dict.fromkeys(labels, sure | {"threshold": 0.8}) | {labels[0]: dict.fromkeys(sure) | never}
    baseline = {"path": "models/old", "run_id": "run-0", "texts": 500, "accuracy": 0.85, "baseline_accuracy": 0.9}
    baseline |= {"wins": 5, "losses": 30, "p_value": 0.00001, "worse": True}
    recalls = dict.fromkeys(labels, {"texts": 50, "recall": 0.8, "baseline_recall": 0.875})  # noqa: RUF024
    return {
        "intervals": {"accuracy": [0.811, 0.883], "macro_f1": None},
        "seen": {"documents": 321, "accuracy": 0.991, "macro_f1": 0.99},
        "top_n": {"n": 2, "accuracy": 0.975},
        "thresholds": sure | {"min_precision": 0.95, "per_class": by_class},
        "baseline": baseline | {"per_class": recalls},
    }


def many_classes() -> tuple[Report, Counter[tuple[str, str]]]:
    """119 numbered classes with scattered errors, and their confusion. Most keywords are far down the vocabulary."""
    random = np.random.default_rng(0)
    labels = [f"{number}" if number < 100 else f"comp.sys.ibm.pc.hardware.{number}" for number in range(119)]
    terms = [f"词语{number}" for number in range(40_000)]
    confusion = Counter[tuple[str, str]]()
    for label in labels:
        confusion[label, label] = int(random.integers(6, 3000))
        for other in random.choice(labels, random.integers(0, 14)).tolist():
            confusion[label, other] += int(random.integers(1, 2 + confusion[label, label] // 20))
    report = trained(labels, terms)
    report.manifest["top_terms"] = {label: terms[place::119][10:130:10] for place, label in enumerate(labels)}
    report.mistakes[0].update(excerpt="这里有词语39000。" * 12, explanation=["词语39000"])
    recipe = replace(PLAIN, stopwords=("的",), banned=("记者",))
    command = "textcat-spark train " + "a/long/path/" * 20
    figures = report.metrics | measured(confusion) | production_figures(labels)
    report = replace(report, metrics=figures, recipe=recipe, command=command)
    scores = dict.fromkeys(("chi", "ig", "mi", "ece", "cdw"), 0.0001234)
    return replace(report, term_figures={term: {"df": 77} | scores for term in report.shown_terms()}), confusion
