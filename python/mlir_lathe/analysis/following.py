"""What the analyses share that keep their answers while the IR changes."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import AnyOp, Value, block_of, describe, why_invalid

Key: TypeAlias = int
"""Stands for an op, a block or a value. Unlike a handle, it keeps no IR alive."""

_Answer = TypeVar("_Answer")


class Changes(NamedTuple):
    blocks: list[ir.Block]
    """Those that are new or have moved."""
    placed: list[ir.OpView]
    """The ops that are new or have moved, with all that is in them."""
    modified: list[ir.OpView]
    lost_edge: bool
    """Whether a branch or a call has gone."""


class Follower(threading.local):
    """What an analysis knows of some scopes. It looks at the changes in those with the next question, when
    the IR is whole again. Each thread has its own, as the IR of another may be amid a rewrite."""

    minds_moves = False
    """Whether to start anew after one of MLIR's patterns, which move ops without notice."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.log = _lathe.ChangeLog(self.minds_moves)
        self._is_busy = False

    def reset(self) -> None:
        """Forgets everything. The first question begins with this."""
        raise NotImplementedError

    def update(self, changes: Changes) -> None:
        raise NotImplementedError

    def ask(self, question: Callable[..., _Answer], *arguments: object) -> _Answer:
        if self._is_busy:
            raise UsageError(f"{self.name} asks itself while it runs; use what it is given")
        self._is_busy = True
        try:
            changes = self.log.take()
            if changes is None:
                self.reset()
            elif any(changes):
                self.update(Changes(*changes))
            return question(*arguments)
        except BaseException:
            # What is known may be half updated. A new log has missed everything.
            self.log = _lathe.ChangeLog(self.minds_moves)
            raise
        finally:
            self._is_busy = False


def scope_around(value: Value, whole: bool) -> ir.OpView:
    """The function that `value` is in, or if `whole` the module."""
    block = block_of(value)
    return _lathe.scope_of(value.owner if block is None else block.region.owner, whole)


def stray_use(user: AnyOp, scope: AnyOp) -> UsageError:
    return UsageError(
        f"{describe(user)} uses a value of {describe(scope)} but is not in it; insert or erase it first"
    )


def check_analyzable(scope: ir.OpView) -> None:
    """MLIR's analyses take it for granted that their IR is valid and complete."""
    if not _lathe.has_trait(scope, "IsolatedFromAbove"):
        raise UsageError(f"{describe(scope)} is in no function or module; insert it before you ask about it")
    if (complaint := why_invalid(scope)) is not None:
        raise UsageError(
            "this analysis needs IR that verifies, so a pattern should ask before it changes anything: "
            + complaint
        )
    if (user := _lathe.stray_user(scope)) is not None:
        raise stray_use(user, scope)
