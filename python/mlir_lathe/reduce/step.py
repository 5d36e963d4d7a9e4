"""What the search knows about a kind of step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mlir import ir


class StepFailed(Exception):
    """A pass or a driver gave up, so there is no candidate."""


@dataclass(frozen=True)
class Step:
    """One way to make a module smaller. The search chooses where; the verifier and the test judge."""

    name: str
    sites: Callable[[ir.Operation], Sequence[Any]]
    """Lists the places in a module where the step may apply, in the order that they print."""
    apply: Callable[[ir.Operation, Sequence[Any]], None]
    """Changes the module at some consecutive sites. The result need not be valid."""

    def run(self, module: ir.Module, start: int, stop: int) -> None:
        with module.context, ir.Location.unknown():
            self.apply(module.operation, self.sites(module.operation)[start:stop])
