"""What the search knows about a kind of step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mlir import ir

from .. import _lathe


class StepFailed(Exception):
    """A step gave up on these sites, so there is no candidate."""


class Step(NamedTuple):
    """One way to make a module smaller. The search chooses where; the verifier and the test judge."""

    name: str
    sites: Callable[[ir.Operation], Sequence[Any]]
    """Lists the places in a module where the step may apply, in the order that they print."""
    apply: Callable[[ir.Operation, Sequence[Any]], None]
    """Changes the module at some consecutive sites. The result need not be valid.

    If it changes nothing, no smaller chunk of those sites is tried. To give up, it raises `StepFailed`.
    """

    def run(self, module: ir.Module, start: int, stop: int) -> ir.Module:
        """Returns a clone of `module` with the step applied to a range of its sites."""
        with module.context, ir.Location.unknown():
            clone = _lathe.copy_module(module.operation)
            self.apply(clone.operation, self.sites(clone.operation)[start:stop])
        return clone
