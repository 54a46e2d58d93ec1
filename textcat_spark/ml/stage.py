"""What the stages share: Params made from the settings classes, and saving."""

import re
import uuid
from collections.abc import Callable
from typing import Any, Self

from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasInputCol
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLWritable
from pyspark.sql import DataFrame

from textcat_spark.core.work import Work
from textcat_spark.errors import UserError
from textcat_spark.pipeline.dataset import read_dataset
from textcat_spark.pipeline.recipes import TextChoice, given_text, try_ngrams
from textcat_spark.pipeline.sources import open_sources
from textcat_spark.runs.files import Reader, Writer, file_sizes
from textcat_spark.settings import TrainSettings
from textcat_spark.storage.locations import locate
from textcat_spark.training.learner import Labelled


def _camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def with_settings[S: type](*names: str) -> Callable[[S], S]:
    """Give a stage a Param for each of these settings: `topK` for `top_k`."""

    def decorate(stage: S) -> S:
        for name in names:
            description = TrainSettings.model_fields[name].description or ""
            setattr(stage, _camel(name), Param(Params._dummy(), _camel(name), description))
        return stage

    return decorate


def read_training(
    work: Work, frame: DataFrame, settings: TrainSettings, may_add_ngrams: bool
) -> tuple[TextChoice, Labelled]:
    text, sources = given_text(settings), open_sources(work, [frame], settings)
    text = try_ngrams(text, sources, settings) if may_add_ngrams else text
    return text, read_dataset(work, sources, text.recipe, settings).training


class Stage(HasInputCol, MLReadable, MLWritable):
    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(inputCol="text")
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        for name in params:
            if not isinstance(getattr(self, name, None), Param):
                known = ", ".join(param.name for param in self.params)
                raise UserError(f"{type(self).__name__} has no parameter {name!r}. It has {known}.")
        return self._set(**params)

    def given_settings(self) -> dict[str, Any]:
        values = {param.name: value for param, value in self._paramMap.items() if value is not None}
        return {name: values[_camel(name)] for name in TrainSettings.model_fields if _camel(name) in values}

    def save_files(self, writer: Writer) -> None:
        """Whatever the stage holds beside its Params."""

    def load_files(self, reader: Reader) -> None:
        """The reverse."""

    def write(self) -> DefaultParamsWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> DefaultParamsReader:
        return _Reader(cls)  # type: ignore[arg-type]


class _Writer(DefaultParamsWriter):
    instance: Stage

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        self.instance.save_files(Writer(locate(path), uuid.uuid4().hex[:8]))


class _Reader(DefaultParamsReader):
    def load(self, path: str) -> Stage:
        stage = super().load(path)
        stage.load_files(Reader(locate(path), file_sizes(locate(path)), {}))
        return stage
