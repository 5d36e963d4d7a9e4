"""Each of these watches one run of a pass for one concern, through its actions."""

from __future__ import annotations

import re

from mlir import ir

from .. import _lathe
from ..events.records import Op, PatternId, Step
from ..findings import passes as wording
from ..findings.finding import Finding
from ..report.actions import ActionListener, Around, on_diagnostics, sketch, unobserved


class Part(ActionListener):
    def __init__(self, name: str, root: ir.Operation) -> None:
        self.findings: list[Finding] = []
        self._name, self._root = name, root
        self._digest, self._size, _ = _lathe.digest(root, locations=False)
        self._work = 0
        """How many ops `_has_changed` has read. An action does not say whether it did anything."""

    def _has_changed(self) -> bool:
        earlier = self._digest
        self._digest, self._size, _ = _lathe.digest(self._root, locations=False)
        self._work += self._size
        return self._digest != earlier

    def finish(self) -> None:
        """The pass has ended."""


class DeadCode(Part):
    def __init__(self, name: str, root: ir.Operation) -> None:
        super().__init__(name, root)
        self._before = _lathe.Census(root, dead_code=True)

    def finish(self) -> None:
        if ops := self._before.erased_dead_code(_lathe.Census(self._root)):
            left = (op for region in self._root.regions for block in region for op in block)
            ends = ("func.return", "llvm.return")
            emptied = all(op.operation.name in ends and not op.operands for op in left)
            self.findings.append(wording.dead_code(self._name, [Op(*op) for op in ops], emptied))


class Loops(Part):
    """Wakes when the greedy driver takes suspiciously long, and stops it if the IR repeats or explodes."""

    _DEFAULT_ITERATIONS = 10
    _REPEATS = 4
    _MOST_GROWTH = 200_000
    _OPS_READ_AWAKE = 2_000_000

    def __init__(self, name: str, root: ir.Operation) -> None:
        super().__init__(name, root)
        self._initial_size = self._size
        self._iteration = self._unfinished = self._attempts = 0
        self._wakes_at = 2_000 + 50 * self._size
        self._looks_left = 0
        self._pattern: PatternId | None = None
        self._steps: list[Step] = []
        """Those that changed the IR since it woke, and the state before each."""
        self._states: list[int] = []
        self._idle: dict[tuple[int, PatternId | None], list[Step]] = {}
        """The attempts since the last change, by op and pattern."""
        self._is_stopped = False

    def _wake(self) -> None:
        self._has_changed()
        self._looks_left = min(max(self._OPS_READ_AWAKE // self._size, 100), 5_000)
        self._steps, self._states, self._idle = [], [], {}

    def finish(self) -> None:
        if self._unfinished and not self._is_stopped:
            at = sketch(self._root)
            self.findings.append(wording.out_of_iterations(self._name, self._unfinished, self._steps, at))
        self._unfinished = 0

    def around_iteration(self, number: int) -> Around:
        if number == 1:
            self.finish()
        # A pass may want only one or two scans. After more, the driver stops early only at its limit.
        if number > 2:
            self._has_changed()
        if number == self._DEFAULT_ITERATIONS:
            self._wake()
        self._idle.clear()
        start, outer, self._iteration = self._digest, self._iteration, number
        yield True
        self._iteration = outer
        if number > 2:
            self._has_changed()
            self._unfinished = number if self._digest != start else 0

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        if not self._iteration:
            return unobserved()
        if self._is_stopped:
            return iter([False])
        self._attempts += 1
        if self._attempts == self._wakes_at:
            self._wakes_at *= 2
            self._wake()
        return self._look_at(pattern, op) if self._looks_left else unobserved()

    def around_user_pattern(self, pattern: PatternId) -> Around:
        self._pattern = pattern
        return unobserved()

    def _look_at(self, pattern: PatternId, op: ir.Operation) -> Around:
        self._looks_left -= 1
        if self._has_changed():
            self._idle.clear()
        state, address, root, self._pattern = self._digest, hash(op), sketch(op), pattern
        census = _lathe.Census(self._root)
        yield True
        step = Step("pattern", self._pattern, 0, root)
        # To replace an op by its like changes no digest.
        if self._has_changed() or census.casualties(_lathe.Census(self._root)):
            self._idle.clear()
            self._steps.append(step)
            self._states.append(state)
            if self._states.count(state) >= self._REPEATS:
                self._stop(wording.cycle(self._name, self._steps[-self._states[-2::-1].index(state) - 1 :]))
        else:
            repeats = self._idle.setdefault((address, self._pattern), [])
            repeats.append(step)
            if len(repeats) >= self._REPEATS * self._REPEATS:
                tried = [steps[0] for steps in self._idle.values() if len(steps) >= self._REPEATS]
                self._stop(wording.empty_change(self._name, tried))
        if not self._looks_left and self._steps and self._size > self._MOST_GROWTH + 100 * self._initial_size:
            self._stop(wording.growth(self._name, self._steps, self._size, self._initial_size))

    def _stop(self, finding: Finding) -> None:
        if not self._is_stopped:
            self.findings.append(finding)
        self._is_stopped = True


class Legalizations(Part):
    _FAILURE = re.compile(r"failed to legalize operation '([^']*)'")

    def __init__(self, name: str, root: ir.Operation) -> None:
        super().__init__(name, root)
        self._open: list[wording.Attempt] = []
        """First a stand-in for the conversion, then the attempts under way."""
        self._address_at: dict[int, int] = {}
        """By depth, the op of the last attempt."""

    def around_conversion(self) -> Around:
        outer, self._open = self._open, [wording.Attempt(PatternId("", ""))]
        with on_diagnostics(self._root.context, self._note):
            yield True
        self._open = outer

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        if not self._open:
            yield True
            return
        nodes, depth = self._open[-1].made, len(self._open)
        if not nodes or self._address_at[depth] != hash(op):
            nodes[:], self._address_at[depth] = [wording.Legalization(sketch(op))], hash(op)
        self._open.append(wording.Attempt(pattern))
        nodes[-1].attempts.append(self._open[-1])
        yield True
        self._open.pop()

    def _note(self, diagnostic: ir.Diagnostic) -> bool:
        if match := self._FAILURE.match(diagnostic.message):
            op = Op(match[1], diagnostic.location)
            node = next((node for node in self._open[0].made if node.op == op), wording.Legalization(op))
            self.findings.append(wording.unlegalized(self._name, node))
        return False
