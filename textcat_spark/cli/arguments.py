"""The parser, built from the settings classes. Values stay strings: the settings check them."""

import argparse
import inspect
import re
from typing import Any, NoReturn, get_args

from pydantic.fields import FieldInfo

from textcat_spark import __version__
from textcat_spark.errors import UserError
from textcat_spark.settings import COMMAND_SETTINGS, Settings, flag, is_repeatable

COMMANDS = {
    "train": "Count, score, select, fit, and evaluate on held-out documents.",
    "predict": "Label new documents with a trained run.",
    "evaluate": "Measure a trained run on labelled documents.",
    "count": "Segment a whole corpus and write its term × class table.",
    "select": "Score the terms of documents or count runs, and choose a vocabulary.",
    "compare": "Cross-validate methods × vocabulary sizes × classifiers.",
    "audit": "List doubtful labels, copies, and terms that give a class away.",
    "export": "Write a run's tables to a workbook or a CSV, without Spark.",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def parse(argv: list[str]) -> tuple[str, dict[str, Any]]:
    """The command, and only the options that were given."""
    top = _Parser(prog="textcat-spark", description="Choose terms and classify documents, on Spark.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {name: _add_command(commands, name) for name in COMMANDS}
    if not argv or argv[0] not in COMMANDS:
        top.parse_args(argv or ["--help"])
    command, settings = argv[0], COMMAND_SETTINGS[argv[0]]
    options, unknown = parsers[command].parse_known_intermixed_args(argv[1:])
    for word in unknown:
        name = word.partition("=")[0]
        raise UserError(f"{command} has no option {name}. {settings.advice(name.strip('-').replace('-', '_'), flag)}")
    return command, vars(options)


def _add_command(commands: Any, name: str) -> argparse.ArgumentParser:
    takes_run, takes_inputs = name in ("predict", "evaluate", "export"), name != "export"
    output = "DIR" if takes_inputs else "FILE"
    parser = commands.add_parser(
        name,
        help=COMMANDS[name],
        description=COMMANDS[name],
        usage=f"%(prog)s {'RUN ' * takes_run}{'INPUT... ' * takes_inputs}--output {output} [options]",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    if takes_run:
        parser.add_argument("run", metavar="RUN", help="A run, or a parent: its newest good trained run.")
    if takes_inputs:
        described = "Files, folders, globs or tables" + ("." if name == "predict" else "; or runs that count wrote.")
        parser.add_argument("inputs", metavar="INPUT", nargs="*" if name == "predict" else "+", help=described)
    written = "The folder to write." if takes_inputs else "The .xlsx or .csv file to write."
    parser.add_argument("-o", "--output", metavar=output, required=name != "predict", help=written)
    parser.add_argument("--config", metavar="FILE", help="Settings in TOML. Flags win over it.")
    if name == "predict":
        parser.add_argument("--text", action="append", help="Label this string without Spark. May be repeated.")
    for title, fields in groups(COMMAND_SETTINGS[name]).items():
        group = parser.add_argument_group(title)
        for key, field in fields.items():
            group.add_argument(flag(key), help=describe(field).replace("%", "%%"), **_style(key, field))
    return parser


def groups(settings: type[Settings]) -> dict[str, dict[str, FieldInfo]]:
    """The fields under the titles of the classes that declare them."""
    owners = [owner for owner in settings.__mro__ if issubclass(owner, Settings)]
    declared = {str(owner.__doc__): inspect.get_annotations(owner) for owner in owners}
    found = {title: {key: settings.model_fields[key] for key in keys} for title, keys in declared.items()}
    return {title: fields for title, fields in found.items() if fields}


def describe(field: FieldInfo) -> str:
    literal = re.search(r"Literal\[(.*?)\]", str(field.annotation))
    choices = f" One of {literal[1].replace(chr(39), '')}." if literal else ""
    default = ",".join(map(str, field.default)) if isinstance(field.default, list) else field.default
    shown = "" if default is None or default is False or default == "" else f" Default: {str(default).lower()}."
    return f"{field.description}{choices}{shown}"


def _style(key: str, field: FieldInfo) -> dict[str, Any]:
    if bool in (field.annotation, *get_args(field.annotation)):
        return {"action": argparse.BooleanOptionalAction}
    value = key.rpartition("_")[2].upper()
    if "list[" not in str(field.annotation):
        return {"metavar": value}
    if is_repeatable(field):
        return {"metavar": "REGEX" if key == "remove" else value, "action": "append"}
    return {"metavar": f"{value.removesuffix('S')},...", "action": "extend", "type": _at_commas}


def _at_commas(value: str) -> list[str]:
    """`--methods chi --methods ig` is `--methods chi,ig`."""
    return [item.strip() for item in value.split(",")]
