from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from mlir import ir

_T = TypeVar("_T")
_Op: TypeAlias = ir.OpView | ir.Operation
_Root: TypeAlias = ir.Module | _Op
_Value: TypeAlias = ir.Value[Any]

class Library:
    def __init__(self, context: ir.Context, share_matching: bool) -> None: ...
    @property
    def context(self) -> ir.Context: ...
    @property
    def is_for_conversion(self) -> bool: ...
    def add_pattern(self, pattern: object, rewriter: type[RewriterBase], /) -> None: ...
    @property
    def roots(self) -> list[str | None]:
        """For each pattern, the name of the op that it matches, or None for any."""
    def release_context(self) -> None: ...
    def add_canonicalization_patterns(self) -> None: ...

class SharedHost:
    def interrupt(self) -> None: ...

class RewriterBase:
    @property
    def ip(self) -> ir.InsertionPoint:
        """Where new ops go: before the matched op, unless a `with` has moved it."""
    def create(
        self,
        name: str | type[ir.OpView],
        operands: Iterable[_Value | _Op] | None = None,
        results: Iterable[ir.Type] | None = None,
        attributes: dict[str, ir.Attribute] | None = None,
        *,
        successors: Iterable[ir.Block] | None = None,
        regions: int = 0,
        loc: ir.Location | None = None,
    ) -> ir.OpView:
        """Builds an op, faster than its builder would. Without `results`, their types are inferred."""
    def clone(self, op: _Op, mapping: dict[_Value, _Value] | None = None) -> ir.OpView:
        """Inserts a copy of `op`. `mapping` substitutes operands, and gains the values that are copied."""
    def replace_op(self, op: _Op, values: _Op | _Value | Iterable[_Value | _Op]) -> None:
        """Replaces the uses of the results of `op`, and erases it."""
    def erase_op(self, op: _Op) -> None:
        """Erases an op whose results have no uses."""
    def erase_block(self, block: ir.Block) -> None:
        """Erases a block that nothing outside it refers to."""
    def no_match(self, reason: object = "") -> None:
        """Declines, with a reason for traces and findings. Return it: `return rewriter.no_match(...)`."""
    def _check(self) -> None: ...
    def _replace_uses(self, old: _Value, new: _Value, uses: Iterable[ir.OpOperand] | None, /) -> None: ...
    def _move_op(self, op: _Op, block: ir.Block, before: _Op | None, /) -> None: ...
    def _move_block(self, block: ir.Block, region: ir.Region, before: ir.Block | None, /) -> None: ...
    def _split_block(self, block: ir.Block, before: _Op | None, /) -> ir.Block: ...
    def _inline_block(
        self, source: ir.Block, block: ir.Block, before: _Op | None, arguments: Iterable[_Value], /
    ) -> None: ...
    def _inline_region(self, source: ir.Region, region: ir.Region, before: ir.Block | None, /) -> None: ...
    def _clone_region(
        self,
        source: ir.Region,
        region: ir.Region,
        before: ir.Block | None,
        mapping: dict[_Value, _Value] | None,
        /,
    ) -> None: ...
    def _start_modification(self, op: _Op, /) -> None: ...
    def _finish_modification(self, op: _Op, /) -> None: ...

def context_of(op: _Root, /) -> ir.Context: ...
def count_registered_ops(context: ir.Context, /) -> int: ...
def rehearse_pattern(pattern: object, op: _Op, /) -> str | None: ...
def describe_location(location: ir.Location, /) -> str: ...
def apply_greedily(
    op: _Root, job: object, config: Sequence[object], must_converge: bool, /
) -> tuple[Any, Any]: ...
def independent_ops(op: _Root, /) -> list[ir.Operation]: ...
def share_out(op: _Root, library: Library, verifies: bool, work: Callable[[], _T], /) -> _T: ...
def apply_to_share(
    ops: Sequence[_Op],
    job: object,
    config: Sequence[object],
    host: SharedHost,
    are_all_done: Callable[[bool], bool],
    /,
) -> tuple[Any, Any]: ...
def apply_to_ops(ops: Sequence[_Root], job: object, config: Sequence[object], /) -> tuple[Any, Any]: ...
def walk_and_apply(op: _Root, job: object, /) -> tuple[Any, Any]: ...
