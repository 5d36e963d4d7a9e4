"""An index of who refers to which name. What a name stands for is left to the caller."""

from __future__ import annotations

from collections import defaultdict
from typing import TypeAlias

from mlir import ir

from .. import _lathe
from ..support.walking import AnyOp, ops_under, parent_of, with_ancestors
from .following import Changes, Follower, Key

Path: TypeAlias = tuple[bytes, ...]
"""The names in a symbol reference."""
_Edge: TypeAlias = tuple[Key, Path | Key | None]
"""A caller, and a reference, a function or an unknown target."""


def name_of(symbol: AnyOp) -> bytes | None:
    attributes = symbol.operation.attributes
    name = attributes["sym_name"] if "sym_name" in attributes else None  # noqa: SIM401  # It is no dict.
    return name.value_bytes if isinstance(name, ir.StringAttr) else None


def is_function(op: AnyOp) -> bool:
    return _lathe.has_trait(op, "CallableOpInterface")


def function_around(op: AnyOp) -> ir.Operation | None:
    parent = parent_of(op)
    return None if parent is None else next(filter(is_function, with_ancestors(parent)), None)


def _paths_in(op: AnyOp) -> list[Path]:
    return [tuple(_lathe.names_in(reference)) for reference in _lathe.symbols_in(op)]


def _is_in(scope: AnyOp, op: AnyOp | None) -> bool:
    return op is not None and scope.operation in with_ancestors(op)


class SymbolUsers(Follower):
    """Nothing leaves its lists with a change. An op in one counts only if it still is what the list says."""

    def reset(self) -> None:
        self._unregistered: set[Key] = set()
        # The dicts without values are ordered sets.
        self._users: defaultdict[bytes, dict[Key, None]] = defaultdict(dict)
        self._calls: defaultdict[_Edge, list[Key]] = defaultdict(list)
        self._outgoing: defaultdict[Key, dict[_Edge, None]] = defaultdict(dict)
        self._incoming: defaultdict[bytes | Key | None, dict[_Edge, None]] = defaultdict(dict)

    def update(self, changes: Changes) -> None:
        for op in changes.placed + changes.modified:
            self._add(op.operation)

    def _watch(self, scope: AnyOp) -> None:
        if self.log.watch(scope):
            for op in ops_under(scope.operation):
                self._add(op)

    def _add(self, op: ir.Operation) -> None:
        if len(op.regions) == 1 and not op.context.is_registered_operation(op.name):
            self._unregistered.add(self.log.key(op))
        for path in _paths_in(op):
            for name in path:
                self._users[name][self.log.key(op)] = None
        if (edge := self._edge_of(op)) is not None:
            caller, target = edge
            self._calls[edge].append(self.log.key(op))
            self._outgoing[caller][edge] = None
            self._incoming[target[-1] if isinstance(target, tuple) else target][edge] = None

    def _edge_of(self, op: AnyOp | None) -> _Edge | None:
        """None unless `op` is a call in a function."""
        if op is None or not _lathe.has_trait(op, "CallOpInterface"):
            return None
        if (caller := function_around(op)) is None:
            return None
        target = _lathe.call_target(op)
        if isinstance(target, ir.Attribute):
            return self.log.key(caller), tuple(_lathe.names_in(target))
        return self.log.key(caller), self.log.key(target) if target is not None and is_function(
            target
        ) else None

    def uses(self, name: bytes, scope: AnyOp) -> list[tuple[ir.OpView, Path]] | None:
        """The ops in `scope` with a reference that has `name` in it, and that reference as far as the name.

        None if an unregistered op with a region may hide some.
        """
        self._watch(scope)
        if any(_is_in(scope, self.log.find(key)) for key in self._unregistered):
            return None
        found = [
            (op, path[: depth + 1])
            for op in map(self.log.find, self._users[name])
            if op is not None
            for path in _paths_in(op)
            for depth, part in enumerate(path)
            if part == name
        ]
        self._users[name] = dict.fromkeys(self.log.key(op) for op, _ in found)
        return [(op, path) for op, path in found if _is_in(scope, parent_of(op))]

    # Of the calls that one function makes to one target, these return just one.

    def calls_to(self, function: AnyOp, scope: AnyOp) -> list[ir.OpView]:
        self._watch(scope)
        calls = self._pick_calls(self._incoming[self.log.key(function)])
        if (name := name_of(function)) is not None:
            calls += self._pick_calls(self._incoming[name])
        return [call for call in calls if _is_in(scope, call)]

    def calls_in(self, function: AnyOp) -> list[ir.OpView]:
        self._watch(function)
        return self._pick_calls(self._outgoing[self.log.key(function)])

    def _pick_calls(self, edges: dict[_Edge, None]) -> list[ir.OpView]:
        picked = []
        for edge in list(edges):
            calls = self._calls[edge]
            while calls and self._edge_of(self.log.find(calls[-1])) != edge:
                calls.pop()
            if calls:
                picked.append(self.log.find(calls[-1]))
            else:
                del edges[edge]
        return picked
