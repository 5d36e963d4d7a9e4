"""Follows a transform through MLIR's actions, and copies the module on the way.

`events.causes` says what the *points* are at which the IR is at rest. A conversion has *turns* instead, one
for each op that it takes up. To see the IR as of a turn, the transform is run again and the conversion is
made to leave the remaining ops alone. Runs number their points and turns alike.
"""

from __future__ import annotations

import math
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from mlir import ir

from .. import _lathe
from ..events.actions import (
    Action,
    AttemptBegan,
    AttemptEnded,
    DriverBegan,
    DriverEnded,
    PassBegan,
    PassEnded,
    UserPatternBegan,
)
from ..events.causes import Cause, Causes
from ..events.changes import Erased, Modified, Rewired
from ..events.records import PatternId
from ..report.actions import Around, noting_errors, sketch
from ..report.following import Follower
from .redoing import Casualty, take_out

# To look at each point of a large module would take quadratic time and space. Beyond these numbers of ops,
# ever fewer points are sampled, and the search comes back for those between the two samples that matter.
_OPS_HASHED = 20_000_000
_OPS_KEPT = 500_000
_FEWEST_SAMPLES = 16


@dataclass
class Turn:
    conversion: int
    number: int
    op: int
    """The address of the op."""
    cause: Cause
    position: int | None
    """In one of MLIR's conversions: of the op in the module before, in pre-order."""
    is_frame: bool
    """Whether the op is a function, a call or a terminator, whose types must agree with those of others."""


class Enough(BaseException):
    """Ends a run that has shown what it was started for."""


class _Turns(Follower):
    """Reaches each point, and numbers the turns of conversions."""

    def __init__(self) -> None:
        self.is_done = False
        self._causes = Causes()
        self._turns: list[Turn] = []
        """Of the conversion that is under way."""
        self._turn_of: dict[int, int] = {}
        self._num_conversions = self._num_turns = self._depth = 0
        self._census: _lathe.Census | None = None
        self._position: int | None = None
        self._is_frame = False
        """Of the op that the conversion is working on."""
        self._passes: list[PassBegan] = []

    def _reach(self, cause: Cause, turns: list[Turn] | None = None) -> None:
        """This is a point, and `cause` has made whatever changed since the last."""

    def _is_cut(self) -> bool:
        """Whether the conversion is to leave all further ops alone."""
        return False

    def _stop(self) -> None:
        self.is_done = True
        raise Enough

    def hear(self, event: Action) -> bool:
        if self.is_done and isinstance(event, DriverBegan | DriverEnded):
            raise Enough
        was_converting, cause = self._causes.in_conversion, self._causes.advance(event)
        if cause is None:
            return not was_converting or self._hear_in_conversion(event)
        self._reach(cause, self._turns if was_converting else None)
        if isinstance(event, PassBegan):
            self._passes.append(event)
        elif isinstance(event, PassEnded):
            self._passes.pop()
        if self._causes.in_conversion:
            self._num_conversions += 1
            self._turns = []
        return True

    def _hear_in_conversion(self, event: Action) -> bool:
        """MLIR's are cut short by skipping patterns. Inside another that would only roll it back."""
        turns, is_ours = self._turns, self._causes.in_driver
        match event:
            case AttemptBegan(pattern, op, address):
                cause = Cause("pattern", self._causes.pass_name, pattern, op)
                index = self._turn_of.get(address, len(turns))
                if (is_ours or not self._depth) and index < len(turns) and turns[index].op == address:
                    del turns[index + 1 :]  # The attempt before this one was rolled back.
                    turns[index].cause = cause
                elif not is_ours and not self._depth:
                    self._take_turn(cause, address, self._position)
                self._depth += 1
                return is_ours or not self._is_cut()
            case AttemptEnded():
                self._depth -= 1
            case UserPatternBegan(pattern) if turns and (is_ours or self._depth == 1):
                turns[-1].cause = replace(turns[-1].cause, pattern=pattern)
        return True

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        self._position = self._census.position_of(_lathe.address_of(op)) if self._census else None
        if self._causes.in_conversion and not self._causes.in_driver and not self._depth:
            self._is_frame = _is_frame(op)
        return super().around_attempt(pattern, op)

    def _take_turn(self, cause: Cause, address: int, position: int | None) -> None:
        self._num_turns += 1
        self._turn_of[address] = len(self._turns)
        self._turns.append(
            Turn(self._num_conversions, self._num_turns, address, cause, position, self._is_frame)
        )

    def overrule(self, op: Any, answer: object) -> object:
        """Our conversions are cut short by calling the remaining ops legal, even those that patterns made."""
        if self._causes.in_conversion and answer is not True:
            self._is_frame = _is_frame(op.operation)
            self._take_turn(Cause("fold", self._causes.pass_name, op=sketch(op)), _lathe.address_of(op), None)
        return self._is_cut() or answer


def _is_frame(op: ir.Operation) -> bool:
    return "function_type" in op.attributes or "callee" in op.attributes or _lathe.has_trait(op, "Terminator")


