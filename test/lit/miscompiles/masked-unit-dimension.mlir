// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}ElideUnitDimsInMultiDimReduction

// A lane that is off gives its own value, and not the accumulator. @main gives 5, and 3 after the pass.

func.func @f(%mask: vector<1xi1>, %x: vector<1xi64>, %sum: i64) -> i64 {
  %0 = vector.mask %mask {
    vector.multi_reduction <add>, %x, %sum [0] : vector<1xi64> to i64
  } : vector<1xi1> -> i64
  return %0 : i64
}

func.func @main() -> i64 {
  %mask = arith.constant dense<false> : vector<1xi1>
  %x = arith.constant dense<3> : vector<1xi64>
  %sum = arith.constant 5 : i64
  %0 = call @f(%mask, %x, %sum) : (vector<1xi1>, vector<1xi64>, i64) -> i64
  return %0 : i64
}
