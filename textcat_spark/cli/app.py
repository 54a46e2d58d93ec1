"""Run one command, and turn how it ended into an exit status."""

import atexit
import gc
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any

import textcat_spark
from textcat_spark.cli.arguments import parse
from textcat_spark.config import load_settings
from textcat_spark.errors import GateError, UserError, printable
from textcat_spark.settings import COMMAND_SETTINGS, PredictSettings, SparkSettings

_ARGUMENTS = ("run", "inputs", "output")


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a scheduler's locale must not fail a finished job
            stream.reconfigure(errors="backslashreplace")
    try:
        command, options = parse(list(sys.argv[1:] if argv is None else argv))
        if "text" in options:
            _label_strings(options)
        elif command == "export":
            print(printable(str(_call(command, options))))
        else:
            _run(command, options)
    except (UserError, GateError) as error:
        print(f"textcat-spark: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 3
    except KeyboardInterrupt:
        print("textcat-spark: interrupted.", file=sys.stderr)
        return 1
    return 0


def _run(command: str, options: dict[str, Any]) -> None:
    from textcat_spark.engine.session import submitted, using_spark

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a job that is told to stop tidies up
    if submitted():
        threading.Thread(target=_stop_with_parent, args=[os.getppid()], daemon=True).start()
    # Imports make many objects and little garbage, and Python would walk them all again and again, even to exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    given = {name: value for name, value in options.items() if name not in (*_ARGUMENTS, "config")}
    settings = load_settings(COMMAND_SETTINGS[command], options.get("config"), given)
    assert isinstance(settings, SparkSettings)
    with using_spark(settings, whole_process=True):
        from textcat_spark.cli.progress import showing_progress
        from textcat_spark.cli.summary import print_summary

        try:
            with showing_progress():
                run = _call(command, options)
        except GateError as error:
            print_summary(error.run)
            raise
        print_summary(run)


def _stop_with_parent(parent: int) -> None:
    """A signal for spark-submit ends only its JVM. This process would work on, and keep a retry from the output."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)


def _call(command: str, options: dict[str, Any]) -> Any:
    arguments = [options.pop(name) for name in _ARGUMENTS if name in options]
    if command != "predict":
        return getattr(textcat_spark, command)(*arguments, **options)
    from textcat_spark.commands.predict import write_predictions_run

    if len(arguments) < 3 or not arguments[1]:
        raise UserError("predict needs INPUT and --output, or else --text.")
    return write_predictions_run(*arguments, **options)


def _label_strings(options: dict[str, Any]) -> None:
    if options.pop("inputs", None) or "output" in options:
        raise UserError("--text prints its answers, so it takes no INPUT or --output. Drop one or the other.")
    run, texts = options.pop("run"), options.pop("text")
    settings = load_settings(PredictSettings, options.pop("config", None), options)
    for verdict in textcat_spark.load_model(run).predict(texts, settings.top_n, settings.explain):
        print(printable(json.dumps(verdict, ensure_ascii=False)))
