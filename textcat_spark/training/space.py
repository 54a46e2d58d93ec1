"""The values that the automatic choice may give each setting, and the order in which it tries them."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Self

from textcat_spark.classifiers import find_classifier
from textcat_spark.selection.methods import RANKINGS, check_method
from textcat_spark.selection.vocabulary import MAX_TERMS
from textcat_spark.settings import TrainSettings
from textcat_spark.training.folds import Trial
from textcat_spark.training.learner import fit_settings

WEIGHTS_TRIED = 40_000_000  # terms × classes
_TERMS_TO_REDUCE = 1000
_TERMS_IN_BRIEF = 5000
# Each reweighted trial is several fits, so only the values that gain from it are tried.
_REWEIGHTED: dict[str, Sequence[Any]] = {
    "method": ["chi", "rfe"],
    "weighting": ["tfidf", "binary"],
    "nb_type": ["complement", "multinomial"],
    "smoothing": [0.3, 0.1, 1.0, 3.0],
}

Point = dict[str, Any]


class Space:
    """A setting that the user gave has only that value. A search starts from each setting's first."""

    def __init__(self, settings: TrainSettings, n_classes: int, fixed_size: int | None = None) -> None:
        check_method(settings.method)
        self.settings = settings
        self.classifier = kind = find_classifier(settings.classifier, settings.multi_label)
        sizes = dict.fromkeys(min(size, WEIGHTS_TRIED // n_classes) for size in kind.sizes)
        methods = dict.fromkeys([*kind.methods, *(RANKINGS if settings.max_loss is not None else ())])
        offered = {**kind.choices, "top_k": list(sizes), "method": list(methods)}
        if settings.multi_label:
            offered |= kind.multi_label_choices or {}
        if settings.reduce:
            offered |= {"top_k": [_TERMS_TO_REDUCE], "method": ["ig"]}
        if fixed_size:
            offered |= {"top_k": [fixed_size], "method": ["chi"]}
        if settings.weighting not in (None, "binary") and "nb_type" in offered:
            offered["nb_type"] = [name for name in offered["nb_type"] if name != "bernoulli"]
        if settings.nb_type == "bernoulli" and "nb_type" in offered:
            offered["weighting"] = ["binary"]
        given = {name: [value] for name in offered if (value := getattr(settings, name)) is not None}
        self.values: dict[str, Sequence[Any]] = offered | given | {"min_df": [settings.min_df]}
        self.chooses_size = "top_k" not in given and not (fixed_size or settings.reduce)
        self.every_term = min(WEIGHTS_TRIED // n_classes, MAX_TERMS)  # the size that stands for all the candidates
        if self.open_settings == ["reweight"]:  # settings pasted from before this one existed stay fixed
            self.values["reweight"] = [0]
        if self.chooses_size and "min_df" not in settings.model_fields_set and settings.max_loss is None:
            self.values["min_df"] = [settings.min_df, 1]

    @property
    def open_settings(self) -> list[str]:
        seeks_size = self.settings.max_loss is not None
        return [name for name, values in self.values.items() if len(values) > 1 or (name == "top_k" and seeks_size)]

    @property
    def start(self) -> Point:
        return {name: values[0] for name, values in self.values.items()}

    @property
    def is_reweighted(self) -> bool:
        return bool(self.start.get("reweight"))

    def narrowed(self, **wanted: Sequence[Any]) -> Self:
        """With those of the `wanted` values that it has, in their order, for each setting that has any."""
        narrow = copy.copy(self)
        kept = {name: [each for each in wanted.get(name, ()) if each in values] for name, values in self.values.items()}
        narrow.values = {name: kept[name] or values for name, values in self.values.items()}
        return narrow

    def with_size(self, top_k: int) -> Self:
        fixed = copy.copy(self)
        fixed.settings = self.settings.model_copy(update={"max_loss": None})
        fixed.values, fixed.chooses_size = self.values | {"top_k": [top_k]}, False
        return fixed

    def branches(self) -> list[Self]:
        """The textbook model and the reweighted one suit different settings, so each is searched by itself."""
        passes = self.values.get("reweight", [0])
        branches = [self.narrowed(reweight=[0])] if 0 in passes else []
        return branches + [self.narrowed(reweight=list(filter(None, passes)), **_REWEIGHTED)] * any(passes)

    def brief(self) -> Self:
        """Few trials, which are enough to compare two ways of reading the same text."""
        space = self.branches()[-1]
        first = {name: [value] for name, value in space.start.items() if name != "nb_type" or space.is_reweighted}
        if "rfe" in space.values["method"]:
            first["method"] += RANKINGS.keys() - first["method"]
            first["top_k"].append(_TERMS_IN_BRIEF)
        return space.narrowed(**first)

    def steps(self) -> list[list[str]]:
        """The groups of settings that are varied together, in order."""
        if self.is_reweighted:
            return [["method", "top_k"], ["min_df"], ["weighting", "smoothing"], ["nb_type"], ["reweight"]]
        model = [name for name in self.classifier.choices if name != "reweight"]
        first, second = ([name for name in model if name != left_out] for left_out in ("smoothing", "weighting"))
        return [first, second, ["method", "top_k"], ["min_df"], second]

    def around(self, point: Point, names: list[str]) -> Iterator[Point]:
        for values in itertools.product(*(self.values[name] for name in names)):
            yield point | dict(zip(names, values, strict=True))

    def trial(self, point: Point) -> Trial:
        tried = {name: point[name] for name in self.classifier.choices}
        settings = fit_settings(self.classifier, self.settings, **tried)
        min_df = point["min_df"] if point["min_df"] != self.settings.min_df else None
        return Trial(point["method"], point["top_k"], self.settings.reduce, self.classifier, settings, min_df)
