"""Checks a pipeline on each function of some files, and tallies what was compared and why the rest was not.

    python benchmarks/survey.py PIPELINE [--inputs N] [--every N] FILE...

Files are split at `// -----`. A function counts if the pipeline changes it, and if it and all that it calls
hold only ops of MLIR's CPU dialects.
"""

import argparse
import re
from collections import Counter
from functools import partial
from pathlib import Path

from mlir import ir

from measuring import print_table
from mlir_lathe import RewriteError, check_results
from mlir_lathe.execute.evaluation import LOWERED_DIALECTS
from mlir_lathe.support.isolation import Died, call_isolated
from mlir_lathe.support.pipelines import transformed
from mlir_lathe.support.walking import ops_under
from mlir_lathe.validate.judging import judge_all
from mlir_lathe.validate.options import Options
from mlir_lathe.validate.versions import Version

# Each kind of reason, by the words that it has.
REASONS = {
    "an argument, a result or a global cannot be passed": "cannot call|cannot compare the global",
    "the pipeline removes it, or changes its signature": "it is gone|its signature had|shapes of its",
    "the original gives only poison": "only poison",
    "it does not end, or is too large": "time_limit|of memory|(more|much) memory|too long|too deeply",
    "the original is undefined on each input": "on each input that was tried, the original",
    "an op cannot be lowered": "cannot lower|conversion_cast|is not known to the check|cannot compile",
    "MLIR or LLVM aborts on it": "while compiling",
    "nothing can stand in for a function without a body": "has no body",
}


def survey(chunk: str, pipeline: str, options: Options, keeps: range) -> list[tuple[str, str, str]]:
    """For each function that counts: its name, its verdict, and the details."""
    try:
        module = ir.Module.parse(chunk)
        before, after = Version(module, options), Version(transformed(module.operation, pipeline), options)
    except (ir.MLIRError, RewriteError):
        return []
    names = [
        name
        for name, function in before.sources.items()
        if before.digest(name) != after.digest(name)
        and all(op.name.startswith(LOWERED_DIALECTS) for each in function.symbols for op in ops_under(each))
    ][keeps.start :: keeps.step]
    found = []
    for name, verdict in zip(
        names, judge_all([(name, before, after) for name in names], options), strict=True
    ):
        if verdict.reason:
            kind = next(
                (kind for kind, words in REASONS.items() if re.search(words, verdict.reason)), "other"
            )
            found.append((name, kind, verdict.reason))
        elif verdict.notes:
            found.append((name, "compared, and differs", "; ".join(verdict.notes)))
        else:
            remarks = [each.difference.text for each in verdict.remarks]
            found.append((name, "compared", f"{verdict.inputs} inputs {remarks or ''}"))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--inputs", type=int, help="for each function")
    parser.add_argument("--every", type=int, default=1, help="take only each Nth function of a chunk")
    given = parser.parse_args()
    options, tally, turn = Options(inputs=given.inputs, time_limit=10), Counter[str](), 0
    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)
        context.allow_unregistered_dialects = True
        check_results(
            ir.Module.parse("func.func @f(%a: tensor<f32>) { return }"), "cse"
        )  # Once for all children
        for path in given.files:
            for chunk in re.split("// -----(?!-)", path.read_text(encoding="utf-8")):
                keeps = range((turn := turn + 1) % given.every, 0, given.every)
                try:  # MLIR itself aborts on a few.
                    found = call_isolated(partial(survey, chunk, given.pipeline, options, keeps))
                except Died as death:
                    print(f"{path}: MLIR {death}", flush=True)
                    continue
                for name, kind, details in found:
                    tally[kind] += 1
                    print(f"{kind}: {path} @{name}: {' '.join(details.split())[:600]}", flush=True)
    rows = [[kind, str(count), f"{count / tally.total():.1%}"] for kind, count in tally.most_common()]
    print_table(["Verdict", "Functions", "Share"], rows)


if __name__ == "__main__":
    main()
