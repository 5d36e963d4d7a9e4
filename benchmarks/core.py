"""What the checks and the patches cost, on IR of varied ops, types and regions. `make bench` runs it."""

import argparse
import subprocess
import sys
import time

from mlir import ir
from mlir.passmanager import PassManager

from measuring import Driver, print_table, race, ratio
from varied import varied

PIPELINES = ["canonicalize", "cse,loop-invariant-code-motion", "convert-scf-to-cf,convert-arith-to-llvm"]


def time_passes(size: int, with_import: bool) -> None:
    """Prints the CPU time of each pipeline, while the program holds 10,000 handles into the IR."""
    with ir.Context() as context:
        context.enable_multithreading(False)
        if with_import:
            import mlir_lathe

            # A driver leaves the context with an action handler.
            mlir_lathe.canonicalize(ir.Module.parse(""))
        for pipeline in PIPELINES:
            module = ir.Module.parse(varied(size))
            ops = [op for function in module.body for block in function.regions[0] for op in block]
            held = ops[:: max(len(ops) // 10_000, 1)][:10_000]
            del ops
            manager = PassManager.parse(f"builtin.module({pipeline})")
            start = time.process_time()
            manager.run(module.operation)
            print(time.process_time() - start)
            del held, module


def pass_rows(size: int, rounds: int) -> list[list[str]]:
    runs = {"with": [], "without": []}
    for side in rounds * list(runs):
        output = subprocess.check_output([sys.executable, __file__, f"--ops={size}", f"--passes={side}"])
        runs[side].append(list(map(float, output.split())))
    by_pipeline = [{side: [run[i] for run in runs[side]] for side in runs} for i in range(len(PIPELINES))]
    return [
        [f"`{pipeline}`, with our import ÷ without", f"{ratio(times, 'with', 'without'):.2f}"]
        for pipeline, times in zip(PIPELINES, by_pipeline, strict=True)
    ]


def between_verifications(driver: Driver) -> Driver:
    """The least that checking the input and the result can cost."""
    return lambda module: (module.operation.verify(), driver(module), module.operation.verify())


def rule_rows(size: int, rounds: int) -> list[list[str]]:
    import cpp_peer

    import workloads as w

    rows = []
    with ir.Context() as context:
        for name, rule in [("square", w.square), ("fuse", w.fuse)]:
            drivers = {
                "C++": cpp_peer.Patterns(name, context).apply,
                "off": w.ours(rule),
                "default": w.ours(rule, "default"),
            }
            drivers["verified"] = between_verifications(drivers["off"])
            times, _ = race(varied(size), drivers, rounds)
            pair = {checks: drivers[checks] for checks in ("off", "default")}
            elapsed, _ = race(varied(size), pair, rounds, time.perf_counter)
            for what, value in {
                "÷ the C++ pattern": ratio(times, "off", "C++"),
                "with default checks ÷ without": ratio(times, "default", "off"),
                "between two calls of `verify()` ÷ without": ratio(times, "verified", "off"),
                "with default checks ÷ without, in elapsed time": ratio(elapsed, "default", "off"),
            }.items():
                rows.append([f"Rule `{name}` {what}", f"{value:.2f}"])
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--passes", choices=["with", "without"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.passes:
        time_passes(options.ops, options.passes == "with")
    else:
        rows = rule_rows(options.ops, options.rounds) + pass_rows(options.ops, options.rounds)
        print_table(["Ratio", "Measured"], rows)
