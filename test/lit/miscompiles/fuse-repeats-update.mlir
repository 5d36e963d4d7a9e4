// RUN: not lathe-opt %s --pass-pipeline='builtin.module(linalg-fuse-elementwise-ops)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}FuseElementwiseOps

// The producer adds to its destination again for each row. @main gives 4, and 5 after the pass.

#none = affine_map<(i) -> ()>
#each = affine_map<(i) -> (i)>
#column = affine_map<(i, j) -> (j)>
#cell = affine_map<(i, j) -> (i, j)>
#total = affine_map<(i, j) -> ()>

func.func @f(%row: tensor<1xi64>, %step: tensor<i64>, %grid: tensor<2x1xi64>, %start: tensor<i64>) -> tensor<i64> {
  %0 = linalg.generic {indexing_maps = [#none, #each], iterator_types = ["parallel"]}
      ins(%step : tensor<i64>) outs(%row : tensor<1xi64>) {
  ^bb0(%in: i64, %out: i64):
    %sum = arith.addi %out, %in : i64
    linalg.yield %sum : i64
  } -> tensor<1xi64>
  %1 = linalg.generic {indexing_maps = [#column, #cell, #total], iterator_types = ["reduction", "reduction"]}
      ins(%0, %grid : tensor<1xi64>, tensor<2x1xi64>) outs(%start : tensor<i64>) {
  ^bb0(%in: i64, %cell: i64, %out: i64):
    %term = arith.muli %in, %cell : i64
    %sum = arith.addi %out, %term : i64
    linalg.yield %sum : i64
  } -> tensor<i64>
  return %1 : tensor<i64>
}

func.func @main() -> i64 {
  %row = arith.constant dense<1> : tensor<1xi64>
  %step = arith.constant dense<1> : tensor<i64>
  %grid = arith.constant dense<1> : tensor<2x1xi64>
  %start = arith.constant dense<0> : tensor<i64>
  %0 = call @f(%row, %step, %grid, %start) : (tensor<1xi64>, tensor<i64>, tensor<2x1xi64>, tensor<i64>) -> tensor<i64>
  %x = tensor.extract %0[] : tensor<i64>
  return %x : i64
}
