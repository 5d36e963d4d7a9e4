// RUN: not lathe-opt %s --pass-pipeline='builtin.module(func.func(affine-loop-fusion))' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}affine-loop-fusion

// The second loop overwrites what the first has yet to read. @main gives 1, and 2 after the pass.

func.func @f(%a: memref<2xi64>, %b: memref<2xi64>) {
  affine.for %i = 0 to 2 {
    %0 = affine.load %a[1 - %i] : memref<2xi64>
    affine.store %0, %b[%i] : memref<2xi64>
  }
  affine.for %i = 0 to 2 {
    %0 = affine.load %b[%i] : memref<2xi64>
    affine.store %0, %a[%i] : memref<2xi64>
  }
  return
}

memref.global "private" @a : memref<2xi64> = dense<[1, 2]>

func.func @main() -> i64 {
  %a = memref.get_global @a : memref<2xi64>
  %b = memref.alloca() : memref<2xi64>
  call @f(%a, %b) : (memref<2xi64>, memref<2xi64>) -> ()
  %0 = affine.load %a[1] : memref<2xi64>
  return %0 : i64
}
