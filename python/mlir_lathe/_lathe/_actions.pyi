from collections.abc import Callable, Iterator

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
    def position_of(self, op: ir.Operation) -> int | None: ...
    def casualties(self, later: Census) -> list[tuple[int, bool]]: ...
    def erased_dead_code(self, later: Census) -> list[tuple[str, ir.Location]]: ...

class Absence:
    def __init__(self, root: object, positions: list[int]) -> None: ...
    def end(self) -> None: ...

def may_stop_threads(context: ir.Context) -> bool: ...
def ops_under(root: object) -> list[ir.Operation]: ...
def copy_module(module: object) -> ir.Module: ...
def digest(root: object, locations: bool) -> tuple[int, int, bool]:
    """A hash, the number of ops, and whether `root` uses nothing from outside."""

def replay_folds(
    copy: ir.Module, casualties: list[tuple[int, bool]], limit: int
) -> list[tuple[str, tuple[str, ir.Location]]]: ...
