"""Times Python dialects against C++ ones: ops against `arith`, and examples/twins.py against `func`."""

import argparse
import enum
import random
import re
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from mlir import ir
from mlir.dialects import arith
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from measuring import compact_heap, print_table

Task = Callable[[], object]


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


class Predicate(enum.IntEnum):
    eq = 0
    ne = 1
    slt = 2


class CmpI(Calc.Operation, name="cmpi", traits=[lathe.Pure, lathe.SameTypeOperands]):
    predicate: Annotated[Predicate, Literal["i64"]]
    lhs: lathe.Operand[ir.IntegerType]
    rhs: lathe.Operand[ir.IntegerType]
    result: lathe.Result[Literal["i1"]]


class Constant(Calc.Operation, name="constant", traits=[lathe.Pure, lathe.ConstantLike]):
    value: Annotated[ir.IntegerAttr, Literal["i32"]]
    result: lathe.Result[Literal["i32"]]


def chain(name: str, count: int) -> str:
    ops = "".join(f"  %v{i + 1} = {name} %v{i}, %v0 : i32\n" for i in range(count))
    return f"func.func @chain(%v0: i32) -> i32 {{\n{ops}  return %v{count} : i32\n}}"


def building(count: int, make: Callable[[ir.Value, ir.Value], object]) -> Task:
    """`make` gets what it returned last, and the first value."""

    def build() -> ir.Module:
        built = ir.Module.create()
        with ir.InsertionPoint(built.body):
            value = first = arith.constant(ir.IntegerType.get_signless(1), 1)
            for _ in range(count):
                value = make(value, first)
        return built

    return build


def op_tasks(op_class: type[ir.OpView], compare: type[ir.OpView], less: int, count: int) -> dict[str, Task]:
    source = chain(op_class.OPERATION_NAME, count)
    module = ir.Module.parse(source)
    body = module.body.operations[0].entry_block
    assert str(module).count(op_class.OPERATION_NAME) == count
    cse = PassManager.parse("builtin.module(cse)")
    return {
        "Parse and verify": lambda: ir.Module.parse(source),
        "Verify": module.operation.verify,
        "Print": lambda: str(module),
        "Run `cse`": lambda: cse.run(module.operation),
        "Read an operand from Python": lambda: [op.lhs for op in body if isinstance(op, op_class)],
        "Build from Python": building(count, lambda x, y: op_class(x, y).result),
        "Build, with an op as an operand": building(count, lambda x, y: op_class(y, x)),
        "Build, with an enum": building(count, lambda x, y: compare(less, x, y).result),
    }


def calls(count: int) -> str:
    """Private leaves, and public functions that each call two of them, chosen at random."""
    choose = random.Random(0).randrange
    leaves = count // 2
    return "".join(
        f"""func.func private @leaf{i}(%a: i32, %b: i32) -> i32 {{
          %c = arith.constant {i} : i32
          %0 = arith.muli %a, %c : i32
          %1 = arith.addi %0, %b : i32
          return %1 : i32
        }}
        func.func @caller{i}(%a: i32) -> i32 {{
          %0 = call @leaf{choose(leaves)}(%a, %a) : (i32, i32) -> i32
          %1 = call @leaf{choose(leaves)}(%0, %a) : (i32, i32) -> i32
          return %1 : i32
        }}
        """
        for i in range(leaves)
    )


def time_functions(source: str) -> tuple[dict[str, float], str]:
    """Returns the time of each step, and the result."""
    inline = PassManager.parse("builtin.module(inline{default-pipeline=})")
    parsed: list[ir.Module] = []
    times = {
        "Parse and verify": cpu_seconds(lambda: parsed.append(ir.Module.parse(source))),
        "Verify": cpu_seconds(parsed[0].operation.verify),
        "Inline": cpu_seconds(lambda: inline.run(parsed[0].operation)),
    }
    return times, str(parsed[0])


def cpu_seconds(task: Task) -> float:
    compact_heap()
    start = time.process_time()
    result = task()  # Freeing it is not timed.
    elapsed = time.process_time() - start
    del result
    return elapsed


def row(name: str, runs: list[tuple[float, float]]) -> list[str]:
    ours, theirs = map(min, zip(*runs, strict=True))
    return [name, f"{ours * 1e3:.0f} ms", f"{theirs * 1e3:.0f} ms", f"{ours / theirs:.2f}"]


def compare_ops(count: int, repeat: int) -> None:
    Calc.load()
    ours = op_tasks(AddI, CmpI, Predicate.slt, count)
    theirs = op_tasks(arith.AddIOp, arith.CmpIOp, arith.CmpIPredicate.slt, count)
    i32 = ir.IntegerType.get_signless(32)
    ours["Build, with a number"] = building(count, lambda x, y: Constant(5).result)
    theirs["Build, with a number"] = building(count, lambda x, y: arith.ConstantOp(i32, 5).result)
    print_table(
        [f"{count:,} ops", "Python dialect", "`arith`", "Ratio"],
        (
            row(name, [(cpu_seconds(ours[name]), cpu_seconds(theirs[name])) for _ in range(repeat)])
            for name in ours
        ),
    )


def compare_functions(count: int, repeat: int) -> None:
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "twins.py"))["TwinFunc"].load()
    source = calls(count)
    rounds = []
    for _ in range(repeat):
        ours, result = time_functions(re.sub(r"\bfunc\.", "twinfunc.", source))
        theirs, expected = time_functions(source)
        if "call " in expected or result.replace("twinfunc.", "func.") != expected:
            raise SystemExit("the twins are not inlined as the originals are")
        rounds.append((ours, theirs))
    print_table(
        [f"{count:,} functions", "`twinfunc`", "`func`", "Ratio"],
        (row(name, [(ours[name], theirs[name]) for ours, theirs in rounds]) for name in rounds[0][0]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000)
    parser.add_argument("--functions", type=int, default=10_000)
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()
    for compare, count in ((compare_ops, options.ops), (compare_functions, options.functions)):
        if count:
            with ir.Context(), ir.Location.unknown():
                compare(count, options.repeat)


if __name__ == "__main__":
    main()
