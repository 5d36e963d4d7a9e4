"""The Python passes that MLIR knows. Each import of the package adds one, so this imports little."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.pipelines import is_pipeline_stopped, keep_for_caller, python_passes
from ..support.redefinition import Origin
from .diagnostics import emit_exception

if TYPE_CHECKING:
    from .options import PassOption


class PythonPass(NamedTuple):
    name: str
    op_name: str | None
    function: Callable[..., object]
    options: Sequence[PassOption]
    origin: Origin

    def parse_options(self, texts: Sequence[Sequence[str]]) -> dict[str, object]:
        try:
            return {
                option.parameter: option.parse(text) for option, text in zip(self.options, texts, strict=True)
            }
        except UsageError as error:
            raise UsageError(f"pass '{self.name}': {error}") from None

    def run(self, op: ir.OpView, texts: Sequence[Sequence[str]]) -> bool:
        """Called by MLIR. Returns whether the pass succeeded."""
        if is_pipeline_stopped():
            return False
        location = op.location
        try:
            self.function(op, **self.parse_options(texts))
        except BaseException as error:
            keep_for_caller(error)
            emit_exception(error, self.name, location)
            return False
        return True


# The extension knows a pass by its index here. Replaced ones stay, since a pipeline may still have them.
_passes: list[PythonPass] = []


def add_pass(new: PythonPass, summary: str) -> None:
    options = [
        (
            option.name,
            option.scalar.name,
            option.description,
            bool(option.container),
            option.default_texts(),
        )
        for option in new.options
    ]
    _lathe.register_pass(len(_passes), new.name, summary, new.op_name, options)
    _passes.append(new)
    python_passes.add(new.name)


def find_pass(name: str | None) -> PythonPass | None:
    return next((known for known in reversed(_passes) if known.name == name), None)


def function_of_pass(name: str | None) -> Callable[..., object] | None:
    """Returns None unless this is the name of a Python pass."""
    known = find_pass(name)
    return None if known is None else known.function
