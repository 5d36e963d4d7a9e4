// RUN: not lathe-opt %s --pass-pipeline='builtin.module(func.func(affine-loop-unroll-jam{unroll-jam-factor=2}))' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}affine-loop-unroll-jam

// A value that is no reduction is split like one, and half of it is dropped. @main gives 112, and 28 after
// the pass.

func.func @f(%x: i64) -> i64 {
  %0 = affine.for %i = 0 to 4 iter_args(%old = %x) -> i64 {
    %1 = arith.addi %old, %old : i64
    affine.yield %1 : i64
  }
  return %0 : i64
}

func.func @main() -> i64 {
  %x = arith.constant 7 : i64
  %0 = call @f(%x) : (i64) -> i64
  return %0 : i64
}
