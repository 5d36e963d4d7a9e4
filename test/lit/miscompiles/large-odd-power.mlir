// RUN: not lathe-opt %s --pass-pipeline='builtin.module(math-expand-ops{ops=fpowi})' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}math.fpowi

// The exponent becomes a float, which is even. @main gives -1, and 1 after the pass.

func.func @f(%x: f32, %n: i32) -> f32 {
  %0 = math.fpowi %x, %n : f32, i32
  return %0 : f32
}

func.func @main() -> f32 {
  %x = arith.constant -1.0 : f32
  %n = arith.constant 16777217 : i32
  %0 = call @f(%x, %n) : (f32, i32) -> f32
  return %0 : f32
}
