"""Checks all the cases of a lit suite."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from ..external.flags import name_of
from ..external.lit_tests import Case
from ..findings.finding import Finding
from ..support.errors import UsageError
from ..support.files import refuse_to_overwrite, write_file
from ..support.isolation import Died
from ..trace.trace import Trace
from .checking import Checker, Verdict, verdict_without_running
from .workers import in_workers

_Result = TypeVar("_Result")


class SuiteRun:
    def __init__(self, cases: Sequence[Case], checker: Checker, jobs: int) -> None:
        self._cases, self._checker, self._jobs = cases, checker, jobs
        self._case_of: dict[int, Case] = {}

    def check(self) -> list[Verdict]:
        """Returns the verdicts in the order of the cases."""
        found = {
            at: [verdict_without_running(case)] for at, case in enumerate(self._cases) if not case.passes
        }
        runnable = [at for at in range(len(self._cases)) if at not in found]
        cases = [self._cases[at] for at in runnable]
        for index, result in self._each(lambda index: self._checker.check(cases[index]), cases, "checking"):
            case = cases[index]
            if isinstance(result, Died):
                result = [Verdict(case.path, case.line, case.run_line, "broken", cause=f"the check {result}")]
            found[runnable[index]] = result
            self._case_of |= {id(verdict): case for verdict in result}
        return [verdict for at in sorted(found) for verdict in found[at]]

    def watch(self, explains: bool, traces: bool) -> tuple[list[Finding], list[Trace]]:
        """The findings and the traces of all cases, in order."""
        cases = [case for case in self._cases if case.passes]
        results = self._each(
            lambda index: self._checker.watch(cases[index], explains, traces), cases, "watching"
        )
        seen = [result for _, result in sorted(results, key=itemgetter(0)) if not isinstance(result, Died)]
        return [each for found, _ in seen for each in found], [each for _, made in seen for each in made]

    def reduce(
        self, groups: dict[str, list[Verdict]], folder: Path, inputs: Sequence[tuple[str, Path]]
    ) -> dict[str, str]:
        """Writes a small test for each cause into `folder`, and returns what to say of each."""
        chosen = [
            min(group, key=lambda each: len(self._case_of[id(each)].text.lstrip()))
            for group in groups.values()
        ]
        cases = [self._case_of[id(verdict)] for verdict in chosen]
        files = [folder / name for name in _file_names(list(groups))]
        for file in files:
            refuse_to_overwrite("--reduce", file, inputs)
        folder.mkdir(parents=True, exist_ok=True)

        def reduce(index: int) -> str | UsageError:
            try:
                return self._checker.reduce(cases[index], chosen[index])
            except UsageError as error:
                return error

        said = {}
        for index, result in self._each(reduce, cases, "reducing"):
            if isinstance(result, str):
                write_file(files[index], result)
                said[chosen[index].cause] = f"{files[index]} is a small test that shows it"
            else:
                said[chosen[index].cause] = f"it could not be reduced: {result}"
        return said

    def _each(
        self, work: Callable[[int], _Result], cases: Sequence[Case], label: str
    ) -> Iterator[tuple[int, _Result | Died]]:
        def plugins(index: int) -> object:
            """Those of two tests may define the same names."""
            passes = cases[index].passes
            loads = passes and tuple(flag for flag in passes.tool.flags if name_of(flag) == "load")
            return passes and loads and (passes.tool.cwd, loads)

        results = in_workers(work, range(len(cases)), self._jobs, plugins)
        try:
            yield from _with_bar(results, len(cases), label) if sys.stderr.isatty() else results
        except KeyboardInterrupt as interrupt:
            running = (f"\n  {cases[at].path}:{cases[at].line}  {cases[at].passes}" for at in interrupt.args)
            raise KeyboardInterrupt(f" while {label}{''.join(running)}") from None
        finally:
            results.close()


def _with_bar(results: Iterator[_Result], total: int, label: str) -> Iterable[_Result]:
    from tqdm import tqdm  # It is slow to import.

    tqdm.monitor_interval = 0  # Its thread would be running when a worker is forked.
    return tqdm(results, desc=label, total=total, unit="case", leave=False)


def _file_names(causes: list[str]) -> Iterator[str]:
    taken: Counter[str] = Counter()
    for cause in causes:
        stem = re.sub(r"[^\w-]+", "-", cause).strip("-")[:120]
        taken[stem] += 1
        yield f"{stem}.mlir" if taken[stem] == 1 else f"{stem}.{taken[stem]}.mlir"
