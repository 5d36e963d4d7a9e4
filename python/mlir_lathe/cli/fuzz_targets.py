"""Turns the flags of `lathe-fuzz`, and those of RUN lines, into the targets of a campaign."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mlir import ir

from ..external.flags import is_for_reading, is_pipeline, name_of, value_of
from ..external.tool import ToolPasses
from ..fuzz.target import Target, World
from ..passes.flags import pipeline_of_flags
from ..passes.plugins import load_plugins
from ..support.errors import UsageError
from ..support.isolation import Died, call_isolated
from ..support.pipelines import parse_pipeline
from ..validate.options import Options


def of_run_line(reading: Sequence[str], options: Options, passes: ToolPasses, lowering: str | None) -> Target:
    tool, options = passes.tool, replace(options, lowering=options.lowering or lowering)
    if os.path.basename(tool.program) == "lathe-opt":  # It is a hundred times as fast here.
        return in_process([*tool.flags, *reading, *passes.flags], options, tool.cwd or os.getcwd())
    return external(passes, options)


def external(passes: ToolPasses, options: Options) -> Target:
    """Here and below, the lowering in `options` is as the user wrote it: flags, or a pipeline."""
    lowering = passes.tool.passes(_lowering_flags(options)) if options.lowering else None
    return Target(passes, replace(options, lowering=lowering), World(allows_unregistered=True))


def in_process(flags: Sequence[str], options: Options, folder: str) -> Target:
    """Plug-ins are loaded only in children, as those of two tests may not go together."""

    def located(path: str) -> str:
        return os.path.normpath(full) if os.path.exists(full := os.path.join(folder, path)) else path

    plugins = [located(value_of(flag)) for flag in flags if name_of(flag) == "load"]
    includes = [located(flag[2:].removeprefix("=")) for flag in flags if flag.startswith("-I")]
    unregistered = [flag for flag in flags if name_of(flag) == "allow-unregistered-dialect"]
    world = World(prepare=partial(load_plugins, plugins, includes), allows_unregistered=bool(unregistered))

    def pipelines() -> tuple[str, str | None]:
        pipeline = partial(_pipeline, world.get_context())
        passes = [flag for flag in flags if not is_for_reading(flag)]
        return pipeline(passes), pipeline(_lowering_flags(options)) if options.lowering else None

    try:
        transform, lowering = call_isolated(pipelines, cpu_seconds=60)
    except Died as death:
        raise UsageError(f"loading the passes {death}") from None
    own = [*(f"--load={each}" for each in plugins), *(f"-I{each}" for each in includes), *unregistered]
    return Target(transform, replace(options, lowering=lowering), world, tuple(own))


def _lowering_flags(options: Options) -> list[str]:
    text = str(options.lowering).strip()
    return shlex.split(text) if text.startswith("-") else [f"--pass-pipeline={text}"]


def _pipeline(context: ir.Context, flags: Sequence[str]) -> str:
    if len(flags) == 1 and is_pipeline(flags[0]):
        parse_pipeline(value_of(flags[0]), context)  # It raises if it cannot be read.
        return value_of(flags[0])
    return pipeline_of_flags(flags, context)
