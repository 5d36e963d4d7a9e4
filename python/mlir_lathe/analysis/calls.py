"""Symbols, and which function calls which."""

from __future__ import annotations

from mlir import ir

from .. import _lathe
from ..support.walking import AnyOp
from .cache import Cache

_calls = Cache(_lathe.Calls)


def lookup_symbol(op: AnyOp | ir.Module, name: str | ir.Attribute) -> ir.OpView | None:
    """What `name`, or a symbol reference, stands for in the closest symbol table at or around `op`."""
    if isinstance(name, ir.StringAttr):
        name = name.value
    if isinstance(name, str):
        name = ir.FlatSymbolRefAttr.get(name.removeprefix("@"), _lathe.context_of(op))
    return _lathe.lookup_symbol(op, name)


def symbol_uses(symbol: AnyOp) -> list[ir.OpView] | None:
    """The ops that refer to `symbol`, or None if an unregistered op with a region may hide some."""
    return _lathe.symbol_uses(symbol)


def callee(call: AnyOp) -> ir.OpView | None:
    """The function that `call` calls, or None if that is not known, as in an indirect call."""
    return _lathe.callee(call)


def callees(function: AnyOp) -> list[ir.OpView | None]:
    """The functions that `function` calls, each once. None among them stands for any that are not known."""
    return _calls[_lathe.Scope.of_op(function)].edges(function, False)


def callers(function: AnyOp) -> list[ir.OpView]:
    """The functions that call `function` by name, each once."""
    return _calls[_lathe.Scope.of_uses(function)].edges(function, True)


def call_order(module: AnyOp | ir.Module) -> list[list[ir.OpView]]:
    """The functions with bodies in `module`, callees first. Those that call each other share a list."""
    return _calls[_lathe.Scope.of_op(module)].components()
