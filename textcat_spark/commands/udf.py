"""udf: a trained run as a Spark function."""

import os
from collections.abc import Callable

from pyspark.sql import Column

from textcat_spark.core.work import Work
from textcat_spark.engine.functions import arrow_function
from textcat_spark.engine.internals import from_arrow_schema
from textcat_spark.model.predictions import Verdicts, label_texts
from textcat_spark.runs.model_files import Trained
from textcat_spark.runs.trained import open_trained
from textcat_spark.settings import VerdictSettings


def udf(run: str | os.PathLike[str], *, top_n: int | None = None, explain: bool = False) -> Callable[..., Column]:
    """From a text column to a struct of what `load_model` answers. `spark.udf.register` makes it a SQL function."""
    settings = VerdictSettings.parse({"top_n": top_n, "explain": explain})
    with Work() as work:
        return labelling_function(open_trained(work, run, in_memory=True), settings)


def labelling_function(trained: Trained, settings: VerdictSettings) -> Callable[..., Column]:
    recipe, model, verdicts = trained.recipe, trained.model, Verdicts.of(trained.model, settings)
    return arrow_function(
        lambda texts: label_texts(texts, recipe, model, verdicts).to_struct_array().combine_chunks(),
        from_arrow_schema(verdicts.schema),
    )
