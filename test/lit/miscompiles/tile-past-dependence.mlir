// RUN: not lathe-opt %s --pass-pipeline='builtin.module(func.func(affine-loop-tile{tile-size=2}))' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}affine-loop-tile

// Each iteration reads what the last one wrote, and tiles change their order. @main gives 36, and 26 after
// the pass.

func.func @f(%m: memref<i64>) {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 3 {
      %old = affine.load %m[] : memref<i64>
      %twice = arith.addi %old, %old : i64
      %term = arith.index_cast %j : index to i64
      %new = arith.addi %twice, %term : i64
      affine.store %new, %m[] : memref<i64>
    }
  }
  return
}

func.func @main() -> i64 {
  %m = memref.alloca() : memref<i64>
  %c0 = arith.constant 0 : i64
  memref.store %c0, %m[] : memref<i64>
  call @f(%m) : (memref<i64>) -> ()
  %0 = memref.load %m[] : memref<i64>
  return %0 : i64
}
