// The interesting op is dead. Eliminating ops must not erase it, and neither may a pass that is tried.

// RUN: lathe-reduce %s --test grep --test-arg -q --test-arg arith.muli | FileCheck %s
// RUN: lathe-reduce %s --pass canonicalize --prints arith.muli -- cat | FileCheck %s
// RUN: lathe-reduce %s -reduction-tree='traversal-mode=0 test=not test-arg=grep,arith.muli' -o %t
// RUN: FileCheck %s < %t

// CHECK:      func.func @f(%[[A:.*]]: i32) {
// CHECK-NEXT:   arith.muli %[[A]], %[[A]]
// CHECK-NEXT:   return{{$}}
func.func @f(%a: i32, %b: i32) -> i32 {
  %1 = arith.muli %a, %b : i32
  %2 = arith.addi %a, %b : i32
  return %2 : i32
}
