"""Times conversions against MLIR's own ways to do the same. Prints a Markdown table of the ratios."""

import argparse
import time
from collections.abc import Callable

from mlir import ir, rewrite
from mlir.dialects import arith
from mlir.passmanager import PassManager

import mlir_lathe as lathe

Task = Callable[[ir.Module], object]

LOOP = """
  %r{i} = scf.for %i = %lb to %ub step %s iter_args(%sum = %r{before}) -> i32 {{
    %twice = arith.addi %sum, %sum : i32
    %small = arith.cmpi slt, %twice, %r0 : i32
    %next = scf.if %small -> i32 {{
      %square = arith.muli %twice, %twice : i32
      scf.yield %square : i32
    }} else {{
      %less = arith.subi %twice, %r0 : i32
      scf.yield %less : i32
    }}
    %mixed = arith.xori %next, %sum : i32
    scf.yield %mixed : i32
  }}"""
OPS_PER_LOOP = 10


def loops(count: int, per_function: int) -> str:
    body = "".join(LOOP.format(i=i + 1, before=i) for i in range(per_function))
    rest = (
        f"(%lb: index, %ub: index, %s: index, %r0: i32) -> i32 {{{body}\n  return %r{per_function} : i32\n}}"
    )
    return "\n".join(f"func.func @f{i}{rest}" for i in range(count // OPS_PER_LOOP // per_function))


def chain(count: int) -> str:
    ops = "".join(f"  %v{i + 1} = arith.addi %v{i}, %v0 : i32\n" for i in range(count))
    return f"func.func @chain(%v0: i32) -> i32 {{\n{ops}  return %v{count} : i32\n}}"


def converting(illegal: list[str], patterns: object, **options: object) -> Task:
    target = lathe.ConversionTarget()
    target.add_illegal_op(*illegal)
    target.mark_unknown_op_dynamically_legal(lambda op: True)
    return lambda module: lathe.apply_partial_conversion(module, target, patterns, **options)


def scf_pass(verify: bool) -> Task:
    manager = PassManager.parse("builtin.module(convert-scf-to-cf)")
    manager.enable_verifier(verify)
    return lambda module: manager.run(module.operation)


@lathe.conversion_pattern(arith.AddIOp)
def add_to_xor(op, adaptor, rewriter):
    rewriter.replace_op(op, arith.XOrIOp(adaptor.lhs, adaptor.rhs))


def upstream_callback(module: ir.Module) -> None:
    def add_to_xor(op, rewriter):
        with rewriter.ip:
            rewriter.replace_op(op, arith.XOrIOp(op.lhs, op.rhs).operation)

    patterns = rewrite.RewritePatternSet()
    patterns.add(arith.AddIOp, add_to_xor)
    rewrite.apply_patterns_and_fold_greedily(module, patterns.freeze())


def compare(source: str, ours: Task, theirs: Task, repeats: int, same: bool) -> tuple[float, float]:
    """The least CPU time of each, over all threads. They take turns, so that noise reaches both."""
    times: dict[Task, list[float]] = {ours: [], theirs: []}
    results = set()
    for repeat in range(repeats):
        for task in (ours, theirs):
            module = ir.Module.parse(source)
            start = time.process_time()
            task(module)
            times[task].append(time.process_time() - start)
            if repeat == 0:
                results.add(str(module))
    assert not same or len(results) == 1, "the two disagree"
    return min(times[ours]), min(times[theirs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    scf = ["scf.for", "scf.if"], lathe.conversion_patterns("scf-to-cf")
    print("| Task | Peer | Ours | Peer's | Ratio |\n|---|---|---|---|---|")
    with ir.Context(), ir.Location.unknown():
        rows = []
        for size in (10, 100):
            source, name = loops(arguments.ops, size), f"`scf-to-cf`, {size} loops in each function"
            rows += [
                (name, "`PassManager`", source, converting(*scf), scf_pass(True)),
                (
                    f"{name}, checks off",
                    "without verifier",
                    source,
                    converting(*scf, checks="off"),
                    scf_pass(False),
                ),
            ]
        python = converting(["arith.addi"], add_to_xor)
        rows.append(
            (
                "A Python pattern on each op",
                "upstream's callback",
                chain(arguments.ops),
                python,
                upstream_callback,
            )
        )
        for name, peer, source, ours, theirs in rows:
            a, b = compare(source, ours, theirs, arguments.repeats, same=ours is not python)
            print(f"| {name} | {peer} | {a * 1000:.0f} ms | {b * 1000:.0f} ms | {a / b:.2f} |", flush=True)


if __name__ == "__main__":
    main()
