"""The steps of a run of another program.

Its action log lists them, and its debug counters make it leave out all from some step on. Folds are not
counted, so each state has those that its patterns made possible.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property, partial

from mlir import ir

from .. import _lathe
from ..events.causes import Cause
from ..external import generic
from ..external.action_log import ATTEMPT, CONVERSION, ITERATION, PASS, Action, read_dumps
from ..external.pipelines import flatten
from ..external.tool import ToolPasses
from ..external.watching import op_of, pattern_of, watch
from ..support.errors import UsageError
from ..support.walking import ops_under, symbols_of
from .exposing import reproduces, steps_by_op
from .step import State, Step, describe_run


class ToolSteps:
    """`passes` have made `after` of `before`."""

    def __init__(self, passes: ToolPasses, before: ir.Module, after: ir.Module) -> None:
        self._passes, self._tool, self._flags = passes, passes.tool, passes.flags
        self._before, self._after, self._context = before, after, before.context
        self._text = generic.write(before.operation)
        self._repeats: defaultdict[tuple[str, str], list[Action]] = defaultdict(list)
        self._outputs: dict[tuple[str, ...], str | None] = {}

    def by_pass(self) -> list[Step]:
        watched = watch(self._tool.run, self._flags, self._text)
        self._log = watched.log
        runs = [action for action in self._log.walk() if action.tag == PASS and action.name]
        if watched.ending.status or not watched.is_whole or not runs or not self._heeds_counters():
            return self._by_dump()
        self._last = runs[-1]
        for run in runs:
            self._repeats[run.name, run.symbol].append(run)
        steps = []
        for run in runs:
            which = describe_run(self._index_of(run) + 1, len(self._repeats[run.name, run.symbol]), "")
            cut, inside = partial(self._cut, run), partial(self._inside, run)
            steps.append(Step(Cause("pass", run.name), cut, is_sampled=True, split=inside, pass_run=which))
        return steps

    def _index_of(self, run: Action) -> int:
        """How often the pass has run on the same op before."""
        return [each is run for each in self._repeats[run.name, run.symbol]].index(True)

    def _heeds_counters(self) -> bool:
        without_passes = self._counted({PASS: 0})
        return without_passes is not None and not reproduces(without_passes, self._after)

    def _by_dump(self) -> list[Step]:
        """For a tool that has no actions. It may still print the module before each pass."""
        flags = [*self._flags, "--mlir-print-ir-before-all", "--mlir-print-ir-module-scope"]
        dumps = read_dumps(self._tool.run_generic(self._text, flags).errors)
        resources, last = generic.resources_in(self._text), partial(_lathe.copy_module, self._after)
        states: list[State] = [*(partial(self._read, dump.text + resources) for dump in dumps[1:]), last]
        note = (
            f"{self._tool.name} ignores --log-actions-to or --mlir-debug-counter, so no pattern can be named"
        )
        return [
            Step(Cause("pass", dump.pass_name), state, True, note=note)
            for dump, state in zip(dumps, states, strict=False)
        ] or [
            Step(
                Cause("pass", str(self._passes)),
                last,
                note=f"{self._tool.name} ignores MLIR's flags for debugging, so no single pass can be named",
            )
        ]

    def _inside(self, run: Action) -> list[Step]:
        """First what the pass does by itself, then its folds, then each attempt with those inside it."""
        actions = _own_actions(run)
        attempts = [action for action in actions if action.tag == ATTEMPT]
        iterations = [action for action in actions if action.tag == ITERATION]
        own = Cause("pass", run.name)
        if any(inner.tag == PASS for inner in actions) and attempts:
            return []  # Without the passes inside it, the counter would number its attempts otherwise.
        if not attempts and not iterations:
            return self._by_op(run, own, {})

        no_attempts = {ATTEMPT: attempts[0].number} if attempts else {}
        no_folds = {ITERATION: iterations[0].number} if iterations else {}
        converted = {id(a) for each in actions if each.tag == CONVERSION for a in each.inner}
        steps = [self._unnamed(run, own, no_attempts | no_folds)]
        if iterations:
            steps.append(self._unnamed(run, Cause("fold", run.name), no_attempts))
        hiding = _Hiding(self, run, attempts)
        for index, attempt in enumerate(attempts):
            inside = [each for each in attempt.walk() if each.tag == ATTEMPT]
            cut = partial(self._cut, run, {ATTEMPT: inside[-1].number + 1})
            names = dict.fromkeys(str(pattern_of(each, self._tool.name)) for each in inside[1:])
            steps.append(
                Step(
                    Cause(
                        "pattern",
                        run.name,
                        pattern_of(attempt, self._tool.name),
                        op_of(attempt, self._context),
                    ),
                    partial(hiding.state, cut, index + 1) if id(attempt) in converted else cut,
                    note=f"the ops that it made went on to {', '.join(list(names)[:8])}" if names else "",
                )
            )
        if attempts and id(attempts[0]) in converted and not iterations:
            steps[0] = steps[0]._replace(after=partial(hiding.state, steps[0].after, 0), split=None)
        return [*steps[:-1], steps[-1]._replace(after=partial(self._cut, run))]

    def _unnamed(self, run: Action, cause: Cause, counts: dict[str, int]) -> Step:
        return Step(cause, partial(self._cut, run, counts), split=partial(self._by_op, run, cause, counts))

    def _by_op(self, run: Action, cause: Cause, counts: dict[str, int]) -> list[Step]:
        before, after = self.before(run), self._cut(run, counts)
        if before is None or after is None:
            return []
        return steps_by_op(before, after, cause, partial(self.run_alone, run, dict.fromkeys(counts, 0)))

    def before(self, run: Action) -> ir.Module | None:
        return self._counted({PASS: run.number})

    def after(self, run: Action) -> ir.Module | None:
        return self._cut(run)

    def run_alone(self, run: Action, counts: dict[str, int], hidden: Collection[int]) -> ir.Module | None:
        """Runs just that pass on the module before it, of which some ops are hidden."""
        before = self.before(run)
        if before is None:
            return None
        parents = _anchors(self._log, run)
        pipeline = "(".join([*parents, self._with_options(run)]) + ")" * len(parents)
        flags = [flag for flag in self._flags if not self._tool.is_pass(flag)]
        flags += [f"--pass-pipeline={pipeline}", "--allow-unregistered-dialect", *_counter(counts)]
        result = self._run(generic.write(before.operation, hidden), flags)
        return result if result is None or len(parents) == 1 else _with_symbol(before, result, run.symbol)

    def _with_options(self, run: Action) -> str:
        """Of several passes with that name, the one that has run as often before as this one."""
        namesakes = [each for each in flatten(self._passes.pipeline()) if each.name == run.name]
        return namesakes[min(self._index_of(run), len(namesakes) - 1)].text if namesakes else run.name

    def _cut(self, run: Action, counts: dict[str, int] | None = None) -> ir.Module | None:
        if not counts and run is self._last:
            return _lathe.copy_module(self._after)
        return self._counted({PASS: run.number + 1, **(counts or {})})

    def _counted(self, counts: dict[str, int]) -> ir.Module | None:
        return self._run(self._text, [*self._flags, *_counter(counts)])

    def _run(self, text: str, flags: Sequence[str]) -> ir.Module | None:
        key = (text, *flags)
        if key not in self._outputs:
            ending = self._tool.run_generic(text, flags)
            self._outputs[key] = None if ending.status or ending.timed_out else generic.reveal(ending.output)
        return self._read(self._outputs[key])

    def _read(self, output: str | None) -> ir.Module | None:
        try:
            return None if output is None else self._tool.read(output, self._context)
        except UsageError:
            return None


class _Hiding:
    """A conversion fails if it is cut short before an illegal op. It does not, if it never sees that op."""

    def __init__(self, steps: ToolSteps, run: Action, attempts: list[Action]) -> None:
        self._steps, self._run, self._attempts = steps, run, attempts
        self._is_needed = False

    def state(self, cut: State, count: int) -> ir.Module | None:
        """The module after the first `count` attempts."""
        if not self._is_needed and (module := cut()) is not None:
            return module
        self._is_needed = True
        hidden = {at for at, last in self._last_attempts.items() if last >= count}
        return self._steps.run_alone(self._run, {}, hidden) if self._last_attempts else None

    @cached_property
    def _last_attempts(self) -> dict[int, int]:
        """For each op by position, the index of the attempt that converted it. Empty if that is unclear."""
        before = self._steps.before(self._run)
        if before is None or not reproduces(
            self._steps.run_alone(self._run, {}, ()), self._steps.after(self._run)
        ):
            return {}
        positions = defaultdict(list)
        for at, op in enumerate(ops_under(before.operation)):
            positions[op.name, str(op.location)].append(at)
        tried = defaultdict(list)
        for index, attempt in enumerate(self._attempts):
            tried[attempt.op, str(op_of(attempt, before.context).location)].append(index)
        # Ops that look the same can be told apart only if it does not matter.
        for key, indices in tried.items():
            if len(positions[key]) > 1 and len({self._attempts[index].name for index in indices}) > 1:
                return {}
        return {at: indices[-1] for key, indices in tried.items() for at in positions[key]}


def _own_actions(action: Action) -> list[Action]:
    """Those in `action`, but not in an attempt or in another pass."""
    found = []
    for inner in action.inner:
        found += [inner] if inner.tag in (ATTEMPT, PASS) else [inner, *_own_actions(inner)]
    return found


def _anchors(log: Action, run: Action) -> list[str]:
    """The names of the ops from the top down to the one that the pass ran on."""
    around = [each for each in log.walk() if each.tag == PASS and any(inner is run for inner in each.walk())]
    return [name for name, _ in dict.fromkeys((each.op, each.location) for each in around)]


def _with_symbol(module: ir.Module, source: ir.Module, name: str) -> ir.Module | None:
    """A nested pass has run on all functions of `source`. This takes over one of them into `module`."""
    old, new = (dict(symbols_of(each.operation)).get(name) for each in (module, source))
    if old is None or new is None:
        return None
    new.move_before(old)
    old.erase()
    return module


def _counter(counts: dict[str, int]) -> list[str]:
    entries = [f"{tag}-skip=0,{tag}-count={count}" for tag, count in counts.items()]
    return [f"--mlir-debug-counter={','.join(entries)}"] if entries else []
