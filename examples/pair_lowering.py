"""A type of our own becomes two scalars, through function signatures, calls and a loop."""

import ctypes
from pathlib import Path

from mlir import ir
from mlir.execution_engine import ExecutionEngine

import mlir_lathe as lathe
from mlir_lathe import Operand, Pure, Result

INPUT = Path(__file__).parent / "inputs" / "fibonacci-pairs.mlir"


class Duo(lathe.Dialect, name="duo"): ...


class Pair(Duo.Type, name="pair"):
    element: ir.Type


class Make(Duo.Operation, name="make", traits=[Pure]):
    first: Operand[ir.Type]
    second: Operand[ir.Type]
    pair: Result[Pair]


class First(Duo.Operation, name="first", traits=[Pure]):
    pair: Operand[Pair]
    element: Result[ir.Type]


class Second(Duo.Operation, name="second", traits=[Pure]):
    pair: Operand[Pair]
    element: Result[ir.Type]


converter = lathe.TypeConverter()
converter.add_conversion(lambda type: [type.element] * 2 if isinstance(type, Pair) else type)


@lathe.conversion_pattern(Make, converter)
def lower_make(op, adaptor, rewriter):
    rewriter.replace_op_with_multiple(op, [[adaptor.first, adaptor.second]])


@lathe.conversion_pattern(First, converter)
def lower_first(op, adaptor, rewriter):
    rewriter.replace_op(op, adaptor.pair[0])


@lathe.conversion_pattern(Second, converter)
def lower_second(op, adaptor, rewriter):
    rewriter.replace_op(op, adaptor.pair[1])


def split_pairs(module):
    target = lathe.ConversionTarget()
    target.add_illegal_dialect(Duo)
    target.add_dynamically_legal_op("func.func", lambda op: converter.is_signature_legal(op.type))
    target.mark_unknown_op_dynamically_legal(converter.is_legal)
    structure = lathe.conversion_patterns(
        "function-types", "call-types", "return-types", "scf-types", type_converter=converter
    )
    lathe.apply_full_conversion(module, target, [lower_make, lower_first, lower_second, structure])


def lower_to_llvm(module):
    target = lathe.ConversionTarget()
    target.add_legal_dialect("llvm")
    target.add_legal_op("builtin.module")
    patterns = lathe.conversion_patterns("scf-to-cf", "arith-to-llvm", "cf-to-llvm", "func-to-llvm")
    lathe.apply_full_conversion(module, target, patterns)


if __name__ == "__main__":
    with ir.Context():
        Duo.load()
        module = ir.Module.parse(INPUT.read_text())
        split_pairs(module)
        print(module)
        lower_to_llvm(module)
        n, result = ctypes.c_int64(50), ctypes.c_int64()
        ExecutionEngine(module).invoke("fibonacci", ctypes.pointer(n), ctypes.pointer(result))
        print(f"fibonacci({n.value}) = {result.value}")
