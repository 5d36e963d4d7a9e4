"""What it costs to ask an analysis in each rewrite, at ten times the size. Linear growth gives 10.

Usage: python benchmarks/growth.py [SIZE]
"""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from measuring import print_table, race
from mlir_lathe import analysis


class Even(analysis.SparseForwardAnalysis):
    def entry_state(self, value):
        return False

    def join(self, known, incoming):
        return known and incoming

    def visit_operation(self, op, operands):
        return [any(operands)] if isinstance(op, arith.MulIOp) else None


def sums(start: int, stop: int) -> str:
    return "\n".join(f"%v{i + 1} = arith.addi %v{i}, %a : i32" for i in range(start, stop))


def one_block(size: int) -> str:
    return f"func.func @f(%v0: i32, %a: i32) -> i32 {{\n{sums(0, size)}\nreturn %v{size} : i32 }}"


def one_loop(size: int) -> str:
    return f"""func.func @f(%a: i32) -> i32 {{
      %r = scf.for %i = %a to %a step %a iter_args(%v0 = %a) -> i32 : i32 {{
        {sums(0, size)}
        scf.yield %v{size} : i32 }}
      return %r : i32 }}"""


def many_blocks(size: int) -> str:
    """Five sums, a branch whose arms join again, and so on."""
    blocks = "".join(
        f"""{sums(i, i + 4)}
        %w{i} = arith.addi %v{i + 4}, %a : i32
        cf.cond_br %c, ^arm{i}, ^join{i}(%w{i} : i32)
        ^arm{i}: cf.br ^join{i}(%a : i32)
        ^join{i}(%v{i + 5}: i32):\n"""
        for i in range(0, size, 5)
    )
    return f"func.func @f(%v0: i32, %a: i32, %c: i1) -> i32 {{\n{blocks}return %v{size} : i32 }}"


def many_exits(size: int) -> str:
    """Five sums and a branch to the one exit, again and again."""
    blocks = "".join(
        f"{sums(i, i + 5)}\ncf.cond_br %c, ^exit(%v{i + 5} : i32), ^b{i}\n^b{i}:\n" for i in range(0, size, 5)
    )
    end = "return %a : i32\n^exit(%r: i32):\nreturn %r : i32"
    return f"func.func @f(%v0: i32, %a: i32, %c: i1) -> i32 {{\n{blocks}{end} }}"


def many_functions(size: int) -> str:
    return "".join(
        f"""func.func @f{i}(%v0: i32, %a: i32) -> i32 {{
          {sums(0, 1)}
          %r = call @f{(i + 1) % size}(%v1, %a) : (i32, i32) -> i32
          return %r : i32 }}"""
        for i in range(size)
    )


def function_of(op: ir.OpView) -> ir.Operation:
    return op.parent if op.parent.name == "func.func" else op.parent.parent


QUESTIONS: dict[str, Callable[[ir.OpView, Even], object]] = {
    "`integer_range`": lambda op, even: analysis.integer_range(op.lhs),
    "Your own analysis": lambda op, even: even[op.lhs],
    "`is_dead_after`": lambda op, even: analysis.is_dead_after(op.rhs, op),
    "`live_in`": lambda op, even: analysis.live_in(op.operation.block),
    "`callers`": lambda op, even: analysis.callers(function_of(op)),
    "`lookup_symbol`": lambda op, even: analysis.lookup_symbol(op, function_of(op).attributes["sym_name"]),
}


def walk(module: ir.Module, ask: Callable[[ir.OpView], object]) -> lathe.Report:
    @lathe.pattern(arith.AddIOp)
    def multiply(op: arith.AddIOp, rewriter: lathe.Rewriter) -> None:
        ask(op)
        rewriter.replace_op(op, arith.muli(op.lhs, op.rhs))

    return lathe.walk_and_apply_patterns(module, [multiply])


