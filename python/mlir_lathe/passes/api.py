"""Passes written in Python."""

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

from mlir import ir

from ..support.errors import UsageError
from ..support.redefinition import Origin
from .options import PassOption, options_of
from .registry import PythonPass, add_pass, find_pass

_Function = TypeVar("_Function", bound=Callable[..., object])


def register_pass(
    name: str,
    *,
    op: str | type[ir.OpView] | None = None,
    description: str | None = None,
    replace: bool = False,
) -> Callable[[_Function], _Function]:
    """Returns a decorator that makes a function a pass, for `PassManager.parse` and `lathe-opt`.

    The function takes the op to transform. Each further parameter is an option of the pass.

    Args:
        name: What pipelines call the pass, such as `fuse-buffers`.
        op: The name or class of the op that the pass runs on. By default it runs on any op.
        description: Its line in `--help`. By default, the first line of the docstring.
        replace: Whether to replace a Python pass that has this name. Running a notebook's cell again does
            so by itself.
    """
    if not isinstance(name, str):
        raise UsageError('register_pass takes the name of the pass: write @register_pass("my-pass")')
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise UsageError(f"'{name}' cannot name a pass: use letters, digits, '-', '_' and '.'")
    op_name = _name_of(op)

    def register(function: _Function) -> _Function:
        old = find_pass(name)
        origin = Origin.of(function)
        if old and not replace and not origin.repeats(old.origin):
            if (old.function, old.op_name) == (function, op_name):
                return function
            raise UsageError(
                f"a pass named '{name}' is already registered{_place_of(old.function)}; "
                "choose another name, or pass replace=True"
            )
        new = PythonPass(name, op_name, function, _checked_options(name, function), origin)
        summary = (inspect.getdoc(function) or "").partition("\n")[0] if description is None else description
        add_pass(new, summary)
        return function

    return register


def _name_of(op: object) -> str | None:
    name = getattr(op, "OPERATION_NAME", op)
    if name is None or name == "any":
        return None
    if not isinstance(name, str) or "." not in name:
        raise UsageError(f"op= takes an op class or a full op name such as 'func.func', not {op!r}")
    return name


def _checked_options(name: str, function: Callable[..., object]) -> list[PassOption]:
    try:
        if not callable(function) or inspect.isclass(function):
            raise UsageError(f"expected a function, got {function!r}")
        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            raise UsageError("calling a generator or an async function would not run its body")
        options = options_of(function)
        if len({option.name for option in options} - {""}) < len(options):
            raise UsageError("its options need names that differ in more than outer underscores")
    except UsageError as error:
        raise UsageError(f"pass '{name}': {error}") from None
    return options


def _place_of(function: object) -> str:
    code = getattr(function, "__code__", None)
    return f" at {code.co_filename}:{code.co_firstlineno}" if code else ""
