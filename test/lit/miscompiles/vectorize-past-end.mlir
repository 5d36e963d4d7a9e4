// RUN: not lathe-opt %s --pass-pipeline='builtin.module(func.func(affine-super-vectorize{virtual-vector-size=4}))' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}affine-super-vectorize

// The last vector is not masked at the end of the loop. @main gives 0, and 7 after the pass.

func.func @f(%m: memref<4xi64>, %x: i64) {
  affine.for %i = 0 to 3 {
    affine.store %x, %m[%i] : memref<4xi64>
  }
  return
}

memref.global "private" @m : memref<4xi64> = dense<0>

func.func @main() -> i64 {
  %m = memref.get_global @m : memref<4xi64>
  %c7 = arith.constant 7 : i64
  call @f(%m, %c7) : (memref<4xi64>, i64) -> ()
  %0 = affine.load %m[3] : memref<4xi64>
  return %0 : i64
}
