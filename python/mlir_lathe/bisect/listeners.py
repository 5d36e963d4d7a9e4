"""Follows a transform through MLIR's actions, and copies the module on the way.

A *point* is a moment at which the IR is at rest: the start or end of a pass, a driver, an iteration or an
attempt of a pattern. A conversion has none, since it keeps old and new ops side by side until it commits. It
has *turns* instead, one for each op that it takes up. To see the IR as of a turn, the transform is run again
and the conversion is made to leave the remaining ops alone. Runs number their points and turns alike.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

from mlir import ir

from .. import _lathe
from ..events.records import Op, PatternId
from ..report.actions import ActionListener, Around, noting_errors, sketch, unobserved
from ..report.report import Report

# To look at each point of a large module would take quadratic time and space. Beyond these numbers of ops,
# ever fewer points are sampled, and the search comes back for those between the two samples that matter.
_OPS_HASHED = 20_000_000
_OPS_KEPT = 500_000
_FEWEST_SAMPLES = 16


@dataclass(frozen=True)
class Cause:
    """Who made a change. `Culprit.kind` lists the kinds."""

    kind: str
    pass_name: str | None = None
    pattern: PatternId | None = None
    op: Op | None = None


@dataclass
class Turn:
    conversion: int
    number: int
    op: int
    """The hash of the op."""
    cause: Cause
    position: int | None
    """In one of MLIR's conversions: of the op in the module before, in pre-order."""


class Enough(BaseException):
    """Ends a run that has shown what it was started for."""


class _Follower(ActionListener):
    def __init__(self) -> None:
        self.is_done = False
        self._pass_name: str | None = None
        self._in_driver = self._in_iteration = False
        self._attempt: Cause | None = None
        self._turns: list[Turn] | None = None
        """Of the conversion that is under way."""
        self._turn_of: dict[int, int] = {}
        self._num_conversions = self._num_turns = self._depth = 0
        self._census: _lathe.Census | None = None

    def _reach(self, cause: Cause, turns: list[Turn] | None = None) -> None:
        """This is a point, and `cause` has made whatever changed since the last."""

    def _is_cut(self) -> bool:
        """Whether the conversion is to leave all further ops alone."""
        return False

    @property
    def _is_busy(self) -> bool:
        """What a pattern does is one step, even if it runs passes or drivers."""
        return self._attempt is not None or self._turns is not None

    def _reach_unannounced(self) -> None:
        self._reach(Cause("fold" if self._in_iteration or self._in_driver else "pass", self._pass_name))

    def _stop(self) -> None:
        self.is_done = True
        raise Enough

    def driver_begins(self) -> None:
        if self.is_done:
            raise Enough
        if not self._is_busy:
            self._reach(Cause("pass", self._pass_name))
            self._in_driver = True

    def driver_ends(self, report: Report) -> None:
        if self.is_done:
            raise Enough
        if not self._is_busy:
            self._reach_unannounced()
            self._in_driver = False

    def around_pass(self, name: str, text: str, op: ir.Operation) -> Around:
        if self._is_busy:
            yield True
            return
        self._in_driver = False
        self._reach_unannounced()
        outer, self._pass_name = self._pass_name, name or self._pass_name
        yield True
        self._in_driver = False
        self._reach_unannounced()
        self._pass_name = outer

    def around_iteration(self, number: int) -> Around:
        if self._is_busy:
            yield True
            return
        # The driver gathers constants just before an iteration.
        self._reach(Cause("driver" if number > 1 or self._in_driver else "pass", self._pass_name))
        self._in_iteration = True
        yield True
        self._reach_unannounced()
        self._in_iteration = False

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        cause = Cause("pattern", self._pass_name, pattern, sketch(op))
        if self._turns is not None:
            return self._around_conversion_attempt(self._turns, cause, op)
        return unobserved() if self._attempt else self._around_rewrite_attempt(cause)

    def _around_rewrite_attempt(self, cause: Cause) -> Around:
        self._reach_unannounced()
        self._attempt = cause
        yield True
        self._reach(self._attempt)
        self._attempt = None

    def around_user_pattern(self, pattern: PatternId) -> Around:
        if self._turns and (self._in_driver or self._depth == 1):
            self._turns[-1].cause = replace(self._turns[-1].cause, pattern=pattern)
        if self._attempt is None or self._depth:
            yield True
            return
        self._attempt = replace(self._attempt, pattern=pattern)
        self._depth += 1
        yield True
        self._depth -= 1
        self._reach(self._attempt)

    def around_conversion(self) -> Around:
        if self._is_busy:
            yield True
            return
        self._reach(Cause("pass", self._pass_name))
        self._num_conversions += 1
        turns = self._turns = []
        yield True
        self._turns = None
        self._reach(Cause("driver", self._pass_name), turns)

    def _take_turn(self, turns: list[Turn], op: ir.Operation) -> None:
        self._num_turns += 1
        self._turn_of[hash(op)] = len(turns)
        position = self._census.position_of(op) if self._census and not self._in_driver else None
        cause = Cause("fold", self._pass_name, op=sketch(op))
        turns.append(Turn(self._num_conversions, self._num_turns, hash(op), cause, position))

    def overrule(self, op: Any, answer: object) -> object:
        """Our conversions are cut short by calling the remaining ops legal, even those that patterns made."""
        if self._turns is not None and answer is not True:
            self._take_turn(self._turns, op.operation)
        return self._is_cut() or answer

    def _around_conversion_attempt(self, turns: list[Turn], cause: Cause, op: ir.Operation) -> Around:
        """MLIR's are cut short by skipping patterns. Inside another that would only roll it back."""
        if self._in_driver or not self._depth:
            index = self._turn_of.get(hash(op), len(turns))
            if index < len(turns) and turns[index].op == hash(op):
                del turns[index + 1 :]  # The attempt before this one was rolled back.
                turns[index].cause = cause
            elif not self._in_driver:
                self._take_turn(turns, op)
                turns[-1].cause = cause
        self._depth += 1
        yield self._in_driver or not self._is_cut()
        self._depth -= 1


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
    casualties: list[tuple[int, bool]] = field(default_factory=list)
    turns: list[Turn] | None = None

    @property
    def is_single(self) -> bool:
        return self.point == self.since + 1


