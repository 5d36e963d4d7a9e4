"""MLIR's actions: each pass, greedy iteration, conversion and attempt of a pattern, in any pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeAlias, cast

from mlir import ir

from .. import _lathe
from ..events.records import Op, PatternId
from ..support.pipelines import is_pipeline_running
from .observe import DriverListener, driver_listener

Around: TypeAlias = Iterator[bool | None]
"""A generator that yields once. The action happens there, unless it yields False."""


def sketch(op: ir.Operation | ir.OpView) -> Op:
    return Op(op.operation.name, op.location)


def unobserved() -> Around:
    yield True


class ActionListener(DriverListener):
    """An op that a method is given may be gone after its `yield`. Folds are not actions."""

    def around_pass(self, name: str, text: str, op: ir.Operation) -> Around:
        """`text` has the options too. Both are empty for what runs nested pipelines."""
        return unobserved()

    def around_iteration(self, number: int) -> Around:
        """One scan by the greedy driver. They count from 1."""
        return unobserved()

    def around_conversion(self) -> Around:
        return unobserved()

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        """The pattern may decline. In a conversion, the attempts on the ops that it makes are inside."""
        return unobserved()

    def around_user_pattern(self, pattern: PatternId) -> Around:
        """Inside an attempt, which may stand for several of the user's patterns and knows no source."""
        return unobserved()

    def around_transform(self, op: ir.Operation) -> Around:
        """`op` is of the transform dialect. The ops, passes and patterns that it runs are inside."""
        return unobserved()

    def around_transform_failure(self, op: ir.Operation, message: str) -> Around:
        """Follows a transform op that has failed. It has a `message` if a script may silence that."""
        return unobserved()

    def dispatch(self, tag: str, name: str, detail: str, op: ir.Operation) -> Around:
        match tag:
            case "apply-pattern":
                return self.around_attempt(PatternId.read((name, "", op.name)), op)
            case "user-pattern":
                return self.around_user_pattern(PatternId(name, detail))
            case "apply-transform":
                return self.around_transform(op)
            case "transform-failure":
                return self.around_transform_failure(op, name)
            case "pass-execution":
                if name == "transform-interpreter":
                    _lathe.announce_transforms(op.context)  # The pipeline may only now have loaded them.
                return self.around_pass(name, detail, op)
            case "GreedyPatternRewriteIteration":
                return self.around_iteration(int(name.removeprefix(tag).strip("()")))
            case "apply-conversion":
                return self.around_conversion()
        return unobserved()


@contextmanager
def listening(context: ir.Context, listener: ActionListener) -> Iterator[_lathe.Listening]:
    """Tells `listener` what this thread does in `context`, and keeps passes on this thread if it can.

    An exception from the listener skips the remaining passes and greedy patterns, and is raised at the end.
    """
    with ExitStack() as stack:
        # MLIR aborts if threading is switched while a pipeline runs.
        if _lathe.may_stop_threads(context) and not is_pipeline_running():
            context.enable_multithreading(False)
            stack.callback(context.enable_multithreading, True)
        _lathe.announce_transforms(context)
        scope = _lathe.Listening(context, listener.dispatch)
        stack.callback(scope.close)
        stack.callback(driver_listener.reset, driver_listener.set(listener))
        yield scope


def on_diagnostics(
    context: ir.Context, handle: Callable[[ir.Diagnostic], bool]
) -> AbstractContextManager[object]:
    """`handle` returns whether to keep the diagnostic from the handlers before it."""
    return cast(AbstractContextManager[object], context.attach_diagnostic_handler(handle))


def is_error(diagnostic: ir.Diagnostic) -> bool:
    return diagnostic.severity == ir.DiagnosticSeverity.ERROR


@contextmanager
def noting_errors(context: ir.Context) -> Iterator[list[ir.Location]]:
    """Lists where errors are reported meanwhile, and lets them through."""
    places: list[ir.Location] = []

    def note(diagnostic: ir.Diagnostic) -> bool:
        if is_error(diagnostic):
            places.append(diagnostic.location)
        return False

    with on_diagnostics(context, note):
        yield places
