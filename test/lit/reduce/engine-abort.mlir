// The pass aborts on every candidate that it is tried on, and the run goes on without it.

// RUN: lathe-reduce %s --load %S/Inputs/aborting_pass.py --pass abort -- grep -q arith.muli | FileCheck %s

// CHECK-NOT: arith.addi
// CHECK:     arith.muli
func.func @f(%a: i32) -> i32 {
  %0 = arith.addi %a, %a : i32
  %1 = arith.muli %0, %0 : i32
  return %1 : i32
}
