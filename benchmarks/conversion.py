"""Times our `scf-to-cf` against the pass. Prints a Markdown table of the ratios."""

import argparse

from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from measuring import Driver, print_table, race, ratio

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


def scf_to_cf(checks: str) -> Driver:
    target = lathe.ConversionTarget()
    target.add_illegal_op("scf.for", "scf.if")
    target.mark_unknown_op_dynamically_legal(lambda op: True)
    patterns = lathe.conversion_patterns("scf-to-cf")
    return lambda module: lathe.apply_partial_conversion(module, target, patterns, checks=checks)


def scf_pass(verify: bool) -> Driver:
    manager = PassManager.parse("builtin.module(convert-scf-to-cf)")
    manager.enable_verifier(verify)
    return lambda module: manager.run(module.operation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    rows = []
    with ir.Context():
        for size in (10, 100, 1000):
            drivers = {
                "default": scf_to_cf("default"),
                "pass": scf_pass(verify=True),
                "off": scf_to_cf("off"),
                "unverified pass": scf_pass(verify=False),
            }
            times, _ = race(loops(options.ops, size), drivers, options.rounds)
            pairs = [("default", "pass"), ("off", "pass"), ("off", "unverified pass")]
            rows.append([f"{size * OPS_PER_LOOP:,}", *(f"{ratio(times, *pair):.2f}" for pair in pairs)])
    print_table(
        ["Ops in each function", "Default checks", "Checks off", "Checks off, and the pass not verifying"],
        rows,
    )


if __name__ == "__main__":
    main()
