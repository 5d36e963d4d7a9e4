"""Symbols, and which function calls which."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import AnyOp, describe, has_body, ops_under, parent_of
from .symbol_users import SymbolUsers, function_around, is_function, name_of

_users = SymbolUsers("the search for the users of symbols")


def lookup_symbol(op: AnyOp | ir.Module, name: str | ir.Attribute) -> ir.OpView | None:
    """What `name`, or a symbol reference, stands for in the closest symbol table at or around `op`."""
    if isinstance(name, ir.StringAttr):
        return _follow(op, [name.value_bytes])
    if isinstance(name, str):
        return _follow(op, [name.removeprefix("@").encode()])
    if not isinstance(name, ir.Attribute) or name not in _lathe.symbols_in(name):
        raise UsageError(f"expected a name or a symbol reference, got {name!r}")
    return _follow(op, _lathe.names_in(name))


def _follow(op: AnyOp | ir.Module, path: Sequence[bytes]) -> ir.OpView | None:
    found = _lathe.symbol_named(op, path[0])
    for name in path[1:]:
        if found is None or not _lathe.has_trait(found, "SymbolTable"):
            return None
        found = _lathe.symbol_named(found, name)
    return found


def _scope_of_uses(symbol: AnyOp) -> ir.OpView:
    scope = _lathe.scope_of(symbol, True)
    if scope == symbol and parent_of(symbol) is not None:
        raise UsageError(
            f"a pass on {describe(symbol)} cannot look for its users, which are outside of it; "
            "run the pass on the op around it"
        )
    return scope


def _as_function(op: AnyOp) -> ir.OpView:
    function = _lathe.as_op(op)
    if not is_function(function):
        raise UsageError(f"{describe(function)} is not a function")
    return function


def symbol_uses(symbol: AnyOp) -> list[ir.OpView] | None:
    """The ops that refer to `symbol`, or None if an unregistered op with a region may hide some."""
    symbol = _lathe.as_op(symbol)
    if (name := name_of(symbol)) is None:
        raise UsageError(f"{describe(symbol)} is not a symbol")
    uses = _users.ask(_users.uses, name, _scope_of_uses(symbol))
    if uses is None:
        return None
    # The attributes of a symbol table refer to the symbols around it.
    return list(dict.fromkeys(op for op, path in uses if _follow(parent_of(op) or op, path) == symbol))


def callee(call: AnyOp) -> ir.OpView | None:
    """The function that `call` calls, or None if that is not known, as in an indirect call."""
    if not _lathe.has_trait(_lathe.as_op(call), "CallOpInterface"):
        raise UsageError(f"{describe(call)} is not a call")
    target = _lathe.call_target(call)
    found = _follow(call, _lathe.names_in(target)) if isinstance(target, ir.Attribute) else target
    return found if found is not None and is_function(found) else None


def callees(function: AnyOp) -> list[ir.OpView | None]:
    """The functions that `function` calls, each once. None among them stands for any that are not known."""
    return list(dict.fromkeys(map(callee, _users.ask(_users.calls_in, _as_function(function)))))


def callers(function: AnyOp) -> list[ir.OpView]:
    """The functions that call `function` by name, each once."""
    function = _as_function(function)
    calls = _users.ask(_users.calls_to, function, _scope_of_uses(function))
    found = dict.fromkeys(function_around(call) for call in calls if callee(call) == function)
    return [caller.opview for caller in found if caller is not None]


def call_order(module: AnyOp | ir.Module) -> list[list[ir.OpView]]:
    """The functions with bodies in `module`, callees first. Those that call each other share a list."""
    functions = [op.opview for op in ops_under(module.operation) if is_function(op) and has_body(op)]
    unseen = set(functions)
    # Gabow's search for strongly connected components, without recursion, as a chain of calls may be long.
    groups: list[list[ir.OpView]] = []
    ungrouped: dict[ir.OpView | None, int] = {}
    starts: list[int] = []
    path: list[tuple[ir.OpView | None, Iterator[ir.OpView | None]]] = [(None, iter(functions))]
    while path:
        function, rest = path[-1]
        for called in rest:
            if called is not None and called in unseen:
                unseen.remove(called)
                starts.append(ungrouped.setdefault(called, len(ungrouped)))
                path.append((called, iter(callees(called))))
                break
            while called in ungrouped and starts[-1] > ungrouped[called]:
                starts.pop()
        else:
            path.pop()
            if function is not None and starts[-1] == ungrouped[function]:
                members = [ungrouped.popitem()[0] for _ in range(len(ungrouped) - starts.pop())]
                groups.append([member for member in members if member is not None])
    return groups
