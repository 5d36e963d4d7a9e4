"""The package's imports go one way."""

import ast
import graphlib
import re
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pytest

import mlir_lathe

PACKAGE = Path(mlir_lathe.__file__).parent
SOURCES = Path(__file__).parents[2] / "cpp"

# Lowest first.
LAYERS = [
    "_engine",
    "support",
    *("events", "findings", "trace", "report"),
    *("dialect", "analysis", "tablegen"),
    *("rewrite", "conversion", "passes", "schedule", "watch"),
    "external",
    *("execute", "prove", "reduce", "bisect"),
    *("validate", "fuzz", "audit"),
    "cli",
]


def layer_of(module):
    return LAYERS.index(module.split(".")[1])


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def imports():
    """For each module, the modules of the package that it imports anywhere, also just for their types."""
    paths = {module_name(path): path for path in PACKAGE.rglob("*.py")}
    graph = {}
    for name, path in paths.items():
        tree = ast.parse(path.read_text())
        package = module_name(path.parent / "__init__.py")
        graph[name] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                graph[name] |= {f"{base}.{alias.name}" for alias in node.names} | {base}
            elif isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
        graph[name] &= paths.keys() - {"mlir_lathe"}
    return graph


def test_no_package_imports_one_above_it():
    graph = imports()
    assert "mlir_lathe.execute.program" in graph["mlir_lathe.execute.api"], "imports in functions count"
    upward = [
        f"{name} imports {other}"
        for name, used in graph.items()
        for other in used
        if name != "mlir_lathe" and layer_of(other) > layer_of(name)
    ]
    assert not upward


def test_no_modules_import_each_other():
    graph = imports()
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


@pytest.mark.skipif(not SOURCES.exists(), reason="needs the C++ sources")
def test_the_cpp_folders_include_each_other_one_way():
    graph = defaultdict(set)
    for path in [*SOURCES.glob("*/*/*.h"), *SOURCES.glob("*/*/*.cpp")]:
        folder = path.parent.relative_to(SOURCES).as_posix()
        graph[folder] |= set(re.findall(r'#include "((?:engine|bindings)/\w+)/', path.read_text())) - {folder}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)
    for path in SOURCES.glob("interpose/*.[ch]*"):
        assert not re.search(r'#include "(engine|bindings)/', path.read_text())
    assert graph["engine/run"] == {"engine/support"}
    assert not any("bindings" in other for folder in graph if "engine" in folder for other in graph[folder])
