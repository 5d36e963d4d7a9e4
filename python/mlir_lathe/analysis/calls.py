"""Symbols, and which function calls which."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from .. import _lathe
from ..support.walking import AnyOp, has_body, ops_under


def lookup_symbol(op: AnyOp | ir.Module, name: str | ir.Attribute) -> ir.OpView | None:
    """What `name`, or a symbol reference, stands for in the closest symbol table at or around `op`."""
    if isinstance(name, ir.StringAttr):
        name = name.value
    if isinstance(name, str):
        name = ir.FlatSymbolRefAttr.get(name.removeprefix("@"), _lathe.context_of(op))
    return _lathe.lookup_symbol(op, name)


def symbol_uses(symbol: AnyOp) -> list[ir.OpView] | None:
    """The ops that refer to `symbol`, or None if an unregistered op with a region may hide some."""
    uses = _lathe.uses_of_name(symbol)
    if uses is None:
        return None
    # The attributes of a symbol table refer to the symbols around it.
    return list(dict.fromkeys(op for op, name in uses if lookup_symbol(op.parent or op, name) == symbol))


def callee(call: AnyOp) -> ir.OpView | None:
    """The function that `call` calls, or None if that is not known, as in an indirect call."""
    target = _lathe.call_target(call)
    found = lookup_symbol(call, target) if isinstance(target, ir.Attribute) else target
    return found if found is not None and _lathe.is_function(found) else None


def callees(function: AnyOp) -> list[ir.OpView | None]:
    """The functions that `function` calls, each once. None among them stands for any that are not known."""
    return list(dict.fromkeys(map(callee, _lathe.calls_at(function, False))))


def callers(function: AnyOp) -> list[ir.OpView]:
    """The functions that call `function` by name, each once."""
    calls = _lathe.calls_at(function, True)
    return list(dict.fromkeys(_function_around(call) for call in calls if callee(call) == function))


def _function_around(op: AnyOp) -> ir.OpView:
    parent = op.parent
    assert parent is not None
    return parent.opview if _lathe.is_function(parent) else _function_around(parent)


def call_order(module: AnyOp | ir.Module) -> list[list[ir.OpView]]:
    """The functions with bodies in `module`, callees first. Those that call each other share a list."""
    functions = [op.opview for op in ops_under(module.operation) if _lathe.is_function(op) and has_body(op)]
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
