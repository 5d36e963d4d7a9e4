// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}OpWithOffsetSizesAndStridesConstantArgumentFolder

// Once the first size is a constant, it is dropped in place of the last. @main gives 1, and 2 after the pass.

func.func @f(%t: tensor<1x2x3xi64>, %n: index) -> tensor<?x?xi64> {
  %one = arith.constant 1 : index
  %0 = tensor.extract_slice %t[0, 0, 0] [%one, %n, 1] [1, 1, 1] : tensor<1x2x3xi64> to tensor<?x?xi64>
  return %0 : tensor<?x?xi64>
}

func.func @main() -> i64 {
  %c0 = arith.constant 0 : index
  %n = arith.constant 2 : index
  %t = arith.constant dense<0> : tensor<1x2x3xi64>
  %0 = call @f(%t, %n) : (tensor<1x2x3xi64>, index) -> tensor<?x?xi64>
  %rows = tensor.dim %0, %c0 : tensor<?x?xi64>
  %wide = arith.index_cast %rows : index to i64
  return %wide : i64
}
