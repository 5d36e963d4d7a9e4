// RUN: lathe-opt %s --load %S/Inputs/ring.py --inline | FileCheck %s

// CHECK-NOT: func private
func.func private @slot(%x: i32) -> i32 {
  %0 = ring.wrap %x at 4 : i32
  return %0 : i32
}

// CHECK-LABEL: func @main
// CHECK-NEXT: %0 = ring.constant 3 : i32
// CHECK-NEXT: return %0
func.func @main() -> i32 {
  %c = ring.constant 11 : i32
  %0 = call @slot(%c) : (i32) -> i32
  return %0 : i32
}
