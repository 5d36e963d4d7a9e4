"""Reduces a large module to the few ops on which a pattern breaks dominance."""

import random

from mlir import ir
from mlir.dialects import arith, math

import mlir_lathe as lathe


def large_module(functions: int = 40, length: int = 50) -> ir.Module:
    """Random arithmetic. Only one function multiplies a square by something and takes the tanh."""
    chance = random.Random(0)
    lines = []
    for function in range(functions):
        lines.append(f"func.func @layer{function}(%v0: f32, %w: f32) -> f32 {{")
        for index in range(length):
            last = f"%v{index}"
            op = chance.choice([f"arith.addf {last}, %w", f"arith.mulf {last}, %w", f"math.tanh {last}"])
            if function == 27 and index in (20, 21, 22):
                op = [f"arith.mulf {last}, {last}", f"arith.mulf {last}, %w", f"math.tanh {last}"][index - 20]
            lines.append(f"  %v{index + 1} = {op} : f32")
        lines += [f"  return %v{length} : f32", "}"]
    return ir.Module.parse("\n".join(lines))


def square_behind(tanh: math.TanhOp) -> arith.MulFOp | None:
    """Matches tanh(x * x * y), unless x is clipped already."""
    product = tanh.operand.owner
    square = product.lhs.owner if isinstance(product, arith.MulFOp) else None
    if not isinstance(square, arith.MulFOp) or square.lhs != square.rhs:
        return None
    return None if isinstance(square.lhs.owner, arith.MinimumFOp) else square


def clip(square: arith.MulFOp, rewriter) -> None:
    x = arith.minimumf(square.lhs, arith.constant(square.result.type, 10.0))
    rewriter.replace_op(square, arith.mulf(x, x))


@lathe.pattern(math.TanhOp)
def clip_square(op, rewriter):
    if square := square_behind(op):
        clip(square, rewriter)  # Wrong: this builds before the tanh, which is after the square's user.


@lathe.pattern(math.TanhOp)
def clip_square_fixed(op, rewriter):
    if square := square_behind(op):
        with rewriter.insert_before(square):
            clip(square, rewriter)


def dominance_error(module: ir.Module) -> lathe.RewriteError | None:
    try:
        lathe.apply_patterns_greedily(module, [clip_square], atomic=True)
    except lathe.RewriteError as error:
        if any(finding.code == "dominance" for finding in error.report.findings):
            return error
    return None


def main() -> None:
    module = large_module()
    print(f"The problem: clip_square breaks dominance in a large module: {bool(dominance_error(module))}\n")

    result = lathe.reduce(module, dominance_error)
    print(f"{result.ops_before} ops became {result.ops_after} in {result.test_runs} test runs:\n")
    print(result.module)
    print(f"The explanation:\n\n{dominance_error(result.module)}\n")

    print("The fix: build before the square.\n")
    lathe.apply_patterns_greedily(result.module, [clip_square_fixed])
    print(result.module)
    report = lathe.apply_patterns_greedily(module, [clip_square_fixed])
    print(f"Rewrites in the large module: {report.stats['clip_square_fixed'].applied}")


if __name__ == "__main__":
    with ir.Context():
        main()