def convert(module: ir.Module, ask: Callable[[ir.OpView], object]) -> lathe.Report:
    @lathe.conversion_pattern(arith.AddIOp)
    def multiply(op: arith.AddIOp, adaptor: Any, rewriter: lathe.ConversionRewriter) -> None:
        ask(op)
        rewriter.replace_op(op, arith.muli(adaptor.lhs, adaptor.rhs))

    target = lathe.ConversionTarget()
    target.add_illegal_op(arith.AddIOp)
    target.add_legal_op(arith.MulIOp)
    return lathe.apply_partial_conversion(module, target, [multiply])


CASES = {
    "One block": (one_block, walk),
    "A loop": (one_loop, walk),
    "Blocks": (many_blocks, walk),
    "Early exits": (many_exits, walk),
    "Functions": (many_functions, walk),
    "Blocks, in a conversion": (many_blocks, convert),
}


def growth(case: str, question: str, size: int) -> float:
    shape, driver = CASES[case]

    def run(module: ir.Module) -> None:
        even = Even()
        assert driver(module, lambda op: QUESTIONS[question](op, even)).changed

    large, small = (min(race(shape(n), {case: run}, rounds=3)[0][case]) for n in (10 * size, size))
    return large / small


def nested_branches(depth: int) -> str:
    opening = "".join(f"%r{i} = scf.if %c -> i32 {{\n" for i in range(depth))
    closing = "".join(
        f"%s{i} = arith.addi %r{i + 1}, %a : i32 scf.yield %s{i} : i32 }} else {{ scf.yield %a : i32 }}\n"
        for i in reversed(range(depth))
    )
    body = f"{opening}%r{depth} = arith.addi %a, %a : i32\n{closing}return %r0 : i32"
    return f"func.func @f(%a: i32, %c: i1) -> i32 {{ {body} }}"


def nested_loops(depth: int) -> str:
    opening = "".join(
        f"%r{i} = scf.for %i{i} = %c0 to %c1 step %c1 iter_args(%x{i + 1} = %x{i}) -> i32 {{\n"
        for i in range(depth)
    )
    closing = "".join(
        f"%s{i} = arith.addi %r{i + 1}, %a : i32 scf.yield %s{i} : i32 }}\n" for i in reversed(range(depth))
    )
    bounds = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index"
    body = f"{bounds}\n{opening}%r{depth} = arith.addi %x{depth}, %a : i32\n{closing}return %r0 : i32"
    return f"func.func @f(%a: i32, %x0: i32) -> i32 {{ {body} }}"


def nesting_rows(depth: int) -> list[list[str]]:
    x, y = lathe.var("x"), lathe.var("y")
    swap = lathe.rule("swap", lathe.op("arith.addi", x, y), lathe.op("arith.addi", y, x))
    checks: dict[str, Callable[[ir.Module], object]] = {
        "`check_results`": lambda m: lathe.check_results(
            m, lambda m: lathe.walk_and_apply_patterns(m, [swap])
        ),
        "A walk with default checks": lambda m: lathe.walk_and_apply_patterns(m, [swap]),
        "MLIR's `verify()` alone": lambda m: m.operation.verify(),
    }

    def with_children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + usage.ru_utime + usage.ru_stime

    def best(source: str, name: str) -> float:
        return min(race(source, {name: checks[name]}, 3, with_children)[0][name])

    shapes = nested_branches, nested_loops
    return [
        [name, *(f"{best(shape(10 * depth), name) / best(shape(depth), name):.1f}" for shape in shapes)]
        for name in checks
    ]


if __name__ == "__main__":
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    with ir.Context():
        rows = ([asked, *(f"{growth(case, asked, size):.1f}" for case in CASES)] for asked in QUESTIONS)
        print_table([f"{10 * size:,} rewrites ÷ {size:,}", *CASES], rows)
        print_table(["1,000 nested regions ÷ 100", "Branches", "Loops"], nesting_rows(100))
