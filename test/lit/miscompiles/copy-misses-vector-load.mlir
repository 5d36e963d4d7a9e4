// RUN: not lathe-opt %s --pass-pipeline='builtin.module(func.func(affine-data-copy-generate{generate-dma=false fast-mem-space=0}))' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}affine-data-copy-generate

// The load is sent to a copy that holds only what the store touches. @main gives 3, and reads out of bounds
// after the pass.

func.func @f(%m: memref<4xi64>) -> i64 {
  %c9 = arith.constant 9 : i64
  affine.store %c9, %m[1] : memref<4xi64>
  %0 = affine.vector_load %m[0] : memref<4xi64>, vector<4xi64>
  %1 = vector.extract %0[3] : i64 from vector<4xi64>
  return %1 : i64
}

memref.global "private" @m : memref<4xi64> = dense<[0, 1, 2, 3]>

func.func @main() -> i64 {
  %m = memref.get_global @m : memref<4xi64>
  %0 = call @f(%m) : (memref<4xi64>) -> i64
  return %0 : i64
}
