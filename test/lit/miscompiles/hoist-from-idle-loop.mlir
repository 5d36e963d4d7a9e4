// RUN: not lathe-opt %s --pass-pipeline='builtin.module(func.func(affine-loop-invariant-code-motion))' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}affine-loop-invariant-code-motion

// A store leaves a loop that does not run. @main gives 3, and 6 after the pass.

func.func @f(%x: i64, %n: index, %m: memref<i64>) {
  affine.for %i = 2 to %n {
    affine.store %x, %m[] : memref<i64>
  }
  return
}

func.func @main() -> i64 {
  %m = memref.alloca() : memref<i64>
  %c3 = arith.constant 3 : i64
  %c6 = arith.constant 6 : i64
  %n = arith.constant 0 : index
  memref.store %c3, %m[] : memref<i64>
  call @f(%c6, %n, %m) : (i64, index, memref<i64>) -> ()
  %0 = memref.load %m[] : memref<i64>
  return %0 : i64
}
