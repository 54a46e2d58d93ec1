"""Imports point one way, as docs/architecture.md says."""

import ast
import graphlib
import re

from samples import ROOT

PACKAGE = ROOT / "textcat_spark"
ROWS = re.findall(r"^\| (`.+?) \| .+ \| (yes|no) \|$", (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.M)
LAYER = {name: place for place, (names, _) in enumerate(ROWS) for name in re.findall(r"\w+", names)}


def imports():
    found = {}
    for path in PACKAGE.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        origins = [
            (node.module, alias.name) for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names
        ]
        names = {
            f"{home}.{name}" if ROOT.joinpath(*home.split("."), f"{name}.py").exists() else home
            for home, name in origins
        }
        names |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        if path.parent != PACKAGE or not path.name.startswith("__"):
            found[".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")] = names
    return found


def test_imports_point_up_the_table_and_the_mathematics_is_free_of_spark():
    for module, names in imports().items():
        layer = LAYER[module.split(".")[1]]
        used = {LAYER[name.split(".")[1]] for name in names if name.startswith("textcat_spark.")}
        assert max(used, default=0) <= layer, module
        if ROWS[layer][1] == "no":
            assert all(ROWS[other][1] == "no" for other in used), module
            assert not any(name.startswith("pyspark") for name in names), module


def test_no_import_cycle():
    assert len(list(graphlib.TopologicalSorter(imports()).static_order())) > 50
