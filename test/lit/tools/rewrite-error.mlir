// RUN: lathe-opt %s --load %S/Inputs/rewriting.py --swap --verify-diagnostics
// RUN: lathe-opt %s --load %S/Inputs/rewriting.py --swap --verify-diagnostics --explain
// RUN: not lathe-opt %s --load %S/Inputs/rewriting.py --swap 2>&1 | FileCheck %s --implicit-check-not=Traceback

// An error that the pass catches is not reported.
// RUN: grep -v expected %s | lathe-opt --load %S/Inputs/rewriting.py --swap=recover --explain -o %t 2>&1 | count 0

func.func @sum(%x: i32, %y: i32) -> i32 {
  // CHECK: rewrite-error.mlir:[[@LINE+3]]:8: error: [self-match] pattern 'swap_operands'
  // CHECK: help:
  // expected-error @below {{[self-match]}}
  %0 = arith.addi %x, %y : i32
  return %0 : i32
}
