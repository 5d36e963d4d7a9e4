from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mlir import ir

class Listening:
    """Until it is closed, calls `listener(tag, name, detail, op)` for each action of this thread."""

    only_passes: bool
    def __init__(
        self,
        context: ir.Context,
        listener: Callable[[str, str, str, ir.Operation], Iterator[bool | None]],
    ) -> None: ...
    def close(self) -> None:
        """Raises what the listener raised, if anything."""

class Census:
    """See `cpp/engine/actions/Census.h`."""

    def __init__(self, root: object, dead_code: bool = False) -> None: ...
    def position_of(self, address: int) -> int | None: ...
    def compare(self, later: Census, matched: int = 0) -> Iterable[Any]:
        """The events of `events.changes`. `later` must be up to date."""

    def erased_dead_code(self, later: Census) -> list[tuple[str, ir.Location]]: ...

class Mirror:
    """See `cpp/engine/trace/Mirror.h`."""

    def __init__(self, root: ir.Operation) -> None: ...
    def compare(self) -> None: ...
    def take_events(self) -> Iterable[Any]: ...
    def lookup(self, address: int, /) -> int: ...

def address_of(op_or_value: object, /) -> int: ...
def function_around(op: ir.Operation, /) -> str: ...
def may_stop_threads(context: ir.Context) -> bool: ...
def ops_under(root: object) -> list[ir.Operation]: ...
def copy_module(module: object) -> ir.Module: ...
def digest(root: object, locations: bool, addresses: bool = False) -> tuple[int, int, bool]:
    """A hash, the number of ops, and whether `root` uses nothing from outside."""

def fold_or_erase(op: ir.Operation, /) -> bool:
    """Gives `op` to the greedy driver without patterns, and returns whether that changed anything."""
