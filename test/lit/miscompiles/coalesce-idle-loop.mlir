// RUN: not lathe-opt %s --pass-pipeline='builtin.module(func.func(affine-loop-coalescing))' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}affine-loop-coalescing

// The outer loop no longer runs if the inner one is empty. @main gives 1, and 0 after the pass.

func.func @f(%n: index) -> i64 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %0 = affine.for %i = 0 to 3 iter_args(%ran = %zero) -> i64 {
    affine.for %j = 0 to %n {
    }
    affine.yield %one : i64
  }
  return %0 : i64
}

func.func @main() -> i64 {
  %n = arith.constant 0 : index
  %0 = call @f(%n) : (index) -> i64
  return %0 : i64
}
