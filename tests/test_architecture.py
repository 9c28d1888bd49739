"""Imports run one way, with no circle, and commands start without torch."""

import ast
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import shapes

PACKAGE = Path(shapes.__file__).parent
# A package may import from the rows below its own, and not from its neighbours in a row.
LAYERS = [
    {"cli"},
    {"api"},
    {"render"},
    {"practice", "charlm", "targets", "comments"},
    {"experiments"},
    {"tracer", "models"},
    {"common"},
]
DEPTH = {package: depth for depth, row in enumerate(LAYERS) for package in row}


def module_name(file):
    return ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


SOURCES = {module_name(file): file.read_text("utf-8") for file in PACKAGE.rglob("*.py")}


def imports(source):
    """Our modules that `source` imports anywhere: in a function and for type checkers too."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "Import by the full name, so that this test can read it."
            members = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {member if member in SOURCES else node.module for member in members}
    return found & SOURCES.keys()


def layer_of(module):
    """The top package's own names are the API's, and its `__main__` is a command."""
    return {"": "api", "__main__": "cli"}.get(part := [*module.split("."), ""][1], part)


def upward_imports(module, source):
    own = layer_of(module)
    layers = {layer_of(other) for other in imports(source)} - {own}
    return {layer for layer in layers if DEPTH[layer] <= DEPTH[own]}


def circle_in(sources):
    try:
        TopologicalSorter(
            {name: imports(text) - {name} for name, text in sources.items()}
        ).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_every_file_is_checked_and_has_a_layer():
    assert len(SOURCES) == len(list(PACKAGE.rglob("*.py")))
    assert set(map(layer_of, SOURCES)) == set(DEPTH)


def test_imports_run_one_way():
    found = {module: upward_imports(module, source) for module, source in SOURCES.items()}
    assert {module: layers for module, layers in found.items() if layers} == {}


def test_no_imports_go_in_a_circle():
    assert circle_in(SOURCES) == []


@pytest.mark.parametrize(
    "source", ["import shapes", "from shapes import render", "def f():\n import shapes.models.mha"]
)
def test_an_import_from_above_or_beside_is_noticed(source):
    assert upward_imports("shapes.tracer.graph", source)


def test_a_circle_is_noticed():
    pair = {
        "shapes.tracer.graph": "from shapes.tracer import steps",
        "shapes.tracer.steps": "if TYPE_CHECKING:\n from shapes.tracer.graph import Op",
    }
    assert set(circle_in(pair)) == set(pair)


def test_source_is_executed_in_one_place():
    """The cell magic runs what IPython has compiled."""
    running = {
        name for name, text in SOURCES.items() if re.search(r"(?<![\w.])(exec|eval)\(", text)
    }
    assert running == {"shapes.common.usercode", "shapes.api.cell_magic"}


def test_the_command_line_starts_without_torch():
    code = "import sys; from shapes.cli.app import app; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_command_loads_no_other():
    command = [sys.executable, "-v", "-m", "shapes", "drill", "--help"]
    imports = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert "import 'shapes.cli.drill'" in imports
    assert "import 'shapes.cli.trace'" not in imports


def test_tracing_a_built_in_model_loads_no_compiler_and_leaves_the_collector_on():
    code = """
import atexit, gc, sys
from shapes.__main__ import main
usual = gc.get_threshold()
atexit.register(lambda: print("sympy" in sys.modules, gc.isenabled(), gc.get_threshold() == usual))
main()
"""
    command = [sys.executable, "-c", code, "trace", "gqa"]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert output.splitlines()[-1] == "False True True"
