"""Imports the Python modules and the TableGen files that give the commands their dialects and passes."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, TypeVar

from _lathe_opt.installed import ENTRY_POINT_GROUP, may_have_plugins

from ..support.errors import UsageError

if TYPE_CHECKING:
    from ..dialect.dialect import Dialect

_Base = TypeVar("_Base")


def load_plugins(specs: Sequence[str], include_dirs: Sequence[str] = ()) -> list[type[Dialect]]:
    """Imports the installed plug-ins, then each file or module in `specs`.

    Returns the dialects that they define or import. Their passes register themselves.
    """
    loaded: list[object] = []
    if may_have_plugins():
        from importlib.metadata import entry_points

        for entry in entry_points(group=ENTRY_POINT_GROUP):
            with blame(f"the installed plug-in '{entry.name} = {entry.value}'"):
                loaded += [entry.load(), sys.modules[entry.module]]
    for spec in specs:
        if not spec:
            raise UsageError("--load needs a file or a module")
        with blame(f"'{spec}'"):
            plugin = import_plugin(spec, include_dirs)
        loaded += [plugin, vars(plugin).get("__dialect__")]

    dialects: dict[str, type[Dialect]] = {}
    for dialect in _dialects_in(loaded):
        first = dialects.setdefault(dialect.DIALECT_NAMESPACE, dialect)
        if first is not dialect:
            raise UsageError(
                f"{first.__module__}.{first.__qualname__} and {dialect.__module__}.{dialect.__qualname__} "
                f"both define the dialect '{dialect.DIALECT_NAMESPACE}'; load only one of them"
            )
    return list(dialects.values())


def import_plugin(spec: str, include_dirs: Sequence[str] = ()) -> ModuleType:
    """Returns the module that `--load` names. It runs only the first time."""
    if spec.endswith(".td"):
        from ..tablegen.api import load_tablegen

        module = ModuleType(spec)
        vars(module).update(__file__=spec, __dialect__=load_tablegen(spec, include_dirs))
        return module
    return _import_file(Path(spec)) if _is_path(spec) else _import_module(spec)


def _is_path(spec: str) -> bool:
    return spec.endswith(".py") or not all(part.isidentifier() for part in spec.split("."))


def _import_module(name: str) -> ModuleType:
    _search_in(Path.cwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    """Imports a file under the name that its neighbours know it by, so that it runs only once."""
    path = path.resolve()
    file = path / "__init__.py" if path.is_dir() else path
    if not file.is_file():
        raise UsageError(f"there is no file {file}")
    if file.suffix != ".py":
        raise UsageError("a plug-in is a Python module, or a file whose name ends in .py or .td")

    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").is_file() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    _search_in(root)
    name = ".".join(parts)
    if not any("." in part for part in parts) and _leads_to(name, file):
        return importlib.import_module(name)

    # Another module has the name, as for a file called `types.py` or two called `passes.py`.
    name = f"{file.stem}@{file.parent}".replace(".", "_")
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _leads_to(name: str, file: Path) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # `__main__` has no spec.
        return False
    return spec is not None and spec.origin is not None and Path(spec.origin).resolve() == file


def _search_in(folder: Path) -> None:
    # Last, so that a neighbour called `token.py` does not replace the module that Python itself needs.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _dialects_in(plugins: Sequence[object]) -> list[type[Dialect]]:
    """Returns the dialects among `plugins`, and in the modules that those are, import or come from."""
    if "mlir_lathe.dialect.dialect" not in sys.modules:  # Then nobody has defined one.
        return []
    from ..dialect.dialect import Dialect

    pending, modules, reached = list(plugins), set(), set()
    while pending:
        value = pending.pop()
        reached.add(id(value))
        name = _module_name_of(value)
        if name in sys.modules and name not in modules and not _is_library(name):
            modules.add(name)
            pending.extend(getattr(sys.modules[name], "__dict__", {}).values())
    return [dialect for dialect in subclasses(Dialect) if id(dialect) in reached]


def subclasses(base: type[_Base]) -> Iterator[type[_Base]]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from subclasses(subclass)


def _module_name_of(value: object) -> str:
    # By exact type, since asking a lazy proxy for its class or name would make it do its work.
    if type(value) is ModuleType:
        return value.__name__
    return str(value.__module__) if issubclass(type(value), (type, FunctionType)) else ""


def _is_library(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    return package in ("mlir", "mlir_lathe") or package in sys.stdlib_module_names


@contextmanager
def blame(plugin: str) -> Iterator[None]:
    """Turns whatever a plug-in raises into one line that names the place."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {plugin}: {_describe(error)}") from error


def _describe(error: BaseException) -> str:
    import traceback

    if isinstance(error, SyntaxError) and error.filename and os.path.isfile(error.filename):
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    text = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
    places = [
        f"{frame.f_code.co_filename}:{line}: "
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not _is_library(frame.f_globals.get("__name__", ""))
    ]
    return "".join(places[-1:]) + text
