"""`lathe-opt` stands in for somebody's compiler. Here are inputs on which it goes wrong, and wrappers."""

import sys
from pathlib import Path

BIN = Path(sys.executable).parent
LATHE_OPT = BIN / "lathe-opt"

# MLIR 22 drops both casts, on line 3.
LOW_BYTE = """\
func.func @low(%a: index) -> index {
  %byte = arith.index_cast %a : index to i8
  %r = arith.index_cast %byte : i8 to index
  return %r : index
}
"""

TWICE = """\
func.func @twice(%a: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %same = arith.addi %a, %zero : i32
  %r = arith.addi %same, %a : i32
  return %r : i32
}
"""

# buffer-hoisting aborts on an allocation that nothing reaches.
ORPHANED = """\
func.func @orphaned(%a: i32) -> i32 {
  return %a : i32
^orphan:
  %m = memref.alloc() : memref<i32>
  cf.br ^next
^next:
  memref.store %a, %m[] : memref<i32>
  return %a : i32
}
"""

# The product folds to itself for ever.
ENDLESS = "%one = arith.constant 1 : i64\n%p = arith.muli %p, %one : i64\nvector.print %p : i64\n"

PLUGIN = """
import os
from mlir.dialects import arith

class Own(lathe.Dialect, name="own"): ...

class Double(Own.Operation, name="double", traits=[lathe.Pure, lathe.SameOperandsAndResultType],
             assembly_format="$x attr-dict `:` type($x)"):
    x: lathe.Operand[ir.IntegerType]
    result: lathe.Result[ir.IntegerType]

def lowering(name, make):
    @lathe.pattern(Double, name=name.replace("-", "_"))
    def rewrite(op, rewriter):
        rewriter.replace_op(op, make(op.x, op.x))

    lathe.register_pass(name)(lambda module: lathe.apply_patterns_greedily(module, [rewrite]) and None)

lowering("own-to-add", arith.addi)
lowering("own-to-mul", arith.muli)
lowering("own-abort", lambda *_: os.abort())
"""

DOUBLE = """\
func.func @f(%a: i32) -> i32 {
  %r = own.double %a : i32
  return %r : i32
}
"""


def script_tool(folder, name, body):
    """A program that is a shell script, in which `$OPT` is `lathe-opt`."""
    path = folder / name
    path.write_text(f"#!/bin/sh\nOPT='{LATHE_OPT}'\n{body}\n")
    path.chmod(0o755)
    return path


def tool_without(folder, *flags):
    """A tool that accepts some flags and ignores them."""
    cases = "|".join(f"--{flag}*" for flag in flags)
    keep = f'for each do shift; case "$each" in {cases}) ;; *) set -- "$@" "$each";; esac; done'
    return script_tool(folder, "deaf-opt", f'{keep}\nexec "$OPT" "$@"')
