"""The part of `lathe-opt` that needs the bindings: plug-ins, and the flags that watch or check the passes.

A test suite starts it thousands of times, so what only some flags need is imported where they need it.
"""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from mlir import ir

from _lathe_opt import running
from _lathe_opt.flags import (
    NATIVE_EXTENSIONS,
    include_dirs_in,
    mentions_lowering,
    parse,
    print_error,
    values_of,
)
from _lathe_opt.installed import may_have_plugins

from .. import _lathe
from ..passes.diagnostics import emit, emit_exception, emit_finding
from ..passes.plugins import blame, load_plugins
from ..support.errors import UsageError
from ..support.pipelines import may_call_python
from ..support.views import has_views

if TYPE_CHECKING:
    from ..dialect.dialect import Dialect
    from ..passes.supervision import Supervision
    from ..trace.trace import Trace
    from ..watch.pipeline import PipelineWatcher
    from .opt_checks import ResultCheck

_CRASH_HELP = "lathe-reduce --tool lathe-opt, with this input and these passes, makes a small case of it"


def run_with_python(args: list[bytes], specs: Sequence[str], is_watched: bool) -> int:
    # What a pass prints must keep its place among what MLIR prints.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    supervision = None
    if is_watched:
        from ..passes.supervision import Supervision

        supervision = Supervision(_CRASH_HELP)
    try:
        if any(values_of(flag, args) for flag in NATIVE_EXTENSIONS):
            from ..passes.native_plugins import check_extensions

            check_extensions(args)
        dialects = load_plugins(specs, include_dirs_in(args))
        flags = parse(args, [dialect.DIALECT_NAMESPACE for dialect in dialects])
        if not flags:
            return 1
        if "list-opaque" in flags:
            return _list_opaque(dialects)
        if "prove-rules" in flags:
            from ..prove.loaded_rules import prove_loaded_rules

            with ir.Context(), ir.Location.unknown():
                return 0 if prove_loaded_rules(dialects, flags.get("lowering-pipeline"), print) else 1
        hooks = _Hooks(
            flags, dialects, bool(specs) or mentions_lowering(args) or may_have_plugins(), supervision
        )
    except UsageError as error:
        print_error(error)
        return 1

    _explain_kept_handles()
    if supervision is not None:
        supervision.take_input(flags["input"])
        if supervision.is_repeat:
            hooks.check = None
            running.run("-", hooks)
            os._exit(0)
    succeeded = running.run(flags["output"], hooks)
    if hooks.traces is not None:
        from ..trace.page import render_html

        succeeded &= _write(flags["trace-html"], render_html(hooks.traces), "the trace")
    if hooks.check and hooks.check.reduced:
        succeeded &= _write(flags["check-results-reduce"], "// -----\n".join(hooks.check.reduced), "the case")
    return 0 if succeeded else 1


def _list_opaque(dialects: Sequence[type[Dialect]]) -> int:
    from ..tablegen.api import is_imported, opaque_pieces

    if not any(map(is_imported, dialects)):
        raise UsageError("--list-opaque needs a dialect from TableGen: add --load with its .td file")
    for dialect in filter(is_imported, dialects):
        for piece in opaque_pieces(dialect):
            print(piece)
    return 0


def _write(path: str, text: str, what: str) -> bool:
    from ..support.files import write_file

    try:
        write_file(path, text)
    except OSError as error:
        print_error(f"cannot write {what} to '{path}': {error.strerror}")
        return False
    return True


class _Hooks:
    """Gives each context of `MlirOptMain` an `ir.Context` and the dialects, and watches its pipeline."""

    def __init__(
        self,
        flags: dict[str, str],
        dialects: Sequence[type[Dialect]],
        has_python_passes: bool,
        supervision: Supervision | None,
    ) -> None:
        self.traces: list[Trace] | None = [] if "trace-html" in flags else None
        self._explains = "explain" in flags
        self.check: ResultCheck | None = None
        if any(flag.startswith(("check-results", "lowering-pipeline")) for flag in flags):
            from . import opt_checks

            self.check = opt_checks.ResultCheck.of(flags)
        self._dialects, self._has_python_passes = dialects, has_python_passes
        self._supervision = supervision
        self._borrowed: dict[int, ir.Context] = {}
        self._watcher: PipelineWatcher | None = None
        self._watching = ExitStack()
        self._pipeline = ""

    def context_created(self, address: int) -> bool:
        if address in self._borrowed:  # MLIR adds to a context again for an IRDL file.
            return True
        context = self._borrowed[address] = ir.Context(load_on_create_dialects=[])  # type: ignore[call-arg]
        _lathe.borrow_context(context, address)
        _lathe.set_one_thread(bool(self._dialects))  # Their verifiers may be written in Python.
        # A Python pass does not say which dialects it builds ops of, and none can be loaded while it runs.
        # Without one they stay out, since `canonicalize` takes patterns from all that are loaded.
        if self._has_python_passes:
            context.load_all_available_dialects()
        try:
            for dialect in self._dialects:
                with blame(f"the dialect '{dialect.DIALECT_NAMESPACE}'"):
                    dialect.load(context)
        except UsageError as error:
            print_error(error)
            return False
        return True

    def pipeline_starting(self, address: int, pipeline: bytes) -> None:
        self._pipeline = pipeline.decode(errors="replace")
        _lathe.set_one_thread(bool(self._dialects) or may_call_python(self._pipeline))
        if self._explains or self.traces is not None or self.check is not None:
            from ..watch.pipeline import PipelineWatcher

            self._watcher = PipelineWatcher(self._explains, self.traces, keeps_input=self.check is not None)
            self._watching.enter_context(self._watcher.watching(self._borrowed[address]))
            if self._supervision is not None:
                self._watching.enter_context(self._supervision.following(self._borrowed[address]))

    def pipeline_ended(self, address: int, passed: bool) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher is None:
            return
        from ..support.walking import verifies

        context = self._borrowed[address]
        place = watcher.top.location if watcher.top else ir.Location.unknown(context)
        try:
            self._watching.close()
            with context, place:
                if watcher.has_error_in_pass:
                    return
                if (
                    not passed
                    and self._explains
                    and watcher.input
                    and watcher.top
                    and not verifies(watcher.top)
                ):
                    from ..bisect.invalid_ir import explain_invalid_ir

                    if finding := explain_invalid_ir(watcher.input, self._pipeline):
                        emit_finding(finding, place)
                if passed and self.check is not None:
                    self.check.run(watcher.input, watcher.top, self._pipeline)
        except UsageError as error:
            emit("error", place, str(error))
        except Exception as error:
            emit_exception(error, self._pipeline, place)

    def context_destroying(self, address: int) -> bool:
        """Returns whether the context may go: an array that a plug-in keeps may be a view of its memory."""
        context = self._borrowed.pop(address, None)
        if context is None:
            return True
        is_viewed = has_views(context)
        _lathe.return_context(context)
        return not is_viewed


def _explain_kept_handles() -> None:
    """Rewords the warning with which nanobind refuses a handle that `return_context` has emptied."""
    original = warnings.formatwarning

    def reword(message: Warning | str, *details: Any, **more: Any) -> str:
        if str(message).startswith("nanobind: attempted to access an uninitialized instance"):
            message = "this uses an object that was kept from an earlier chunk, whose context is gone"
        return original(message, *details, **more)

    warnings.formatwarning = reword
