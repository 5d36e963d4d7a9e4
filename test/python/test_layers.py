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


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def imports():
    """For each module, the modules of the package that it imports, other than for type checking."""
    paths = {module_name(path): path for path in PACKAGE.rglob("*.py")}
    graph = {}
    for name, path in paths.items():
        tree = ast.parse(path.read_text())
        tree.body = [
            node for node in tree.body if "TYPE_CHECKING" not in ast.unparse(getattr(node, "test", node))[:20]
        ]
        package = module_name(path.parent / "__init__.py")
        graph[name] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                graph[name] |= {f"{base}.{alias.name}" for alias in node.names} | {base}
        graph[name] &= paths.keys() - {"mlir_lathe"}
    return graph


def test_there_is_no_import_cycle():
    graph = imports()
    assert "mlir_lathe.report.report" in graph["mlir_lathe.rewrite.drivers"]
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_explanations_call_no_driver():
    for name, used in imports().items():
        if name.startswith("mlir_lathe.explain"):
            assert all(other.startswith(("mlir_lathe.explain", "mlir_lathe.support.errors")) for other in used), name


@pytest.mark.skipif(not SOURCES.exists(), reason="needs the C++ sources")
def test_the_cpp_folders_include_each_other_one_way():
    graph = defaultdict(set)
    for path in [*SOURCES.glob("*/*/*.h"), *SOURCES.glob("*/*/*.cpp")]:
        folder = path.parent.relative_to(SOURCES).as_posix()
        graph[folder] |= set(re.findall(r'#include "((?:engine|bindings)/\w+)/', path.read_text())) - {folder}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)
    assert graph["engine/run"] == {"engine/support"}
    assert not any("bindings" in other for folder in graph if "engine" in folder for other in graph[folder])
