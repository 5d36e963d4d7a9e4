// RUN: not lathe-opt %s --pass-pipeline='builtin.module(convert-vector-to-llvm)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}VectorCreateMaskOpConversion

// The bound is cut to 32 bits, where it should be clamped. @main gives 1, and 0 after the pass.

func.func @f(%n: index) -> i64 {
  %0 = vector.create_mask %n : vector<2xi1>
  %1 = vector.extract %0[0] : i1 from vector<2xi1>
  %2 = arith.extui %1 : i1 to i64
  return %2 : i64
}

func.func @main() -> i64 {
  %n = arith.constant 4294967296 : index
  %0 = call @f(%n) : (index) -> i64
  return %0 : i64
}
