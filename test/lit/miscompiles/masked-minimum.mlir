// RUN: not lathe-opt %s --pass-pipeline='builtin.module(convert-vector-to-llvm)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}MaskedReductionOpConversion

// Lanes that are off become the largest finite number. @main should give infinity, and gives 3.4e38 after the
// pass.

func.func @f(%mask: vector<2xi1>, %x: vector<2xf32>) -> f32 {
  %0 = vector.mask %mask { vector.reduction <minimumf>, %x : vector<2xf32> into f32 } : vector<2xi1> -> f32
  return %0 : f32
}

func.func @main() -> f32 {
  %mask = arith.constant dense<[true, false]> : vector<2xi1>
  %x = arith.constant dense<[0x7F800000, 0xBF800000]> : vector<2xf32>
  %0 = call @f(%mask, %x) : (vector<2xi1>, vector<2xf32>) -> f32
  return %0 : f32
}
