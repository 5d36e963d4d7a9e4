// RUN: not lathe-opt %s --pass-pipeline='builtin.module(func.func(affine-scalrep))' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}affine-scalrep

// A store is erased, although the next one covers only a part of it. @main gives 1, and 0 after the pass.

func.func @f(%m: memref<3xi64>) {
  %long = arith.constant dense<1> : vector<3xi64>
  %short = arith.constant dense<2> : vector<2xi64>
  affine.vector_store %long, %m[0] : memref<3xi64>, vector<3xi64>
  affine.vector_store %short, %m[0] : memref<3xi64>, vector<2xi64>
  return
}

memref.global "private" @m : memref<3xi64> = dense<0>

func.func @main() -> i64 {
  %m = memref.get_global @m : memref<3xi64>
  call @f(%m) : (memref<3xi64>) -> ()
  %0 = affine.load %m[2] : memref<3xi64>
  return %0 : i64
}
