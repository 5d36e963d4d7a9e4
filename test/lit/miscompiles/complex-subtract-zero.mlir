// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] the folder of 'complex.sub'

// -0.0 - -0.0 is 0.0. @main gives that, and -0.0 after the pass.

func.func @f(%x: complex<f32>) -> f32 {
  %zero = complex.constant [-0.0 : f32, -0.0 : f32] : complex<f32>
  %0 = complex.sub %x, %zero : complex<f32>
  %1 = complex.im %0 : complex<f32>
  return %1 : f32
}

func.func @main() -> f32 {
  %x = complex.constant [1.0 : f32, -0.0 : f32] : complex<f32>
  %0 = call @f(%x) : (complex<f32>) -> f32
  return %0 : f32
}
