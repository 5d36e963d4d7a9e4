"""What a tool's passes do wrong on a module, and whether a smaller case still shows that."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from mlir import ir

from .. import _lathe
from ..external import generic
from ..external.process import Ending
from ..external.tool import ToolPasses
from ..external.watching import whereabouts
from ..report.report import RewriteError
from ..support.errors import UsageError
from ..support.programs import last_words
from ..validate.api import check_results, compare_results
from ..validate.report import Miscompile

Kind: TypeAlias = Literal["crash", "hang", "error", "miscompile"]
Shows: TypeAlias = Callable[[ir.Module, ToolPasses], bool]

# Most candidates of a hang hang too, and each takes the whole limit.
_SECONDS_PER_HANG = 2


@dataclass(frozen=True)
class Fault:
    kind: Kind
    summary: str
    shows: Shows
    """Whether these passes have the same fault on this module."""
    shows_quickly: Shows | None = None
    """A cheaper test, which may take another fault for this one."""
    finding: Miscompile | None = None


def find_fault(module: ir.Module, passes: ToolPasses, prints: str | None, settings: dict[str, Any]) -> Fault:
    """`prints` is text that the tool must go on printing. `settings` are for `check_results`.

    Raises:
        UsageError: There is no fault, or the tool does not take the flags.
    """
    passes.pipeline()
    ending = passes.tool.run(text_of(module), passes.flags)
    if prints is not None and prints not in ending.errors + ending.output:
        raise UsageError(f"`{passes}` does not print {prints!r}")
    if ending.status or ending.timed_out or prints is not None:
        return _Failure(module, passes, ending, prints).fault()
    if found := _miscompiles(module, passes, settings):
        return miscompile_fault(found[0], settings)
    raise UsageError(f"`{passes}` neither crashes, hangs nor fails on it, and no result was found to differ")


def miscompile_fault(finding: Miscompile, settings: dict[str, Any]) -> Fault:
    def shows(module: ir.Module, passes: ToolPasses) -> bool:
        return same_miscompile(finding, module, passes, settings) is not None

    def differs(module: ir.Module, passes: ToolPasses) -> bool:
        """To blame takes many runs of the tool."""
        try:
            compare_results(module, passes(_lathe.copy_module(module)), allow_unchecked=True, **settings)
        except RewriteError as error:
            return any(
                isinstance(each, Miscompile) and each.function == finding.function
                for each in error.report.findings
            )
        except UsageError:
            pass
        return False

    return Fault("miscompile", finding.summary, shows, differs, finding)


def same_miscompile(
    finding: Miscompile, module: ir.Module, passes: ToolPasses, settings: dict[str, Any]
) -> Miscompile | None:
    try:
        found = _miscompiles(module, passes, settings)
    except UsageError:
        return None
    key = finding.function, finding.pass_name, finding.pattern
    return next((each for each in found if (each.function, each.pass_name, each.pattern) == key), None)


def text_of(module: ir.Module) -> str:
    return generic.reveal(generic.write(module.operation))


def _miscompiles(module: ir.Module, passes: ToolPasses, settings: dict[str, Any]) -> list[Miscompile]:
    try:
        check_results(module, passes, allow_unchecked=True, **settings)
    except RewriteError as error:
        return [finding for finding in error.report.findings if isinstance(finding, Miscompile)]
    return []


class _Failure:
    """A crash, a hang or an error.

    Only the tool can verify its own ops, so a candidate may fail in the same way before any pass has run.
    """

    def __init__(self, module: ir.Module, passes: ToolPasses, ending: Ending, prints: str | None) -> None:
        self._module, self._passes, self._ending, self._prints = module, passes, ending, prints
        self._is_read = self._reads(module, passes)

    def fault(self) -> Fault:
        ending, tool = self._ending, self._passes.tool
        if not (ending.crashed or ending.timed_out):
            return Fault("error", self._prints or _first_error(ending), self._ends_alike)
        where = whereabouts(
            tool.run, tool.name, self._passes.flags, text_of(self._module), self._module.operation
        )
        if ending.timed_out:
            summary = f"{where} did not end within {tool.limits.seconds:g} s"
            return Fault("hang", summary, self._ends_alike, self._hangs_quickly)

        def crashes_there(module: ir.Module, passes: ToolPasses) -> bool:
            if not self._ends_alike(module, passes):
                return False
            found = whereabouts(tool.run, tool.name, passes.flags, text_of(module), module.operation)
            return (found.pass_name, found.pattern) == (where.pass_name, where.pattern)

        summary = ": ".join(filter(None, [f"{where} {ending.how}", last_words(ending.errors)]))
        return Fault("crash", summary, crashes_there, self._ends_alike)

    def _ends_alike(self, module: ir.Module, passes: ToolPasses) -> bool:
        ending = passes.tool.run(text_of(module), passes.flags)
        if self._prints is not None and self._prints not in ending.errors + ending.output:
            return False
        return self._signature(ending) == self._signature(self._ending) and (
            not self._is_read or self._reads(module, passes)
        )

    def _hangs_quickly(self, module: ir.Module, passes: ToolPasses) -> bool:
        seconds = min(_SECONDS_PER_HANG, passes.tool.limits.seconds)
        return self._ends_alike(module, replace(passes, tool=passes.tool.with_time_limit(seconds)))

    def _signature(self, ending: Ending) -> tuple[object, ...]:
        if ending.timed_out:
            return ("hang",)
        if ending.crashed:
            return ending.status, last_words(ending.errors)
        # The numbers of values and operands change as the module shrinks.
        return ending.status, self._prints or re.sub(r"[%#]\w+", "", _first_error(ending))

    def _reads(self, module: ir.Module, passes: ToolPasses) -> bool:
        ending = passes.tool.run(text_of(module), ())
        return not (ending.status or ending.timed_out)


def _first_error(ending: Ending) -> str:
    found = re.search(r"\berror: (.*)", ending.errors)
    return found[1] if found else ending.errors.strip().partition("\n")[0] or f"exit status {ending.status}"
