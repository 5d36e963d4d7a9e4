// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}ElideSingleElementReduction

// The mask is ignored. @main gives 0, and 3 after the pass.

func.func @f(%mask: vector<1xi1>, %x: vector<1xi64>) -> i64 {
  %0 = vector.mask %mask { vector.reduction <add>, %x : vector<1xi64> into i64 } : vector<1xi1> -> i64
  return %0 : i64
}

func.func @main() -> i64 {
  %mask = arith.constant dense<false> : vector<1xi1>
  %x = arith.constant dense<3> : vector<1xi64>
  %0 = call @f(%mask, %x) : (vector<1xi1>, vector<1xi64>) -> i64
  return %0 : i64
}
