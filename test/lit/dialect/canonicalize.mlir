// RUN: lathe-opt %s --load %S/Inputs/ring.py --canonicalize | FileCheck %s
// RUN: lathe-opt %s --load %S/Inputs/ring.py --pass-pipeline='builtin.module(func.func(canonicalize))' | FileCheck %s

// CHECK-LABEL: func @divides
// CHECK-NEXT: %0 = ring.wrap %arg0 at 4 : i32
// CHECK-NEXT: return %0
func.func @divides(%x: i32) -> i32 {
  %0 = ring.wrap %x at 16 : i32
  %1 = ring.wrap %0 at 8 : i32
  %2 = ring.wrap %1 at 4 : i32
  return %2 : i32
}

// CHECK-LABEL: func @does_not_divide
// CHECK-COUNT-2: ring.wrap
func.func @does_not_divide(%x: i32) -> i32 {
  %0 = ring.wrap %x at 6 : i32
  %1 = ring.wrap %0 at 4 : i32
  return %1 : i32
}
