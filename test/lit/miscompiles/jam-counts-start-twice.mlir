// RUN: not lathe-opt %s --pass-pipeline='builtin.module(func.func(affine-loop-unroll-jam{unroll-jam-factor=2}))' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}affine-loop-unroll-jam

// Each copy of a reduction begins with its start value. @main gives 21, and 28 after the pass.

func.func @f(%x: i64) -> i64 {
  %0 = affine.for %i = 0 to 2 iter_args(%sum = %x) -> i64 {
    %1 = arith.addi %sum, %x : i64
    affine.yield %1 : i64
  }
  return %0 : i64
}

func.func @main() -> i64 {
  %c7 = arith.constant 7 : i64
  %0 = call @f(%c7) : (i64) -> i64
  return %0 : i64
}
