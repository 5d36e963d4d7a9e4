"""Reduces a module whose interesting op is dead, which crashes `mlir-reduce` 22."""

from pathlib import Path

from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe

SOURCE = (Path(__file__).parent / "inputs" / "dead.mlir").read_text()


def is_interesting(module: ir.Module) -> bool:
    return "arith.muli" in str(module)


def main() -> None:
    print("The problem: the test looks for arith.muli, but nothing uses its result.\n")
    module = ir.Module.parse(SOURCE)
    print(module)
    PassManager.parse("builtin.module(canonicalize)").run(module.operation)
    print(f"After the greedy driver, arith.muli is still there: {is_interesting(module)}\n")

    print(
        "The explanation: mlir-reduce runs that driver in the step that eliminates ops, and on the root of\n"
        "its search. The driver erases the dead op, so no candidate is interesting any more.\n"
    )

    print(
        "The fix: lathe.reduce changes only clones, and eliminating ops folds nothing. A pass is a step of\n"
        "its own, which is dropped if it loses the op.\n"
    )
    module = ir.Module.parse(SOURCE)
    before = str(module)
    result = lathe.reduce(module, is_interesting, passes=["canonicalize"])
    print(f"{result.ops_before} ops became {result.ops_after} in {result.test_runs} test runs:\n")
    print(result.module)
    print(f"The input is unchanged: {str(module) == before}")


if __name__ == "__main__":
    with ir.Context():
        main()
