"""Follows a pipeline of `lathe-opt`, for `--explain` and `--trace-html`."""

from __future__ import annotations

import itertools
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from mlir import ir

from .. import _lathe
from ..events.actions import Action, DriverBegan, DriverEnded, PassBegan, PassEnded
from ..findings.passes import in_pass
from ..passes.diagnostics import emit_exception, emit_finding
from ..passes.registry import function_of_pass
from ..report.actions import Around, is_error, listening, on_diagnostics, sketch
from ..report.following import Follower
from ..report.observe import observe_reports
from ..report.report import Report, RewriteError
from ..rewrite.config import GreedyConfig
from ..rewrite.drivers import canonicalize
from ..support.errors import DeadCodeWarning
from ..support.walking import verifies
from ..trace.trace import Trace
from .loops import Loops
from .parts import DeadCode, Legalizations, Part
from .scripts import Scripts
from .tracing import Tracing

_clock = itertools.count()
"""Orders the runs of all pipelines in the process."""


@dataclass
class _PassRun:
    name: str
    parts: list[Part] = field(default_factory=list)
    is_replaced: bool = False
    """Whether our driver stands in for the pass."""
    within: str | None = None
    began: int = field(default_factory=_clock.__next__)


class PipelineWatcher(Follower):
    """Our drivers report on themselves. Of everything else, this sees what the actions show."""

    def __init__(self, explains: bool, traces: list[Trace] | None, keeps_input: bool) -> None:
        self.top: ir.Operation | None = None
        """What the pipeline runs on, once a pass has begun."""
        self.input: ir.Module | None = None
        """A copy of that from before the first pass, if it is a module and may be needed."""
        self.has_error_in_pass = False
        """The verifier runs between passes, so its errors do not count."""
        self._explains, self._traces, self._keeps_input = explains, traces, keeps_input or explains
        self._scope: _lathe.Listening | None = None
        self._runs: list[_PassRun] = []
        self._is_stopped = False
        self._driver_began = 0

    @contextmanager
    def watching(self, context: ir.Context) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(observe_reports(self._take_report, trace=self._traces is not None))
            stack.enter_context(on_diagnostics(context, self._note))
            if self._explains:
                warnings.simplefilter("ignore", DeadCodeWarning)  # It would repeat a finding.
            self._scope = stack.enter_context(listening(context, self))
            self._hear_patterns(False)
            yield

    def _note(self, diagnostic: ir.Diagnostic) -> bool:
        self.has_error_in_pass |= bool(self._runs) and is_error(diagnostic)
        return False

    def _hear_patterns(self, wanted: bool = True) -> None:
        if self._scope:
            self._scope.only_passes = not (wanted and self._runs and self._runs[-1].parts)

    #
    # Our drivers
    #

    def driver_begins(self) -> None:
        self._hear_patterns(False)
        self.hear(DriverBegan())
        self._driver_began = next(_clock)

    def driver_ends(self, report: Report) -> None:
        self.hear(DriverEnded())
        self._hear_patterns()

    def _take_report(self, report: Report) -> None:
        run = self._runs[-1] if self._runs else _PassRun("")
        if self._traces is not None and report.trace is not None:
            trace = report.trace.labelled(pass_name=run.name or None)
            self._traces.append(trace._in_pipeline(run.within, (self._driver_began, next(_clock))))
        # MLIR's pass might never have ended, so the user must learn that ours did.
        if self._explains or (run.is_replaced and not report.converged):
            # Errors wait until they leave the pass, which may have a way to recover.
            for finding in report.findings:
                if finding.severity != "error":
                    emit_finding(in_pass(finding, run.name) if run.is_replaced else finding, finding.location)

    def _canonicalize(self, op: ir.Operation, config: GreedyConfig) -> None:
        """Our driver gives the same result as the pass, and sees each fold and why a pattern declined."""
        with op.context, op.location, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeadCodeWarning)
            try:
                canonicalize(op, config=config, checks="default" if self._explains else "off")
            except Exception as error:
                # The pass manager is about to find the same fault, and then a bisection names the culprit.
                if not _blames_nobody(error) or verifies(op):
                    emit_exception(error, "canonicalize", op.location)
                    self._is_stopped = True

    #
    # Passes
    #

    def around_pass(self, name: str, text: str, op: ir.Operation) -> Around:
        if self.top is None:
            self.top = op
            if self._keeps_input and op.name == "builtin.module":
                self.input = _lathe.copy_module(op)
        if not name or self._is_stopped:
            yield not self._is_stopped
            return

        watches = self._explains or self._traces is not None
        config = _config_of(text) if watches and name == "canonicalize" else None
        if self._runs:
            # The inner pass reports its own.
            self._runs[-1].parts = [part for part in self._runs[-1].parts if not isinstance(part, DeadCode)]
        self.hear(PassBegan(name, text, sketch(op)))
        parts = self._parts_for(name, op) if watches and not config else []
        run = _PassRun(name, parts, bool(config), self._runs[-1].name if self._runs else None)
        self._runs.append(run)
        self._hear_patterns()
        if config:
            self._canonicalize(op, config)
        yield not config
        self._conclude(run, op)
        self._runs.pop()
        self.hear(PassEnded())
        self._hear_patterns()

    def _parts_for(self, name: str, op: ir.Operation) -> list[Part]:
        kinds: list[type[Part]] = [Loops, Legalizations, Scripts]
        if not function_of_pass(name):
            kinds.append(DeadCode)
        if self._traces is not None:
            kinds.append(Tracing)
        return [kind(name, op) for kind in kinds]

    def _conclude(self, run: _PassRun, op: ir.Operation) -> None:
        for part in run.parts:
            part.finish()
        findings = [finding for part in run.parts for finding in part.findings]
        for part in run.parts:
            trace = part.trace(findings) if isinstance(part, Tracing) else None
            if trace is not None and self._traces is not None:
                self._traces.append(trace._in_pipeline(run.within, (run.began, next(_clock))))
            for finding in part.findings:
                stopped_it = isinstance(part, Loops) and finding.severity == "error"
                self._is_stopped |= stopped_it
                if self._explains or stopped_it:
                    emit_finding(finding, op.location)

    def hear(self, event: Action) -> bool:
        return not self._runs or False not in [part.hear(event) for part in self._runs[-1].parts]

    def _around_scripts(self, begin: Callable[[Scripts], Around], *others: Around) -> Around:
        arounds = [*others, *(begin(part) for part in self._runs[-1].parts if isinstance(part, Scripts))]
        yield False not in [next(around) for around in arounds]
        for around in reversed(arounds):
            next(around, None)

    def around_transform(self, op: ir.Operation) -> Around:
        return self._around_scripts(lambda part: part.around_transform(op), super().around_transform(op))

    def around_transform_failure(self, op: ir.Operation, message: str) -> Around:
        return self._around_scripts(lambda part: part.around_transform_failure(op, message))


def _blames_nobody(error: Exception) -> bool:
    return isinstance(error, RewriteError) and error.report.findings[0].step is None


def _config_of(text: str) -> GreedyConfig | None:
    """Returns the options of a `canonicalize` pass, unless it has some that our driver has not."""
    options = dict(re.findall(r"([\w-]+)=([^\s{}]*)", text))
    rewrites = int(options.pop("max-num-rewrites"))
    config = GreedyConfig(
        max_iterations=max(int(options.pop("max-iterations")), -1),
        max_num_rewrites=None if rewrites < 0 else rewrites,
        use_top_down_traversal=options.pop("top-down") == "true",
        region_simplification_level=options.pop("region-simplify"),
    )
    return config if options == {"test-convergence": "false"} else None
