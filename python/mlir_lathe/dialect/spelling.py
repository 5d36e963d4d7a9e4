"""Refuses a method that was meant to be a hook, since MLIR would silently never call it."""

from __future__ import annotations

import difflib
import functools
import inspect
from collections.abc import Mapping
from types import CodeType
from typing import Any

from mlir import ir

from ..support.errors import UsageError

# What the hooks are called in C++, or are easily taken to be called.
_OTHER_NAMES = {
    "canonicalizationpatterns": "get_canonicalization_patterns",
    "inferresulttypes": "infer_return_types",
    "infertypes": "infer_return_types",
    "isspeculative": "is_speculatable",
    "parse": "parse_assembly",
    "print": "print_assembly",
}
# A short name says too little by itself, so the method must also have such a parameter.
_TELLING_PARAMETERS = {"fold": {"adaptor"}, "parse": {"parser", "p"}, "print": {"printer", "p"}}


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


@functools.cache
def _similarity(first: str, second: str) -> float:
    matcher = difflib.SequenceMatcher(None, first, second)
    return matcher.ratio() if matcher.real_quick_ratio() >= 0.7 and matcher.quick_ratio() >= 0.7 else 0


def _resembles(name: str, hook: str, parameters: set[str]) -> bool:
    plain = _plain(name)
    if _OTHER_NAMES.get(plain) == hook:
        return plain not in _TELLING_PARAMETERS or bool(parameters & _TELLING_PARAMETERS[plain])
    if hook in _TELLING_PARAMETERS:
        return bool(parameters & _TELLING_PARAMETERS[hook]) and _similarity(plain, _plain(hook)) >= 0.7
    return _similarity(plain, _plain(hook)) >= 0.87


@functools.lru_cache(maxsize=1024)
def _resembled(name: str, code: CodeType, hooks: tuple[str, ...]) -> list[str]:
    """Many classes may share a method, so this is asked once for each."""
    parameters = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    return [hook for hook in hooks if _resembles(name, hook, parameters)]


def takes(function: Any, arguments: tuple[str, ...]) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    return True


def check_spelling(cls: type, hooks: Mapping[str, tuple[str, ...] | None]) -> None:
    """`hooks` has the arguments of each, or None where they vary. A method that another uses is a helper."""
    upstream = {*ir.OpView.__mro__, *ir.Type.__mro__, *ir.Attribute.__mro__}
    functions = {
        name: function
        for base in reversed(cls.__mro__)
        if base not in upstream
        for name, member in vars(base).items()
        if inspect.isfunction(function := getattr(member, "__func__", member))
    }
    used = {name for function in functions.values() for name in function.__code__.co_names}
    for name, function in functions.items():
        if name[0] == "_" or name in hooks or name in used:
            continue
        if name == "canonicalize" and "get_canonicalization_patterns" in hooks:
            raise UsageError(
                "MLIR would never call canonicalize(). Make it a pattern, and return that from a static "
                "get_canonicalization_patterns()"
            )
        for hook in _resembled(name, function.__code__, tuple(hooks)):
            arguments = hooks[hook]
            if not hasattr(cls, hook) and (
                arguments is None or name == "parse" or takes(getattr(cls, name), arguments)
            ):
                raise UsageError(
                    f"MLIR would never call {name}(). Name it {hook}() if it is that hook, "
                    "and otherwise start its name with '_'"
                )
