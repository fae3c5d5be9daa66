"""The flat modules are the thesis alone, and imports point one way."""

import ast
import importlib.util
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "reference"
FLAT = sorted(PACKAGE.glob("*.py"))
HEIGHT = {
    "runtime": 1,
    "beyond": 2,
    "continual": 2,
    "estimators": 3,
    "crosscheck": 4,
    "experiments": 4,
}
HEIGHT |= {path.stem: 0 for path in FLAT}


def imports(path):
    """The dotted name of everything that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = ".".join(path.relative_to(ROOT).parts[:-1])
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def inner_imports():
    """(importing part, imported path), both under `reference`. Only its `__init__` is exempt."""
    return {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), name.removeprefix("reference."))
        for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}
        for name in imports(path)
        if name.startswith("reference.")
    }


def test_imports_point_one_way(inner_imports):
    edges = {(part, name.split(".")[0]) for part, name in inner_imports}
    assert ("runtime", "oml") in edges
    assert {(a, b) for a, b in edges if HEIGHT[a] < HEIGHT[b]} == set()
    assert not {("beyond", "continual"), ("continual", "beyond")} & edges


def test_the_modules_of_the_learners_import_each_other_in_no_circle():
    paths = [*FLAT, *PACKAGE.glob("runtime/*.py"), *PACKAGE.glob("beyond/*.py")]
    modules = {".".join(x.relative_to(ROOT).with_suffix("").parts): x for x in paths}
    graph = {
        module: {each for name in imports(path) for each in (name, name.rpartition(".")[0])}
        for module, path in modules.items()
    }
    assert "reference.runtime.windows" in graph["reference.runtime.learner"]
    TopologicalSorter(graph).prepare()  # It raises if there is a cycle.


def test_importing_the_flat_modules_loads_only_numpy_and_themselves():
    flat = [f"reference.{path.stem}" for path in FLAT if path.stem != "__init__"]
    script = f"""
import sys, numpy.random, numpy.ma
before = set(sys.modules)
import {", ".join(flat)}
print(*set(sys.modules) - before)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    allowed = {"numpy", *sys.stdlib_module_names}
    assert {name for name in loaded if name.split(".")[0] not in allowed} == {"reference", *flat}
