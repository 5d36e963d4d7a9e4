// --load brings a dialect, and a pattern that is tried as a step.

// RUN: lathe-reduce %s --load %S/Inputs/toy_dialect.py -- grep -q 'toy.*probe' | FileCheck %s

// CHECK:      func.func @f(%[[A:.*]]: i32)
// CHECK-NEXT:   "toy.probe"(%[[A]])
// CHECK-NEXT:   return
func.func @f() {
  %0 = "toy.source"() : () -> i32
  %1 = arith.addi %0, %0 : i32
  "toy.long_probe"(%1) : (i32) -> ()
  return
}
