"""What a campaign tests. It all goes to the workers."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mlir import ir

from ..dialect.dialect import Dialect
from ..external.tool import ToolPasses
from ..support.pipelines import Transform, anchored
from ..validate.options import Options


@dataclass
class World:
    """Gives each process the context in which programs are read."""

    dialects: Sequence[type[Dialect]] = ()
    prepare: Callable[[], Sequence[type[Dialect]]] | None = None
    """Loads the plug-ins on a worker, and returns their dialects."""
    allows_unregistered: bool = False
    context: ir.Context | None = None
    """The caller's, which only its own children can use."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "context": None}

    def all_dialects(self) -> list[type[Dialect]]:
        return [*self.dialects, *(self.prepare() if self.prepare else ())]

    def get_context(self) -> ir.Context:
        if self.context is None:
            self.context = ir.Context()
            self.context.enable_multithreading(False)
            for dialect in self.all_dialects():
                dialect.load(self.context)
        self.context.allow_unregistered_dialects |= self.allows_unregistered
        return self.context

    def parse(self, text: str) -> ir.Module:
        return ir.Module.parse(text, self.get_context())

    def enter(self) -> None:
        """For a child process, which stays in the context until it ends."""
        self.get_context().__enter__()
        ir.Location.unknown().__enter__()


@dataclass(frozen=True)
class Target:
    transform: Transform
    options: Options = field(default_factory=Options)
    """Those of the check."""
    world: World = field(default_factory=World)
    flags: tuple[str, ...] = ()
    """What `lathe-opt` needs to know the passes, such as `--load`."""

    @property
    def is_external(self) -> bool:
        return isinstance(self.transform, ToolPasses)

    @property
    def label(self) -> str:
        """Tells it from the others in the campaign, and is the same in the next one."""
        if isinstance(self.transform, str | ToolPasses):
            return " ".join([str(self.transform), *self.flags])
        return getattr(self.transform, "__qualname__", type(self.transform).__name__)

    def commands(self, checks_results: bool) -> list[str]:
        """The RUN lines of a test that fails as long as its fault is there."""
        transform, options = self.transform, self.options
        flags = ["finite-inputs"] * options.finite_inputs
        flags += [f"tolerance={options.tolerance}"] * (options.tolerance is not None)
        if isinstance(transform, ToolPasses):
            if isinstance(options.lowering, ToolPasses):
                flags.append(f"lowering={shlex.join(options.lowering.flags)}")
            check = shlex.join(["lathe-check", "%s", *(f"--{flag}" for flag in flags)])
            return [transform.command("%s"), *[check] * checks_results]
        words = ["lathe-opt", "%s", *self.flags]
        if isinstance(transform, str):
            pipeline = " ".join(transform.split())
            words.append(f"--pass-pipeline={anchored(pipeline)}")
        if checks_results:
            words += ["--check-results", *(f"--check-results-{flag}" for flag in flags)]
            words += [f"--lowering-pipeline={options.lowering}"] * isinstance(options.lowering, str)
        return [shlex.join(words) + " %{passes}" * (not isinstance(transform, str))]
