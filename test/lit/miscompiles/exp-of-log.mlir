// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] the folder of 'complex.exp'

// The logarithm of (1.0, infinity) has lost the 1.0. @main gives -infinity, and 1.0 after the pass.

func.func @f(%x: complex<f32>) -> f32 {
  %0 = complex.log %x : complex<f32>
  %1 = complex.exp %0 : complex<f32>
  %2 = complex.re %1 : complex<f32>
  return %2 : f32
}

func.func @main() -> f32 {
  %x = complex.constant [1.0 : f32, 0x7F800000 : f32] : complex<f32>
  %0 = call @f(%x) : (complex<f32>) -> f32
  return %0 : f32
}
