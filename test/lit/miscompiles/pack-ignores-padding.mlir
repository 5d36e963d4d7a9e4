// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}linalg.pack

// A splat is folded although the padding is no constant. @main gives 7, and 1 after the pass.

func.func @f(%padding: i64) -> tensor<1x3xi64> {
  %ones = arith.constant dense<1> : tensor<2xi64>
  %empty = tensor.empty() : tensor<1x3xi64>
  %0 = linalg.pack %ones padding_value(%padding : i64) inner_dims_pos = [0] inner_tiles = [3] into %empty
    : tensor<2xi64> -> tensor<1x3xi64>
  return %0 : tensor<1x3xi64>
}

func.func @main() -> i64 {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %padding = arith.constant 7 : i64
  %0 = call @f(%padding) : (i64) -> tensor<1x3xi64>
  %last = tensor.extract %0[%c0, %c2] : tensor<1x3xi64>
  return %last : i64
}
