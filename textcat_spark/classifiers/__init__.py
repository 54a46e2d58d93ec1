"""The classifiers. To add one, write a `Classifier` in a file of its own and name it in `CLASSIFIERS`."""

from pkgutil import resolve_name

from textcat_spark.classifiers.base import Classifier
from textcat_spark.errors import UserError

# Imported on first use, so that a job loads only the libraries of its own classifier.
CLASSIFIERS = {
    "nb": "naive_bayes:NaiveBayes",
    "knn": "knn:NearestNeighbours",
    "c45": "c45:C45",
    "linear": "linear:Linear",
}


def find_classifier(name: str, multi_label: bool = False) -> type[Classifier]:
    if name not in CLASSIFIERS:
        raise UserError(f"Unknown classifier {name!r}. Choose from {', '.join(CLASSIFIERS)}.")
    kind = resolve_name(f"{__name__}.{CLASSIFIERS[name]}")
    if multi_label and kind.multi_label_choices is None:
        raise UserError(f"The classifier {name} gives each document one label. With --multi-label, use nb or linear.")
    return kind


def name_of(classifier: Classifier) -> str:
    return next(name for name, home in CLASSIFIERS.items() if home.endswith(f":{type(classifier).__name__}"))
