"""An analysis of the known low bits of integers, and a pattern that it drives.

An offset starts 4 bytes into a page, and a called function moves it on in a loop. That its last four bits are
always 0100 only shows at the fixed point.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlir import ir
from mlir.dialects import arith, scf

import mlir_lathe as lathe
from mlir_lathe import analysis

INPUT = Path(__file__).parent / "inputs" / "strides.mlir"


@dataclass(frozen=True)
class Bits:
    """The lowest `count` bits of a number are those of `value`."""

    count: int
    value: int

    @staticmethod
    def of(value: int, count: int) -> "Bits":
        return Bits(count, value % 2**count)

    @property
    def zeros(self) -> int:
        """How many of the lowest bits are known to be zero."""
        return (self.value & -self.value).bit_length() - 1 if self.value else self.count

    def __str__(self) -> str:
        return f"...{self.value:0{self.count}b}" if self.count else "unknown"


class LowBits(analysis.SparseForwardAnalysis[Bits]):
    def entry_state(self, value: ir.Value) -> Bits:
        return Bits(0, 0)

    def join(self, known: Bits, incoming: Bits) -> Bits:
        difference = Bits.of(known.value ^ incoming.value, min(known.count, incoming.count))
        return Bits.of(known.value, difference.zeros)

    def visit_operation(self, op: ir.OpView, operands: Sequence[Bits]) -> list[Bits] | None:
        if not isinstance(op.results[0].type, ir.IntegerType):
            return None
        width = op.results[0].type.width
        match op, operands:
            case arith.ConstantOp(), []:
                return [Bits.of(int(op.value.value), width)]
            case arith.AddIOp(), [a, b]:
                return [Bits.of(a.value + b.value, min(a.count, b.count))]
            case arith.MulIOp(), [a, b]:
                return [Bits.of(a.value * b.value, min(a.count + b.zeros, b.count + a.zeros, width))]
            case arith.ShLIOp(), [a, b] if b.count == width and b.value < width:
                return [Bits.of(a.value << b.value, min(a.count + b.value, width))]
        return None

    def visit_argument(self, argument: ir.BlockArgument, operands: Sequence[Bits]) -> Bits | None:
        if not isinstance(argument.owner.owner, scf.ForOp):
            return None
        start, _, step, *_ = operands
        return Bits.of(start.value, min(start.count, step.zeros))


low_bits = LowBits()


@lathe.pattern(arith.RemUIOp)
def known_remainder(op: arith.RemUIOp, rewriter: lathe.Rewriter) -> None:
    divisor = analysis.constant_value(op.rhs)
    if not isinstance(divisor, ir.IntegerAttr) or divisor.value <= 0:
        return rewriter.no_match("the divisor is not a positive constant")
    bits = low_bits[op.lhs]
    if bits is None or 2**bits.count % divisor.value:
        return rewriter.no_match("the known bits do not settle the remainder")
    rewriter.replace_op(op, arith.constant(op.result.type, bits.value % divisor.value))


def main() -> None:
    module = ir.Module.parseFile(str(INPUT))
    advance = analysis.lookup_symbol(module, "advance")
    for name, argument in zip(["offset", "records"], advance.arguments, strict=True):
        print(f"{name}: {low_bits[argument]}")
    report = lathe.apply_patterns_greedily(module, [known_remainder])
    print(module)
    print("remainders replaced:", report.stats["known_remainder"].applied)


if __name__ == "__main__":
    with ir.Context():
        main()