def _casualties(earlier: _lathe.Census, later: _lathe.Census) -> list[Casualty]:
    changes = (each for each in earlier.compare(later) if isinstance(each, Erased | Modified | Rewired))
    return sorted(
        Casualty(position, isinstance(change, Erased), isinstance(change, Rewired))
        for change in changes
        if (position := earlier.position_of(change.address)) is not None
    )


@dataclass
class Sample:
    """The module at a point where it was found changed."""

    since: int
    """The last point at which it was known to be as in the sample before."""
    point: int
    cause: Cause
    """Of the change since the point just before this one."""
    module: ir.Module
    digest: int
    casualties: list[Casualty] = field(default_factory=list)
    turns: list[Turn] | None = None
    running: PassBegan | None = None
    """The innermost pass."""

    @property
    def is_single(self) -> bool:
        return self.point == self.since + 1


class Sampler(_Turns):
    """Samples `module` from the point `first` to the point `last`, and ends the run there."""

    def __init__(self, module: ir.Module, first: int = 0, last: float = math.inf) -> None:
        super().__init__()
        self.samples: list[Sample] = []
        self._module, self._first, self._last = module, first, last
        self._point = self._seen = -1
        self._stride, self._looks = 1, 0
        self._reach(Cause("pass"))

    def finish(self, result: ir.Module) -> None:
        if not self.is_done:
            self._module, self._stride = result, 1
            self._reach(Cause("pass"))

    def _reach(self, cause: Cause, turns: list[Turn] | None = None) -> None:
        self._point += 1
        if self._point == self._last:
            self._look(cause, turns)
            self._stop()
        elif self._point == self._first or self._point >= max(self._first, self._seen + self._stride):
            self._look(cause, turns)

    def _look(self, cause: Cause, turns: list[Turn] | None) -> None:
        digest, size, is_closed = _lathe.digest(self._module, locations=True)
        if not is_closed:
            return
        if not self.samples or digest != self.samples[-1].digest:
            sample = Sample(self._seen, self._point, cause, _lathe.copy_module(self._module), digest)
            sample.turns, sample.running = turns, self._passes[-1] if self._passes else None
            earlier, self._census = self._census, _lathe.Census(self._module)
            if earlier and cause.kind == "fold":
                sample.casualties = _casualties(earlier, self._census)
            elif earlier and turns is not None and not self._causes.in_driver:
                # An op that went without a turn may have been folded. A conversion erases no dead code.
                taken = {turn.position for turn in turns}
                sample.casualties = [
                    Casualty(each.position)
                    for each in _casualties(earlier, self._census)
                    if each.position not in taken and not each.is_rewired
                ]
            self.samples.append(sample)
        elif cause.kind == "pass":
            self._census = _lathe.Census(self._module)  # Ops may have been replaced by their like.
        self._seen = self._point
        self._looks += 1
        if len(self.samples) > max(2 * _FEWEST_SAMPLES, _OPS_KEPT // size):
            for index in range(len(self.samples) - 2, 0, -2):
                dropped = self.samples.pop(index)
                self.samples[index].since = dropped.since
            self._stride, self._looks = 2 * self._stride, 0
        elif self._looks > max(_FEWEST_SAMPLES, _OPS_HASHED // size):
            self._stride, self._looks = 2 * self._stride, 0


class Cutter(_Turns):
    """Has a conversion commit what it did in the first `count` of its `turns`, and ends the run there.

    With `spares_frame`, it also converts all functions, calls and terminators.
    """

    def __init__(self, module: ir.Module, turns: list[Turn], count: int, spares_frame: bool) -> None:
        super().__init__()
        self.result: ir.Module | None = None
        """Stays None if the conversion fails, since it insists on an op that was left."""
        self._module, self._first, self._left = module, turns[0], turns[count:]
        self._absence = ExitStack()
        self._spares_frame = spares_frame
        self._left_alone: set[int] = set()

    def _is_cut(self) -> bool:
        return self._num_turns >= self._left[0].number and not (self._spares_frame and self._is_frame)

    def overrule(self, op: Any, answer: object) -> object:
        ruling = super().overrule(op, answer)
        if answer is not True and self._is_cut():
            self._left_alone.add(hash(op.operation))
        # A terminator goes with the op around it.
        return (self._is_frame and hash(op.operation.parent) in self._left_alone) or ruling

    def around_conversion(self) -> Around:
        if self._causes.is_busy or self._num_conversions + 1 != self._first.conversion:
            yield from super().around_conversion()
            return
        # One of MLIR's would fail over an illegal op that it was shown and that no pattern converted.
        left = [turn for turn in self._left if not (self._spares_frame and turn.is_frame)]
        positions = [turn.position for turn in left if turn.position is not None]
        self._absence = take_out(self._module, positions)
        with noting_errors(self._module.context) as errors:
            yield from super().around_conversion()
        self._absence.close()
        # Ours fails only over casts that remain, and those do no harm here.
        if (self._causes.in_driver or not errors) and _lathe.digest(self._module, locations=False)[2]:
            self.result = _lathe.copy_module(self._module)
        self._stop()

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        self._absence.close()
        return super().around_attempt(pattern, op)
