"""register_score: add a selection score of the user's own."""

import inspect
from collections.abc import Callable

from pyspark import cloudpickle

from textcat_spark.errors import UserError
from textcat_spark.selection.scores import Score, named_score


def register_score(name: str) -> Callable[[Score], Score]:
    """A decorator that makes a function available as `method=name`, and as a column of `scores/`."""
    if not isinstance(name, str):
        raise UserError('A score needs a name. Write @register_score("my_score").')
    register = named_score(name)

    def register_and_send(score: Score) -> Score:
        # Executors cannot import a module that lies beside the user's script, so its code travels with the tasks.
        module = inspect.getmodule(score)
        if module and inspect.isfunction(score):
            cloudpickle.register_pickle_by_value(module)
        return register(score)

    return register_and_send
