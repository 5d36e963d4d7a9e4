// RUN: not lathe-opt %s --pass-pipeline='builtin.module(scf-for-loop-range-folding)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}scf-for-loop-range-folding

// The sum moves into the bounds, where it wraps. @main gives 2, and 0 after the pass.

func.func @f(%offset: index) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %0 = scf.for %i = %c0 to %c2 step %c1 iter_args(%trips = %zero) -> i64 {
    %1 = arith.addi %i, %offset : index
    %2 = arith.addi %trips, %one : i64
    scf.yield %2 : i64
  }
  return %0 : i64
}

func.func @main() -> i64 {
  %offset = arith.constant 9223372036854775807 : index
  %0 = call @f(%offset) : (index) -> i64
  return %0 : i64
}
