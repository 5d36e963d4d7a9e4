"""Checks a pipeline on each function of some files, and tallies what was compared and why the rest was not.

    python benchmarks/survey.py PIPELINE FILE...

Files are split at `// -----`. A function that the pipeline leaves alone is only counted.
"""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.support.isolation import Died, call_isolated
from mlir_lathe.support.pipelines import transformed
from mlir_lathe.validate.slices import functions_of


def functions_in(path: Path) -> Iterator[tuple[str, ir.Module]]:
    """Each function that can be called, in a module of its own with what it refers to."""
    for chunk in re.split("// -----(?!-)", path.read_text(encoding="utf-8")):
        try:
            module = ir.Module.parse(chunk)
        except ir.MLIRError:
            continue
        for function in functions_of(module.operation).values():
            try:
                yield function.symbol, ir.Module.parse(function.slice(function).bytecode)
            except (lathe.UsageError, ir.MLIRError):
                yield function.symbol, None


def check(name: str, module: ir.Module | None, pipeline: str) -> tuple[str, str]:
    if module is None:
        return "skipped", "its types cannot be passed"
    try:
        if str(transformed(module.operation, pipeline)) == str(module):
            return "unchanged", ""
    except ir.MLIRError as error:
        return "skipped", f"the pipeline fails: {' '.join(str(error).split())}"
    try:
        report = lathe.check_results(module, pipeline, inputs=50, time_limit=4)
    except lathe.RewriteError as error:
        return "ALARM", f"{error}\n{module}"
    except lathe.UsageError as error:
        return "skipped", " ".join(str(error).partition(f"@{name}: ")[2].split())
    except Exception as error:
        return "FAILED", f"{error!r} {getattr(error, '__notes__', '')}"
    if name not in report.compared:
        return "skipped", report.skipped[name]
    return "compared", f"{report.inputs[name]} inputs {[finding.code for finding in report.findings]}"


def survey(path: Path, pipeline: str) -> Counter[str]:
    tally: Counter[str] = Counter()
    for name, module in functions_in(path):
        start = time.monotonic()
        try:  # MLIR itself aborts on a few functions.
            verdict, detail = call_isolated(partial(check, name, module, pipeline))
        except Died as death:
            verdict, detail = "skipped", f"MLIR {death}"
        tally[verdict] += 1
        if verdict != "unchanged":
            print(f"{verdict} {path} @{name} ({time.monotonic() - start:.1f} s): {detail}", flush=True)
    return tally


def main() -> None:
    pipeline, *paths = sys.argv[1:]
    total: Counter[str] = Counter()
    with ir.Context() as context:
        context.enable_multithreading(False)
        context.allow_unregistered_dialects = True
        lathe.check_results(
            ir.Module.parse("func.func @f(%a: tensor<f32>) { return }"), pipeline
        )  # Once for all children
        for path in map(Path, paths):
            try:
                total += call_isolated(partial(survey, path, pipeline), quiet=False)
            except Died as death:
                print(f"{path}: reading it {death}")
    print(dict(total))


if __name__ == "__main__":
    main()
