"""What a command asks of one input, and what it is told about it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from textcat_spark.settings import InputSettings
from textcat_spark.storage.decoding import Decoder


@dataclass(frozen=True)
class TrainedOn:
    """How a model's training input was read, so that later input can be read alike."""

    tables: tuple[Mapping[str, Any], ...] = ()  # the entries of its manifest's `inputs` that have columns
    classes: frozenset[str] = frozenset()
    raw_mail: bool = False  # whether .eml files were taken as they are

    @staticmethod
    def of(inputs: Iterable[Mapping[str, Any]], classes: Iterable[str]) -> "TrainedOn":
        """A count run's entry holds that run's own entries as `inputs`."""
        entries = [entry for each in inputs for entry in each.get("inputs", [each])]
        tables = tuple(entry for entry in entries if entry.get("text_column"))
        return TrainedOn(tables, frozenset(classes), any(entry.get("raw_mail") for entry in entries))

    @property
    def label_names(self) -> list[str]:
        """What the model's class numbers stand for, unless a number is itself a class."""
        names: list[str] = next(iter(self.values("label_names")), [])
        return names if self.classes.isdisjoint(map(str, range(-1, len(names)))) else []

    def values(self, key: str) -> list[Any]:
        return [table[key] for table in self.tables if table.get(key)]


@dataclass(frozen=True)
class Request:
    source: str  # the input, as the user named it
    settings: InputSettings
    needs_labels: bool
    keep: tuple[str, ...] = ()
    alone: bool = True  # whether this is the command's only input
    trained: TrainedOn = field(default_factory=TrainedOn)
    class_files: bool = False  # whether each data file holds one class, and is named after it
    decoder: Decoder = field(default_factory=Decoder)  # narrowed as more is known of the input and its file


@dataclass
class Inventory:
    """What was found out about the inputs, for the summary and the manifest."""

    inputs: list[dict[str, Any]] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # files, by reason
    notes: list[str] = field(default_factory=list)
    splits: set[str] = field(default_factory=set)  # such as train and test, from the names of files
    encodings: dict[str, str] = field(default_factory=dict)