class Sampler(_Follower):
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
            sample.turns = turns
            earlier, self._census = self._census, _lathe.Census(self._module)
            if earlier and cause.kind == "fold":
                sample.casualties = earlier.casualties(self._census)
            elif earlier and turns is not None and not self._in_driver:
                # An op that went without a turn may have been folded. A conversion erases no dead code.
                taken = {turn.position for turn in turns}
                sample.casualties = [
                    (at, False) for at, _ in earlier.casualties(self._census) if at not in taken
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


class Cutter(_Follower):
    """Has a conversion commit what it did in the first `count` of its `turns`, and ends the run there."""

    def __init__(self, module: ir.Module, turns: list[Turn], count: int) -> None:
        super().__init__()
        self.result: ir.Module | None = None
        """Stays None if the conversion fails, since it insists on an op that was left."""
        self._module, self._first, self._left = module, turns[0], turns[count:]
        self._absence: _lathe.Absence | None = None

    def _is_cut(self) -> bool:
        return self._num_turns >= self._left[0].number

    def around_conversion(self) -> Around:
        if self._is_busy or self._num_conversions + 1 != self._first.conversion:
            yield from super().around_conversion()
            return
        # One of MLIR's would fail over an illegal op that it was shown and that no pattern converted.
        positions = [turn.position for turn in self._left if turn.position is not None]
        self._absence = _lathe.Absence(self._module, positions)
        with noting_errors(self._module.context) as errors:
            yield from super().around_conversion()
        self._absence.end()
        # Ours fails only over casts that remain, and those do no harm here.
        if (self._in_driver or not errors) and _lathe.digest(self._module, locations=False)[2]:
            self.result = _lathe.copy_module(self._module)
        self._stop()

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        if self._absence:
            self._absence.end()
        return super().around_attempt(pattern, op)
