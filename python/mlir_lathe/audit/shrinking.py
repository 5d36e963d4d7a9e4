"""Shrinks a fault of another tool: first the list of passes, then the module, then the passes again."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from mlir import ir

from ..external import generic
from ..external.flags import is_pipeline
from ..external.pipelines import Element, flatten, nest
from ..external.tool import OptTool, ToolPasses
from ..reduce.api import reduce
from ..reduce.command import Cancellation, CommandTest, Verdict, run_command
from ..support.errors import UsageError
from ..support.files import write_file
from .faults import Fault, Shows, same_miscompile, text_of

_Unit = TypeVar("_Unit")


class Shrunk(NamedTuple):
    module: ir.Module
    passes: ToolPasses
    text: str
    """The module in the tool's syntax, under a RUN line that shows the fault."""


def read_for_editing(tool: OptTool, source: str, name: str, context: ir.Context) -> ir.Module:
    """Like `OptTool.parse`, but ops that our MLIR reads otherwise can still be dropped one by one."""
    module = tool.parse(source, source_name=name, context=context)
    if generic.why_unreadable(module.operation):
        return generic.read(generic.write(module.operation), context, tool.name, may_hide=True)
    return module


def shrink(
    module: ir.Module,
    passes: ToolPasses,
    fault: Fault,
    settings: dict[str, Any],
    *,
    output: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Shrunk:
    """`settings` are for `check_results`, and `options` for `reduce`. `output` has the best so far."""

    def save(candidate: ir.Module, chosen: ToolPasses) -> None:
        if output is not None:
            write_file(
                output, _with_run_line(text_of(candidate), chosen, fault).encode(errors="surrogateescape")
            )

    passes = passes.remembering()
    for shows in filter(None, [fault.shows_quickly, fault.shows]):
        small, few = _fewer_passes(module, passes, shows, may_advance=True)
        save(small, few)
        if fault.finding is not None:
            if not (finding := same_miscompile(fault.finding, small, few, settings)):
                continue
            small = finding.reduce()
        else:
            # The quick test may be true of an empty module, or flaky.
            with suppress(UsageError) if shows is fault.shows_quickly else nullcontext():
                small = reduce(small, partial(_test, shows, few, save), rehearse=False, **options).module
        small, fewer = _fewer_passes(small, few, shows, may_advance=False)
        if (fault.finding is not None and fewer == few) or fault.shows(small, fewer):
            return Shrunk(small, fewer, _case_file(small, fewer, fault, shows))
    return Shrunk(module, passes, _case_file(module, passes, fault, fault.shows))


def shrink_for_test(module: ir.Module, tool: OptTool, test: CommandTest, **options: Any) -> Shrunk:
    """Gives a test of the user's each candidate in the tool's syntax."""

    def judge(candidate: ir.Module) -> Verdict:
        ending = tool.run(text_of(candidate), ())
        return (
            Verdict(False, tool.quote(ending))
            if ending.status
            else run_command(test, ending.output, Cancellation())
        )

    if not (verdict := judge(module)).interesting:
        raise UsageError(f"the input is not interesting: {verdict.explain()}")
    small = reduce(module, lambda candidate: judge(candidate).interesting, rehearse=False, **options).module
    return Shrunk(small, tool.passes(()), tool.run(text_of(small), ()).output.strip() + "\n")


def _test(
    shows: Shows, passes: ToolPasses, save: Callable[[ir.Module, ToolPasses], None], module: ir.Module
) -> bool:
    if is_interesting := shows(module, passes):
        save(module, passes)
    return is_interesting


def _fewer_passes(
    module: ir.Module, passes: ToolPasses, shows: Shows, may_advance: bool
) -> tuple[ir.Module, ToolPasses]:
    """Drops flags, then passes of the pipeline that the other flags stand for, then their options."""
    tool = passes.tool

    def with_flags(flags: Sequence[str]) -> ToolPasses:
        return replace(passes, flags=tuple(flags))

    def attempt(candidate: ir.Module, chosen: ToolPasses) -> bool:
        with suppress(UsageError):  # The tool may not take one flag without another.
            return shows(candidate, chosen)
        return False

    flags = _drop(passes.flags, lambda fewer: attempt(module, with_flags(fewer)))
    options = [flag for flag in flags if not tool.is_pass(flag)]
    named = [flag for flag in flags if tool.is_pass(flag)]

    def with_names(names: Sequence[str]) -> ToolPasses:
        return with_flags([*options, *names])

    def with_elements(elements: Sequence[Element]) -> ToolPasses:
        return with_names([f"--pass-pipeline={nest(elements)}"] if elements else [])

    if may_advance:
        module, named = _advance(module, named, with_names, attempt)
    passes = with_names(named)
    elements = flatten(passes.pipeline())
    if len(elements) <= len(named) and not any(map(is_pipeline, named)):
        return module, passes
    if not elements or not attempt(module, with_elements(elements)):
        return module, passes  # Some passes cannot be written as text.
    elements = _drop(elements, lambda fewer: attempt(module, with_elements(fewer)))
    if may_advance:
        module, elements = _advance(module, elements, with_elements, attempt)
    for index, element in enumerate(elements):
        plain = [*elements[:index], element._replace(text=element.name), *elements[index + 1 :]]
        if element.text != element.name and attempt(module, with_elements(plain)):
            elements = plain
    return module, with_elements(elements)


def _drop(units: Sequence[_Unit], holds: Callable[[list[_Unit]], bool]) -> list[_Unit]:
    """Drops runs of `units`, from long ones to single ones, for as long as the rest `holds`."""
    kept, width = list(units), len(units)
    while width > 1:
        width = (width + 1) // 2
        for stop in range(len(kept), 0, -width):
            fewer = [*kept[: max(stop - width, 0)], *kept[stop:]]
            if fewer and holds(fewer):
                kept = fewer
    return kept


def _advance(
    module: ir.Module, units: list[_Unit], make: Callable[[Sequence[_Unit]], ToolPasses], shows: Shows
) -> tuple[ir.Module, list[_Unit]]:
    """Runs the first passes once and for all, if the others show the fault on what comes out."""
    for count in range(len(units) - 1, 0, -1):
        first = make(units[:count])
        ending = first.tool.run_generic(text_of(module), first.flags)
        if not (ending.status or ending.timed_out):
            with suppress(UsageError):
                later = first.tool.read(ending.output, module.context, may_hide=True)
                if shows(later, make(units[count:])):
                    return later, units[count:]
    return module, units


def _case_file(module: ir.Module, passes: ToolPasses, fault: Fault, shows: Shows) -> str:
    """A custom form may not parse back, or lose what matters. The generic form is then kept."""
    tool, text = passes.tool, text_of(module)
    for flags in [], ["--mlir-print-op-generic"]:
        ending = tool.run(text, flags)
        with suppress(UsageError):
            if not ending.status and shows(
                read_for_editing(tool, ending.output, "-", module.context), passes
            ):
                text = ending.output
                break
    return _with_run_line(text, passes, fault)


def _with_run_line(text: str, passes: ToolPasses, fault: Fault) -> str:
    summary = " ".join(fault.summary.split())
    return f"// RUN: {passes.command('%s')}\n// {fault.kind}: {summary}\n\n{text.strip()}\n"
