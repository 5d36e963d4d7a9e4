"""A module before or after a transform, and what the user's lowering makes of it."""

from __future__ import annotations

import warnings
from functools import cached_property, partial

from mlir import ir

from .. import _lathe
from ..bisect.guarding import transformed_safely
from ..bisect.halfway import lowered_safely
from ..execute.evaluation import LOWERED_DIALECTS, can_evaluate
from ..report.actions import ActionListener, Around, listening
from ..report.report import RewriteError
from ..support.errors import DeadCodeWarning
from ..support.folding import held_back
from ..support.pipelines import Transform, transformed
from ..support.walking import checked_module, first_error, ops_under
from .options import Options
from .slices import Function, functions_of

_FOLDING_PASSES = ("canonicalize", "sccp")
_CASTS = ("builtin.unrealized_conversion_cast", "bufferization.to_")
"""A lowering may count on those passes to remove these."""


class Version:
    def __init__(self, module: ir.Module | ir.Operation, options: Options) -> None:
        self.module, self.options = module.operation, options
        self._owners = [module]
        self.sources = functions_of(self.module)

    def transformed(self, transform: Transform) -> Version:
        result = transformed_safely(self.module, transform, self.options.time_limit)
        checked_module(result, "after the transform, the check")
        return Version(result, self.options)

    @cached_property
    def _lowered(self) -> dict[str, Function] | str:
        if self.options.lowering is None:
            return self.sources
        lowering = partial(lowered_safely, self.options.lowering, self.options.time_limit)
        try:
            self._owners.append(lowered := _lower(self.module, lowering))
        except ir.MLIRError as error:
            return f"the lowering fails: {first_error(error)}"
        except RewriteError as error:
            return f"the lowering fails: {error.report.findings[0].summary}"
        return functions_of(lowered.operation)

    @cached_property
    def names(self) -> list[str]:
        """Its functions. Those of a user's dialect may be known as such only once they are lowered."""
        made = {} if isinstance(self._lowered, str) else self._lowered
        return [
            *self.sources,
            *(name for name in made if name not in self.sources and not made[name].is_private),
        ]

    def function(self, name: str) -> Function | str:
        """The lowered function, or why there is none."""
        if isinstance(self._lowered, str):
            return self._lowered
        return self._lowered.get(name, "the lowering removes it" if name in self.sources else "it is gone")

    def source(self, name: str) -> Function:
        found = self.sources.get(name) or self.function(name)
        assert isinstance(found, Function)
        return found

    def digest(self, name: str) -> object:
        """Equal for two versions that have the same function, with all that it refers to."""
        if name in self.sources:
            return self.sources[name].digest
        return _lathe.digest(self.module, locations=False)

    def is_helper(self, name: str) -> bool:
        return self.source(name).is_private and not all(self.source(each).is_private for each in self.names)


class _Skipper(ActionListener):
    """Leaves out the passes of MLIR's that are there to fold."""

    has_skipped = False

    def around_pass(self, name: str, text: str, op: ir.Operation) -> Around:
        skips = text.partition("{")[0] in _FOLDING_PASSES
        self.has_skipped |= skips
        yield not skips


def _can_run(op: ir.Operation, has_skipped: bool) -> bool:
    is_left_over = has_skipped and op.name.startswith(_CASTS)
    return not is_left_over and (op.name.startswith(LOWERED_DIALECTS) or can_evaluate(op))


def _lower(module: ir.Operation, lowering: Transform) -> ir.Module:
    """Lowers without folding, unless the lowering does not get through without."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeadCodeWarning)
        try:
            with held_back(module.context), listening(module.context, skipper := _Skipper()) as scope:
                scope.only_passes = True
                lowered = transformed(module, lowering)
            if all(_can_run(op, skipper.has_skipped) for op in ops_under(lowered.operation)):
                lowered.operation.verify()
                return lowered
        except (ir.MLIRError, RewriteError):
            pass
        lowered = transformed(module, lowering)
    lowered.operation.verify()
    return lowered
