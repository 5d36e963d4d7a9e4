"""Times ops of a Python dialect against as many `arith` ops. Prints a Markdown table of the ratios."""

import argparse
import time
from collections.abc import Callable

from mlir import ir
from mlir.dialects import arith
from mlir.passmanager import PassManager

import mlir_lathe as lathe


class Calc(lathe.Dialect, name="calc"): ...


class AddI(
    Calc.Operation,
    name="addi",
    traits=[lathe.Pure, lathe.Commutative, lathe.SameOperandsAndResultType],
    assembly_format="$lhs `,` $rhs attr-dict `:` type($result)",
):
    lhs: lathe.Operand[ir.IntegerType | ir.IndexType]
    rhs: lathe.Operand[ir.IntegerType | ir.IndexType]
    result: lathe.Result[ir.IntegerType | ir.IndexType]


def chain(name: str, count: int) -> str:
    ops = "".join(f"  %v{i + 1} = {name} %v{i}, %v0 : i32\n" for i in range(count))
    return f"func.func @chain(%v0: i32) -> i32 {{\n{ops}  return %v{count} : i32\n}}"


def tasks(op_class: type[ir.OpView], count: int) -> dict[str, Callable[[], object]]:
    source = chain(op_class.OPERATION_NAME, count)
    module = ir.Module.parse(source)
    body = module.body.operations[0].entry_block
    assert str(module).count(op_class.OPERATION_NAME) == count
    cse = PassManager.parse("builtin.module(cse)")

    def build() -> ir.Module:
        built = ir.Module.create()
        with ir.InsertionPoint(built.body):
            value = first = arith.constant(ir.IntegerType.get_signless(32), 1)
            for _ in range(count):
                value = op_class(value, first).result
        return built

    return {
        "Parse and verify": lambda: ir.Module.parse(source),
        "Verify": module.operation.verify,
        "Print": lambda: str(module),
        "Run `cse`": lambda: cse.run(module.operation),
        "Read an operand from Python": lambda: [op.lhs for op in body if isinstance(op, op_class)],
        "Build from Python": build,
    }


def cpu_seconds(task: Callable[[], object]) -> float:
    start = time.process_time()
    result = task()  # Freeing it is not timed.
    elapsed = time.process_time() - start
    del result
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000)
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()

    with ir.Context(), ir.Location.unknown():
        Calc.load()
        ours, theirs = tasks(AddI, options.ops), tasks(arith.AddIOp, options.ops)
        print(f"| {options.ops:,} ops | Python dialect | `arith` | Ratio |\n|---|---|---|---|")
        for name in ours:
            runs = [(cpu_seconds(ours[name]), cpu_seconds(theirs[name])) for _ in range(options.repeat)]
            our, their = map(min, zip(*runs, strict=True))
            print(f"| {name} | {our * 1e3:.0f} ms | {their * 1e3:.0f} ms | {our / their:.2f} |")


if __name__ == "__main__":
    main()
