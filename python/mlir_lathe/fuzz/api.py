"""`lathe.fuzz`."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from typing import Any

from mlir import ir

from ..dialect.dialect import loaded_dialects
from ..external.tool import ToolPasses
from ..support.errors import UsageError
from ..support.files import AnyPath
from ..support.isolation import single_threaded
from ..support.pipelines import Transform
from ..validate.options import Options, ValidValues
from .campaign import Conductor, Settings
from .folder import Folder
from .results import Campaign
from .seeds import Seed, Subject, read_seeds
from .target import Target, World
from .workers import Children, Futures


def fuzz(
    transform: Transform | Sequence[Transform],
    seeds: Seed | Iterable[Seed] | None = (),
    *,
    time_limit: float = 300,
    seed: int = 0,
    lowering: Transform | None = None,
    executor: Executor | None = None,
    output: AnyPath | None = None,
    jobs: int | None = None,
    max_programs: int | None = None,
    crashes_only: bool = False,
    tolerance: float | None = None,
    finite_inputs: bool = False,
    valid_values: ValidValues = None,
    progress: bool = False,
) -> Campaign:
    """Searches for programs that a transform miscompiles, crashes on, hangs on or leaves invalid.

    The programs also have the ops of the Python dialects that are loaded in the current context.

    Args:
        transform: A pipeline, a function that changes a module, or the passes of an `OptTool`. Those in a
            list are tested one by one. They run in child processes, and must do the same each time.
        seeds: Files, folders or modules to mutate. Programs are generated from nothing in any case.
        time_limit: Seconds after which no further program is tried. What was found is then still reduced.
        seed: Chooses the programs.
        lowering: A pipeline or a function that takes your dialects down to MLIR's.
        executor: Runs the batches. By default, child processes do.
        output: A folder for the lit tests, the summary and the page. A campaign in it is resumed.
        jobs: How many batches run at once. By default, one for each CPU.
        max_programs: Ends the campaign sooner, at a point that does not depend on the machine's speed.
        crashes_only: Run no program, and so look only for crashes, hangs and invalid IR.
        tolerance, finite_inputs, valid_values: As for `check_results`.
        progress: Write the counts, and each fault as it is found, to standard error.
    """
    transforms: list[Any] = list(transform) if isinstance(transform, list | tuple) else [transform]
    for each in [*transforms, *([] if lowering is None else [lowering])] or [transform]:
        if not isinstance(each, str) and not callable(each):
            raise UsageError(f"expected a pipeline or a function that changes a module, not {each!r}")
    if executor is not None and not hasattr(executor, "submit"):
        raise UsageError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    settings = make_settings(seed, time_limit, max_programs, jobs, crashes_only, progress)
    listed = [seeds] if isinstance(seeds, str | os.PathLike | ir.Module) else list(seeds or ())
    options = Options(lowering, tolerance=tolerance, finite_inputs=finite_inputs, valid_values=valid_values)

    context = ir.Context.current
    allows_unregistered = any(isinstance(each, ToolPasses) for each in transforms)
    with ExitStack() as stack:
        world = World(allows_unregistered=allows_unregistered)
        if context is not None:
            stack.enter_context(single_threaded(context, "fuzz"))
            allows_unregistered |= context.allow_unregistered_dialects
            world = World(loaded_dialects(context), None, allows_unregistered, context)
        subjects = with_seeds([Target(each, options, world) for each in transforms], listed)
        return conduct(subjects, settings, executor, output)


def make_settings(
    seed: int,
    time_limit: float,
    max_programs: int | None,
    jobs: int | None,
    crashes_only: bool,
    progress: bool,
) -> Settings:
    if type(seed) is not int:
        raise UsageError(f"the seed must be an integer, not {seed!r}")
    if not (isinstance(time_limit, int | float) and time_limit > 0):
        raise UsageError(f"the time limit must be a number of seconds above 0, not {time_limit!r}")
    for what, count in ("jobs", jobs), ("programs", max_programs):
        if count is not None and not (type(count) is int and count > 0):
            raise UsageError(f"the number of {what} must be 1 or more, not {count!r}")
    jobs = jobs or len(os.sched_getaffinity(0))
    return Settings(seed, time_limit, max_programs or math.inf, jobs, crashes_only, progress)


def with_seeds(targets: Sequence[Target], seeds: Sequence[Seed]) -> list[Subject]:
    """The targets must read the same dialects."""
    labels = [target.label for target in targets]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise UsageError(
            f"two of the transforms are called '{twice[0]}'; a campaign knows them by their names"
        )
    programs = read_seeds(seeds, targets[0])
    return [Subject(target, programs, programs) for target in targets]


def conduct(
    subjects: Sequence[Subject], settings: Settings, executor: Executor | None, output: AnyPath | None
) -> Campaign:
    with ExitStack() as stack:
        folder = None if output is None else stack.enter_context(closing(Folder(output)))
        workers = stack.enter_context(closing(Children() if executor is None else Futures(executor)))
        return Conductor(subjects, workers, folder, settings).run()
