"""`scf.parallel` fails to legalize, although there is a pattern for it."""

import ctypes
import os
from pathlib import Path

from mlir import ir
from mlir.execution_engine import ExecutionEngine

import mlir_lathe as lathe

INPUT = os.path.relpath(Path(__file__).parent / "inputs" / "parallel-fill.mlir")
SETS = ["scf-to-cf", "arith-to-llvm", "memref-to-llvm", "cf-to-llvm", "func-to-llvm", "index-to-llvm"]


def lower_to_llvm(module, also_legal=()):
    target = lathe.ConversionTarget()
    target.add_legal_dialect("llvm")
    target.add_legal_op("builtin.module", *also_legal)
    lathe.apply_full_conversion(module, target, lathe.conversion_patterns(*SETS))
    lathe.reconcile_unrealized_casts(module)


def lower_parallel(module, unknown_is_legal):
    target = lathe.ConversionTarget()
    target.add_illegal_op("scf.parallel")
    if unknown_is_legal:
        target.mark_unknown_op_dynamically_legal(lambda op: True)
    lathe.apply_partial_conversion(module, target, lathe.conversion_patterns("scf-to-cf"))
    print("scf.for ops after the first step:", str(module).count("scf.for "))


def in_one_step(module):
    lower_to_llvm(module)


def with_yield_legal(module):
    lower_to_llvm(module, also_legal=["scf.yield"])


def in_two_steps(module):
    lower_parallel(module, unknown_is_legal=True)
    lower_to_llvm(module)


def in_two_steps_carelessly(module):
    lower_parallel(module, unknown_is_legal=False)


def attempt(title, lower):
    print(f"== {title}")
    with ir.Context():
        module = ir.Module.parseFile(INPUT)
        before = str(module)
        try:
            lower(module)
        except lathe.RewriteError as error:
            print(error)
            print("The IR is unchanged:", str(module) == before, end="\n\n")
            return
        print("scf ops left:", str(module).count("scf."))
        engine = ExecutionEngine(module)
        result = ctypes.c_int64()
        main = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.raw_lookup("main"))
        main((ctypes.c_void_p * 1)(ctypes.addressof(result)))
        print("main returns", result.value, end="\n\n")


if __name__ == "__main__":
    attempt("Problem: one full conversion to the llvm dialect", in_one_step)
    attempt("Fix: scf.yield is legal", with_yield_legal)
    attempt("Fix: lower scf.parallel first, in a partial conversion", in_two_steps)
    attempt("Not the fix: that first step, but unknown ops are not legal", in_two_steps_carelessly)
