// RUN: lathe-opt %s --load %S/Inputs/ring.py --cse | FileCheck %s

!buffer = !ring.buffer<4, i8>

// Two buffers become one if the op that makes them is Pure.
// CHECK-LABEL: func @pure
// CHECK: return %0, %0
func.func @pure() -> (!buffer, !buffer) {
  %a = ring.pure_new : !buffer
  %b = ring.pure_new : !buffer
  return %a, %b : !buffer, !buffer
}

// With an allocate effect they stay apart, and an unused one is still removed.
// CHECK-LABEL: func @allocate
// CHECK-NEXT: %0 = ring.new
// CHECK-NEXT: %1 = ring.new
// CHECK-NEXT: return %0, %1
func.func @allocate() -> (!buffer, !buffer) {
  %a = ring.new : !buffer
  %unused = ring.new : !buffer
  %b = ring.new : !buffer
  return %a, %b : !buffer, !buffer
}
