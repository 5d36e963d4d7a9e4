"""The findings `crash` and `hang`, for a pass in this process or in another program."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mlir import ir

from .. import _lathe
from ..events.records import Op, Outcome, PatternId
from ..findings.finding import Finding, source_line
from ..report.report import Report, RewriteError
from ..support.errors import UsageError
from ..support.walking import ops_under


class Whereabouts(NamedTuple):
    """What was running, as far as that is known."""

    pass_name: str | None = None
    function: str = ""
    pattern: PatternId | None = None
    op: Op | None = None
    """What the pattern was given, or else what the pass ran on."""
    script_op: Op | None = None
    """The op of a script in the transform dialect."""
    is_after_pass: bool = False
    """Whether the pass had ended, and its result was being verified or printed."""

    def __str__(self) -> str:
        if self.is_after_pass:
            return f"verifying or printing the result of pass '{self.pass_name}'"
        inside = f"pass '{self.pass_name}'" if self.pass_name else ""
        script = self.script_op and f"the transform op {self.script_op}"
        return " in ".join(filter(None, [str(self.pattern or ""), script, inside])) or "the transform"

    @property
    def on(self) -> str:
        return f" on @{self.function}" if self.function else ""


@dataclass(frozen=True)
class Crash(Finding):
    """The finding `crash` or `hang`."""

    pass_name: str | None = None
    function: str = ""
    """The name of the function that was being worked on, if that is known."""
    assertion: str = ""
    """The text of the assertion or fatal error, if there was one."""
    _reduce: Callable[[], ir.Module] | None = field(default=None, compare=False, repr=False)

    @property
    def cause(self) -> tuple[object, ...]:
        """Equal for findings about the same fault. Which of the patterns in a loop is running is chance."""
        return self.code, self.pass_name, self.code == "crash" and self.pattern, self.assertion

    def reduce(self) -> ir.Module:
        """Returns a small module on which the same pass and pattern still crash or hang."""
        if self._reduce is None:
            raise UsageError(
                "reducing needs the transform: check_results and bisect have it, a pickle has not"
            )
        return self._reduce()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_reduce": None}


def parse_location(text: str, context: ir.Context) -> ir.Location:
    try:
        return ir.Location.from_attr(ir.Attribute.parse(text, context), context)
    except ir.MLIRError:
        return ir.Location.unknown(context)


def function_at(module: ir.Operation, location: ir.Location) -> str:
    """The name of the function that has an op from `location`, if there is just one."""
    names = {_lathe.function_around(op) for op in ops_under(module) if op.location == location}
    return names.pop() if len(names) == 1 else ""


def explain_crash(
    where: Whereabouts, how: str, *, is_hang: bool, assertion: str, fallback: ir.Location, help: str
) -> Crash:
    """`how` is as in "crashed with SIGSEGV"."""
    at = where.op if where.pattern else where.script_op or where.op
    location = at.location if at else fallback
    place = _lathe.describe_location(location)
    notes = [assertion] if assertion else []
    if where.pattern and where.op:
        notes.append(f"it was working on {where.op}")
    return Crash(
        code="hang" if is_hang else "crash",
        severity="error",
        summary=f"{where} {how}{where.on}",
        pattern=where.pattern.name if where.pattern else None,
        location=location,
        excerpt=place and f"{place}  {source_line(location) or (at.name if at else '')}".rstrip(),
        notes=tuple(notes),
        help=help,
        step=None,
        pass_name=where.pass_name,
        function=where.function,
        assertion=assertion,
    )


def failure(finding: Finding) -> RewriteError:
    """The exception for a run of which nothing is left but this finding."""
    return RewriteError(Report(Outcome(False), (), [finding]))


def crash_in(error: RewriteError) -> Crash | None:
    return next((finding for finding in error.report.findings if isinstance(finding, Crash)), None)
