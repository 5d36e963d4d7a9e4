"""What a bisection finds, and its text."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from mlir import ir

from .. import _lathe
from ..events.causes import Cause
from ..events.records import Op
from ..findings.finding import source_line
from ..passes.registry import function_of_pass
from ..report.actions import sketch
from ..rewrite.patterns import source_of
from ..support.walking import ops_under
from .differences import differing_ops, moved_ops

_MOST_LINES = 8


class Culprit:
    """The step that made a good module bad. `str()` of it says who did what, and where."""

    def __init__(
        self, causes: Sequence[Cause], before: ir.Module, after: ir.Module, note: str = "", pass_run: str = ""
    ) -> None:
        self.before = before
        """The whole module just before the step."""
        self.after = after
        """The whole module just after it."""
        cause = causes[0] if len(causes) == 1 else _common(causes)
        self.kind = cause.kind
        """`pattern`, `fold`, `dead-code`, `driver` for a driver's other clean-up, `pass` for what a pass or
        function does without a driver, `transform` for what a transform op does, or `several` if the states
        between some steps could not be judged."""
        self.pass_name = cause.pass_name
        """The innermost pass around the step, if there is one."""
        self.pass_run = pass_run if cause.pass_name else ""
        """If that pass ran several times on the same op: as in "run 2 of 3, with top-down=false"."""
        self.pattern = cause.pattern.name if cause.pattern else None
        op = cause.op or (self._first_touched() if cause.kind != "several" else None)
        self.op = op.name if op else ""
        """The name of the op that was matched, folded, erased, moved or changed."""
        self.location = op.location if op else before.operation.location
        self.source = _source(cause, before)
        """The Python file and line of the pattern, folder or pass, if it is written in Python."""
        self.actor = _actor(cause, self.source)
        """Who made the step, as the subject of a sentence."""
        several = causes if cause.kind == "several" and len(causes) > 1 else ()
        self.suspects = tuple(dict.fromkeys(_actor(each, _source(each, before)) for each in several))
        """For `several`: who made those steps."""
        self.claims = tuple(dict.fromkeys(claim for each in causes for claim in each.claims))
        """What interfaces in Python told MLIR during the step, which it took on trust."""
        self.note = note
        """What limits the blame, if anything."""

    def __getstate__(self) -> dict[str, object]:
        """Handles of ops stay behind, and are found again in the copies of the modules."""
        return {name: value for name, value in vars(self).items() if name != "_differences"}

    @cached_property
    def _differences(self) -> tuple[list[ir.Operation], list[ir.Operation]]:
        return differing_ops(self.before, self.after)

    def _first_touched(self) -> Op | None:
        touched = self._differences[0] or moved_ops(self.before, self.after)
        # Of changes all over the module, the first is as good as any.
        return sketch(touched[0]) if len(set(map(_lathe.function_around, touched))) == 1 else None

    @cached_property
    def changes(self) -> tuple[str, ...]:
        """The first few ops that only `before` has, marked `-`, and that only `after` has, marked `+`."""
        old, new = self._differences
        old_lines, new_lines = (
            [_line(op) for op in old[:_MOST_LINES]],
            [_line(op) for op in new[:_MOST_LINES]],
        )
        # A user of a replaced op often reads as it did.
        lines = [f"- {line}" for line in old_lines if line not in new_lines] + _more("-", old)
        lines += [f"+ {line}" for line in new_lines if line not in old_lines] + _more("+", new)
        lines = lines or [f"it moved {_line(op)}" for op in moved_ops(self.before, self.after)[:_MOST_LINES]]
        lines = lines or [f"it moved {line}, or gave it other operands" for line in old_lines]
        lines = lines or ["it changed only the order, the locations or the wiring of ops"]
        lines += self.claims[:_MOST_LINES]
        return (*lines, self.note) if self.note else tuple(lines)

    def __str__(self) -> str:
        lines = [f"{self.actor} made the module bad{self.pass_run and ', in '}{self.pass_run}"]
        if where := self.op and _lathe.describe_location(self.location):
            lines.append(f"--> {where}  {source_line(self.location) or self.op}")
        lines += [f"it may have been {suspect}" for suspect in self.suspects[:_MOST_LINES]]
        if len(self.suspects) > _MOST_LINES:
            lines.append(f"or one of {len(self.suspects) - _MOST_LINES:,} more")
        return "\n  ".join([*lines, *self.changes])

    def __repr__(self) -> str:
        return f"<Culprit: {self.actor}>"


def _common(causes: Sequence[Cause]) -> Cause:
    script_ops = {each.script_op for each in causes}
    if len(script_ops) == 1 and (script_op := script_ops.pop()):
        return Cause("transform", causes[0].pass_name, op=script_op, script_op=script_op)
    passes, patterns = {each.pass_name for each in causes}, {each.pattern for each in causes}
    if len(passes) == 1 and (kinds := {each.kind for each in causes}) in ({"pass"}, {"fold"}):
        return Cause(kinds.pop(), passes.pop())
    return Cause(
        "several", passes.pop() if len(passes) == 1 else None, patterns.pop() if len(patterns) == 1 else None
    )


def _source(cause: Cause, module: ir.Module) -> str:
    if cause.pattern:
        return cause.pattern.source
    function: object = None
    if cause.kind == "pass":
        function = function_of_pass(cause.pass_name)
    elif cause.kind == "fold" and cause.op:
        like = next((op for op in ops_under(module.operation) if op.name == cause.op.name), None)
        function = like and getattr(type(like.opview), "fold", None)
    return source_of(function) if callable(function) else ""


def _actor(cause: Cause, source: str) -> str:
    place = f" ({source})" if source else ""
    inside = [f"pass '{cause.pass_name}'"] if cause.pass_name else []
    if cause.script_op:
        inside = [
            *inside * (cause.pass_name != "transform-interpreter"),
            f"the transform op {cause.script_op}",
        ]
    if cause.kind == "transform":
        return inside[-1]
    if cause.kind == "pass":
        return " in ".join([inside[0] + place, *inside[1:]]) if inside else "code outside any pass or driver"
    if cause.pattern:
        who = str(cause.pattern)
    elif cause.kind == "fold":
        who = f"the folder of '{cause.op.name}'{place}" if cause.op else "a folder"
    elif cause.kind == "dead-code" and cause.op:
        who = f"the erasure of '{cause.op.name}' as dead code"
    else:
        who = "the driver's clean-up" if cause.kind == "driver" else "one of several steps"
    return " in ".join([who, *inside])


def _line(op: ir.Operation) -> str:
    text = " ".join(str(op.get_asm(skip_regions=True, large_elements_limit=16)).split())
    return text if len(text) <= 160 else text[:157] + "..."


def _more(sign: str, ops: Sequence[ir.Operation]) -> list[str]:
    return [f"{sign} and {len(ops) - _MOST_LINES:,} more"] if len(ops) > _MOST_LINES else []
