from collections.abc import Callable
from typing import Any

from mlir import ir

from ._rewrite import Library, RewriterBase

def pattern_descriptors(context: ir.Context, /) -> dict[str, list[str]]: ...
def add_described_set(library: Library, name: str, descriptor: ir.Operation, /) -> None: ...
def add_extra_set(
    library: Library, name: str, control: Callable[[ir.OpOperand], object] | None, roots: list[str] | None, /
) -> None: ...
def reduces_in_parts(op: object, /) -> bool: ...
def iteration_domain(op: object, /) -> list[tuple[int | None, bool]]: ...
def tile(
    rewriter: RewriterBase,
    op: object,
    sizes: list[int | ir.Value[Any]],
    interchange: list[int],
    parallel: bool,
    producers: list[ir.OpView],
    fuse_destinations: bool,
    /,
) -> tuple[list[ir.OpView], list[ir.OpView]]: ...
