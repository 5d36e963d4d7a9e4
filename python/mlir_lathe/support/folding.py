"""Holds back the folders of our own drivers while they run a user's `lowering=`.

A wrong folder would otherwise be applied to the original as well, and the two would agree.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlir import ir

from .. import _lathe

# By context and not by thread, since a pipeline's passes may run on MLIR's threads.
_contexts: list[ir.Context] = []


@contextmanager
def held_back(context: ir.Context) -> Iterator[None]:
    _contexts.append(context)
    try:
        yield
    finally:
        _contexts.remove(context)


def is_held_back(op: Any) -> bool:
    return bool(_contexts) and _lathe.context_of(op) in _contexts
