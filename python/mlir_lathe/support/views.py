"""The arrays that read a context's memory."""

from mlir import ir

viewed: dict[int, ir.Context] = {}
"""The context of each live array that `to_numpy` has made of MLIR's memory, by the array's id."""


def has_views(context: ir.Context) -> bool:
    """Whether an array still reads memory of `context`, so that whoever owns that must not destroy it."""
    return context in list(viewed.values())
