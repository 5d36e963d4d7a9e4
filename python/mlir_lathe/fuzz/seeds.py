"""Reads seeds, and cuts them into programs of one function each."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from mlir import ir

from .. import _lathe
from ..external.lit_tests import Suite, find_tests
from ..external.tool import ToolPasses
from ..report.report import RewriteError
from ..support.errors import UsageError
from ..support.isolation import Died, call_isolated
from ..support.parsing import parse_unverified
from ..support.walking import first_error, has_body, symbols_of
from .helper import each_isolated
from .running import text_of
from .target import Target

Seed: TypeAlias = "str | os.PathLike[str] | ir.Module"

_LONGEST = 50_000
_READ_SECONDS = 30
_REFERENCE = re.compile(r'@"?([\w$.-]+)')


@dataclass
class Subject:
    """A target with its seeds."""

    target: Target
    seeds: Sequence[str] = ()
    donors: Sequence[str] = ()
    """The seeds of all the targets that read the same dialects."""


def read_seeds(seeds: Iterable[Seed], target: Target) -> list[str]:
    """Passes over what does not verify, as a test of errors does not. RUN lines are not looked at."""
    loaders: list[Callable[[], ir.Module]] = []
    for seed in seeds:
        if isinstance(seed, ir.Module):
            loaders.append(
                partial(_parse, str(seed.operation.get_asm(print_generic_op_form=True)).encode(), "-")
            )
            continue
        if not isinstance(seed, str | os.PathLike):
            raise UsageError(f"a seed is a file, a folder or an ir.Module, not {seed!r}")
        paths = find_tests([seed])
        if not paths:
            raise UsageError(f"there is no .mlir file in {os.fspath(seed)}")
        for path in paths:
            for chunk in path.read_bytes().split(b"// -----"):
                if isinstance(passes := target.transform, ToolPasses):
                    loaders.append(
                        partial(passes.tool.parse, chunk.decode(errors="replace"), source_name=str(path))
                    )
                else:
                    loaders.append(partial(_parse, chunk, str(path)))
    programs, problems = _load_all(loaders, target)
    if loaders and not programs:
        raise UsageError(f"no seed can be used: {problems[0] if problems else 'they are empty or too long'}")
    return programs


def read_suite(
    paths: Iterable[Seed], suite: Suite, as_target: Callable[[ToolPasses, str | None], Target]
) -> tuple[list[Subject], list[str]]:
    """A subject for each list of passes in the RUN lines, and why some lines or modules cannot be used.

    `as_target` also gets the line's lowering.
    """
    groups: dict[tuple[ToolPasses, str | None], list[Callable[[], ir.Module]]] = {}
    problems = []
    for path in find_tests(paths):  # type: ignore[arg-type]
        for case in suite.read(path):
            if case.passes:
                is_plain = not case.earlier and os.path.basename(case.passes.tool.program) == "lathe-opt"
                load = (
                    partial(_parse, case.text.encode(errors="replace"), str(path)) if is_plain else case.load
                )
                groups.setdefault((case.passes, case.lowering), []).append(load)
            elif case.problem:
                problems.append(f"{path}: {case.problem}")
    subjects: dict[str, Subject] = {}
    for key, loaders in groups.items():
        try:
            target = as_target(*key)
        except UsageError as error:
            problems.append(str(error))
            continue
        programs, more = _load_all(loaders, target)
        problems += more
        subject = subjects.setdefault(target.label, Subject(target))
        subject.seeds = list(dict.fromkeys([*subject.seeds, *programs]))
    if not subjects:
        why = problems[0] if problems else "name the passes, or give tests whose RUN lines run an opt tool"
        raise UsageError(f"there are no passes to test: {why}")
    donors: dict[object, list[str]] = {}
    for subject in subjects.values():
        passes = subject.target.transform
        reader = passes.tool.program if isinstance(passes, ToolPasses) else subject.target.flags
        subject.donors = donors.setdefault(reader, [])
        donors[reader] += subject.seeds
    return list(subjects.values()), problems


def _parse(data: bytes, name: str) -> ir.Module:
    return parse_unverified(data, source_name=name)


def _load_all(loaders: Sequence[Callable[[], ir.Module]], target: Target) -> tuple[list[str], list[str]]:
    """Returns the programs, and why some seeds gave none."""

    def load(loader: Callable[[], ir.Module]) -> list[str] | str:
        try:
            module = loader()
            module.operation.verify()
        except ir.MLIRError as error:
            return first_error(error)
        except (UsageError, RewriteError) as error:
            return str(error)
        return [text for text in _pieces(module) if len(text) < _LONGEST]

    def work() -> list[list[str] | str]:
        target.world.enter()
        results = each_isolated(loaders, load, _READ_SECONDS)
        return [f"its reader {each}" if isinstance(each, Died) else each for each in results]

    results = call_isolated(work) if loaders else []
    programs = dict.fromkeys(text for each in results if isinstance(each, list) for text in each)
    return list(programs), [each for each in results if isinstance(each, str)]


def _pieces(module: ir.Module) -> list[str]:
    """Each function that no other refers to, with what it needs. A small program is checked sooner."""
    symbols = dict(symbols_of(module.operation))
    texts = {name: str(op.get_asm(use_local_scope=True)) for name, op in symbols.items()}
    uses = {name: set(_REFERENCE.findall(text)) & symbols.keys() - {name} for name, text in texts.items()}
    used = {name for names in uses.values() for name in names}
    roots = [name for name, op in symbols.items() if has_body(op) and name not in used]
    if len(roots) < 2:
        return [text_of(module)] * bool(len(module.body.operations))
    pieces = []
    for root in roots:
        needed = [root]
        for name in needed:
            needed += sorted(uses[name].difference(needed))
        piece = _lathe.copy_module(module)
        for name, op in list(symbols_of(piece.operation)):
            if name not in needed:
                op.erase()
        pieces.append(text_of(piece))
    return pieces
