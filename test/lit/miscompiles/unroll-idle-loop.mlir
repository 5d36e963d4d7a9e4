// RUN: not lathe-opt %s --pass-pipeline='builtin.module(func.func(affine-loop-unroll))' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}affine-loop-unroll

// The clean-up loop runs although the upper bound is below the lower. @main gives 0, and 1 after the pass.

func.func @f(%n: index) -> i64 {
  %c0 = arith.constant 0 : i64
  %0 = affine.for %i = -1 to %n iter_args(%last = %c0) -> i64 {
    %c1 = arith.constant 1 : i64
    affine.yield %c1 : i64
  }
  return %0 : i64
}

func.func @main() -> i64 {
  %n = arith.constant -52 : index
  %0 = call @f(%n) : (index) -> i64
  return %0 : i64
}
