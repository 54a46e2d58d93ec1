"""Every setting, once. Flags, TOML keys, Python keywords and the reference page all come from these classes.

`None` means "not given": the value is then found from the input or chosen on validation data.
"""

import codecs
import difflib
import os
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator
from pydantic import model_validator as checked_together
from pydantic.fields import FieldInfo

from textcat_spark.errors import UserError

T = TypeVar("T")  # a `type` statement would hide these aliases' validators from `is_repeatable`

MAX_CLASSES = 10_000


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [value] if isinstance(value, int) else value


def _one_or_more(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


CommaList = Annotated[list[T], BeforeValidator(_listed)]
Repeatable = Annotated[list[T], BeforeValidator(_one_or_more)]  # for paths and patterns, which may hold commas
Name = Annotated[str, BeforeValidator(_lower)]
PathText = Annotated[str, BeforeValidator(lambda path: os.fspath(path) if hasattr(path, "__fspath__") else path)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Format = Literal["folder", "lines", "csv", "tsv", "json", "fasttext", "arff", "xlsx", "parquet", "orc", "table"]
NbType = Literal["multinomial", "complement", "bernoulli"]
Weighting = Literal["tf", "binary", "tfidf", "tfidf_classic"]


def option(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def is_repeatable(field: FieldInfo) -> bool:
    return BeforeValidator(_one_or_more) in field.metadata


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check `values`, and describe the first fault in the user's terms."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            raise UserError(reason)
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            raise UserError(f"Unknown setting {name!r}. {cls.advice(name, repr)}")
        raise UserError(f"{flag(name)} cannot be {fault['input']!r}: {reason[0].lower()}{reason[1:]}.")

    def for_several_labels(self) -> Self:
        """Checked again, since some settings need one label for each document."""
        return self.parse(self.model_dump(exclude_unset=True) | {"multi_label": True})

    @classmethod
    def advice(cls, unknown: str, spelled: Callable[[str], str]) -> str:
        """What to do about a name that is no setting here."""
        if unknown in ("input", "inputs", "output", "run"):
            return "Inputs and outputs are arguments of the command: give them there."
        close = difflib.get_close_matches(unknown, cls.model_fields)
        return f"Did you mean {' or '.join(map(spelled, close))}?" if close else "--help lists the settings."


class SparkSettings(Settings):
    """Spark"""

    master: str | None = option(None, "Spark master; by default every local core. A submitted master wins.")
    driver_memory: str | None = option(
        None, "JVM heap, such as 4g; by default sized from the machine.", pattern=r"^\d+[mgMG]$"
    )


class InputSettings(Settings):
    """Input"""

    format: Annotated[Format, BeforeValidator(_lower)] | None = option(
        None, "Input format; by default found from the name and content."
    )
    encoding: str | None = option(None, "Encoding of text files; by default detected for each file.")
    separator: str | None = option(None, "Field separator, of any length; by default found from the file.")
    header: bool | None = option(None, "Whether a table's first row names its columns; by default found.")
    text_column: CommaList[str | int] | None = option(
        None, "Text column, by name or number from 1. Several are joined."
    )
    label_column: str | int | None = option(
        None, "Label column, by name or number from 1. With --multi-label, A,B,C are 0/1 columns."
    )
    multi_label: bool = option(
        False, "Documents may have several labels, or none. A model and a count run remember it."
    )
    label_separator: Repeatable[str] = option(
        [], "With --multi-label, what joins the labels in a cell, or none; by default found. May be repeated."
    )
    id_column: str | int | None = option(None, "Id column, by name or number from 1.")
    sheet: str | None = option(None, "Sheet of a workbook; needed only if several hold data.")
    where: str | None = option(
        None, "Rows to read from a table, parquet or ORC, as SQL: \"dt = '2027-01-02'\". Not applied to --test."
    )
    max_rejected: Share = option(0.1, "The run fails when more than this share of records is rejected.")

    @checked_together(mode="after")
    def _suits_several_labels(self) -> Self:
        for name in ("reduce", "reweight"):
            if self.multi_label and getattr(self, name, None):
                raise ValueError(f"{flag(name)} needs one label for each document: drop it, or --multi-label.")
        return self

    @field_validator("separator")
    @classmethod
    def _typed_separator(cls, separator: str | None) -> str | None:
        if separator is not None and (not separator or set(separator) & set('"\r\n')):
            raise ValueError("give one or more characters, other than quotes and line ends")
        return separator and {"tab": "\t", "space": " "}.get(separator.lower(), separator.replace("\\t", "\t"))

    @field_validator("label_separator")
    @classmethod
    def _typed_label_separators(cls, separators: list[str]) -> list[str]:
        if not all(separators):
            raise ValueError("give one or more characters, or none")
        return [{"tab": "\t", "space": " ", "newline": "\n"}.get(each, each) for each in separators]

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError("use a name such as utf-8, gb18030, big5 or cp1252") from None


class TextSettings(Settings):
    """Text"""

    segmenter: Literal["jieba", "whitespace"] = option(
        "jieba", "Chinese segmenter; whitespace is for text that is already segmented."
    )
    user_dict: PathText | None = option(None, "Words to keep whole: a file in jieba's format.")
    stopwords: Repeatable[PathText] = option(
        ["default"], "Stop lists: default, none, or files with a word or phrase on each line. Use commas, or repeat."
    )
    remove: Repeatable[str] = option([], "A regular expression for text to delete before segmenting. May be repeated.")
    stem: bool = option(False, "Stem English words.")
    ngrams: bool | None = option(
        None, "Add Chinese character 1- and 2-grams and word bigrams; train tries them unless the corpus is large."
    )

    @field_validator("segmenter", mode="before")
    @classmethod
    def _not_the_former_name(cls, name: Any) -> Any:
        if name == "jieba-rs":
            raise ValueError("use jieba, which is now the default and faster, or leave the setting out")
        return name


class ThresholdSettings(Settings):
    """Candidate terms"""

    min_df: Count = option(2, "Leave out terms in fewer documents than this; train also tries 1 unless it is given.")
    max_df: Share = option(1.0, "Leave out terms in more than this share of the documents.", gt=0)
    round_robin: bool = option(False, "Let the classes take turns, so that small classes get terms too.")


class SelectionSettings(ThresholdSettings):
    """Selection"""

    method: Name | None = option(None, "Selection score, such as chi, ig, mi, ece or cdw; or rfe.")
    top_k: Count | None = option(None, "Number of terms to keep.")
    min_score: float | None = option(None, "Keep only terms that score at least this; needs --method.")

    @checked_together(mode="after")
    def _score_has_a_scale(self) -> Self:
        if self.min_score is not None and self.method is None:
            raise ValueError("--min-score needs --method, because each method has its own scale.")
        if self.min_score is not None and self.method == "rfe":
            raise ValueError("rfe ranks terms and has no scale for --min-score: use --top-k.")
        return self


class ReductionSettings(Settings):
    """Rough-set reduction"""

    reduce: bool = option(False, "Reduce the selected terms with Johnson's algorithm.")
    reduce_bins: Count = option(1, "Frequencies are told apart up to this count; 1 is presence.", le=15)
    reduce_share: Share = option(1.0, "Stop when this share of the discernible pairs is told apart.", gt=0)


class FitSettings(Settings):
    """Model"""

    weighting: Weighting | None = option(None, "Term weighting.")
    idf_offset: float = option(0.0, "The offset in tfidf_classic's ln(N/d + offset).", ge=0)
    nb_type: NbType | None = option(None, "Naive Bayes type.")
    smoothing: float | None = option(None, "Naive Bayes smoothing.", gt=0)
    reweight: int | None = option(
        None, "Passes that give naive Bayes's mistakes more weight; 0 is the textbook model.", ge=0, le=100
    )
    neighbours: Count | None = option(None, "Number of neighbours that vote in kNN.", le=1000)
    regularisation: float | None = option(None, "Strength of the linear model's penalty.", gt=0)

    @checked_together(mode="after")
    def _bernoulli_is_binary(self) -> Self:
        if self.nb_type == "bernoulli" and self.weighting not in (None, "binary"):
            raise ValueError("--nb-type bernoulli models presence: use --weighting binary, or leave it unset.")
        return self


class OutputSettings(SparkSettings):
    """Output"""

    overwrite: bool = option(False, "Replace the run at --output, which stays usable until the new one is.")
    keep_runs: Count | None = option(
        None, "Keep this many good runs beside --output; delete older ones and abandoned attempts."
    )
    seed: int = option(0, "Seed of the hold-out, the folds and the samples.", ge=0, lt=2**32)


class ReportSettings(Settings):
    """Report"""

    report_text: bool = option(True, "Quote the start of documents in report.html, and in audit's tables.")


class GateSettings(ReportSettings):
    """Gates"""

    min_accuracy: Share | None = option(None, "Exit with status 3 below this accuracy.")
    min_macro_f1: Share | None = option(None, "Exit with status 3 below this macro-F1.")
    min_micro_f1: Share | None = option(None, "Exit with status 3 below this micro-F1; for several labels.")
    baseline: PathText | None = option(
        None, "Exit with status 3 if significantly worse than this run, or than the newest good one under this parent."
    )

    @property
    def gated(self) -> bool:
        return any(
            gate is not None for gate in (self.min_accuracy, self.min_macro_f1, self.min_micro_f1, self.baseline)
        )


class VerdictSettings(Settings):
    """Predictions"""

    top_n: Count | None = option(None, "Add the N most probable labels and their probabilities.")
    explain: bool = option(False, "Add to predictions/ the terms that most supported each prediction.")


class TestSettings(Settings):
    """Test documents"""

    test: Repeatable[PathText] = option(
        [], "Labelled documents to measure on, instead of some of the input. May be repeated."
    )


class CountSettings(OutputSettings, TextSettings, InputSettings):
    """Count"""


class SelectSettings(CountSettings, SelectionSettings):
    """Select"""


class TrainSettings(
    CountSettings, GateSettings, VerdictSettings, TestSettings, FitSettings, ReductionSettings, SelectionSettings
):
    """Training"""

    classifier: Name = option("nb", "nb, knn, c45 or linear.")
    vocabulary: PathText | None = option(None, "Train on the terms of a select or train run, or a word list.")
    test_fraction: Share = option(0.2, "Share of the texts held out; 0 trains on everything.", lt=1)
    refit: bool = option(False, "After measuring and gating, publish a model fitted on every document.")
    max_loss: Share | None = option(
        None, "Take the smallest vocabulary whose validated accuracy is within this of the best, such as 0.01.", lt=1
    )
    min_precision: Share | None = option(
        None, "Accept a prediction only above its class's threshold for this precision, such as 0.95.", gt=0, lt=1
    )

    @checked_together(mode="after")
    def _one_source_of_terms(self) -> Self:
        given = {name for name, value in self if value is not None and value is not False}
        for name, (effect, needless) in {
            "vocabulary": ("fixes the terms", ("method", "top_k", "min_score", "round_robin", "max_loss")),
            "max_loss": ("chooses the number of terms", ("top_k", "min_score", "reduce")),
        }.items():
            for other in filter(given.__contains__, needless if name in given else ()):
                raise ValueError(f"{flag(name)} {effect}, so {flag(other)} has no use: drop one.")
        return self

    @checked_together(mode="after")
    def _options_of_this_classifier(self) -> Self:
        for name, owner in {
            "nb_type": "nb",
            "smoothing": "nb",
            "reweight": "nb",
            "neighbours": "knn",
            "regularisation": "linear",
        }.items():
            if getattr(self, name) is not None and self.classifier != owner:
                raise ValueError(f"{flag(name)} belongs to --classifier {owner}, not {self.classifier}: drop one.")
        return self


class PredictSettings(OutputSettings, VerdictSettings, InputSettings):
    """Predict"""

    keep_columns: CommaList[str] = option([], "Input columns to carry into the predictions.")


class EvaluateSettings(OutputSettings, GateSettings, VerdictSettings, InputSettings):
    """Evaluate"""


class CompareSettings(CountSettings, TestSettings, FitSettings, ReductionSettings, ThresholdSettings):
    """Comparison"""

    methods: CommaList[Name] = option(["chi", "ig", "mi", "ece", "cdw"], "Selection scores, or rfe.", min_length=1)
    top_k: CommaList[Count] = option([100, 500, 1000, 5000, 20000], "Vocabulary sizes.", min_length=1)
    classifiers: CommaList[Name] = option(["nb"], "Classifiers: nb, knn, c45, linear.", min_length=1)
    folds: int = option(5, "Number of stratified folds; not used with --test.", ge=2, le=100)
    frequent_terms: Count | None = option(None, "Select only among this many most frequent terms.")


class AuditSettings(CountSettings, ReportSettings):
    """Audit"""

    @checked_together(mode="after")
    def _one_label_each(self) -> Self:
        if self.multi_label:
            raise ValueError("audit judges one label for each document, so it cannot take --multi-label.")
        return self


class ExportSettings(Settings):
    """Export"""

    table: CommaList[Name] = option([], "The tables to write; by default all to a workbook, and the main one to a CSV.")
    overwrite: bool = option(False, "Replace the file at --output.")


COMMAND_SETTINGS: dict[str, type[Settings]] = {
    "train": TrainSettings,
    "predict": PredictSettings,
    "evaluate": EvaluateSettings,
    "count": CountSettings,
    "select": SelectSettings,
    "compare": CompareSettings,
    "audit": AuditSettings,
    "export": ExportSettings,
}
