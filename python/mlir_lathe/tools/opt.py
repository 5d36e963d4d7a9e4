"""The part of `lathe-opt` that runs when it has plug-ins."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from mlir import ir

from _lathe_opt import _main

from .. import _lathe
from ..dialect.dialect import Dialect
from ..errors import DeadCodeWarning, UsageError
from ..explain.observe import observe_reports
from .diagnostics import emit_non_errors
from .plugins import blame, load_plugins


def run_with_plugins(args: list[bytes], specs: Sequence[str]) -> int:
    # What a pass prints must keep its place among what MLIR prints.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    try:
        dialects = load_plugins(specs)
    except UsageError as error:
        _print_error(error)
        return 1

    _explain_kept_handles()
    explain, page = _main.parse_command_line(args, [dialect.DIALECT_NAMESPACE for dialect in dialects])
    traces: list[Any] = []
    with ExitStack() as stack:
        if explain:
            warnings.simplefilter("ignore", DeadCodeWarning)  # It would repeat a finding.
            stack.enter_context(observe_reports(emit_non_errors))
        if page:
            stack.enter_context(observe_reports(lambda report: traces.append(report.trace), trace=True))
        succeeded = _main.run(_Contexts(dialects))
    if page and not _write_page(os.fsdecode(page), traces):
        return 1
    return 0 if succeeded else 1


def _write_page(path: str, traces: Sequence[Any]) -> bool:
    from ..explain.page import render_html

    html = render_html([trace for trace in traces if trace is not None])
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write(html)
    except OSError as error:
        _print_error(f"cannot write the trace to '{path}': {error.strerror}")
        return False
    return True


class _Contexts:
    """Gives each context that `MlirOptMain` makes an `ir.Context` and the plug-ins' dialects."""

    def __init__(self, dialects: Sequence[type[Dialect]]) -> None:
        self._dialects = dialects
        self._borrowed: dict[int, ir.Context] = {}

    def context_created(self, address: int) -> bool:
        context = self._borrowed[address] = ir.Context(load_on_create_dialects=[])  # type: ignore[call-arg]
        _lathe.borrow_context(context, address)
        try:
            for dialect in self._dialects:
                with blame(f"the dialect '{dialect.DIALECT_NAMESPACE}'"):
                    dialect.load(context)
        except UsageError as error:
            _print_error(error)
            return False
        return True

    def context_destroying(self, address: int) -> None:
        if address in self._borrowed:
            _lathe.return_context(self._borrowed.pop(address))


def _explain_kept_handles() -> None:
    """Rewords the warning with which nanobind refuses a handle that `return_context` has emptied."""
    original = warnings.formatwarning

    def reword(message: Warning | str, *details: Any, **more: Any) -> str:
        if str(message).startswith("nanobind: attempted to access an uninitialized instance"):
            message = "this uses an object that was kept from an earlier chunk, whose context is gone"
        return original(message, *details, **more)

    warnings.formatwarning = reword


def _print_error(error: object) -> None:
    print(f"lathe-opt: error: {error}", file=sys.stderr)
