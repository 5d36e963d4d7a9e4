// RUN: not lathe-reduce %s --prints 'same type' -- lathe-opt 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: lathe-reduce %s --allow-invalid -j2 --prints 'same type' -- lathe-opt | FileCheck %s

// REFUSED: error: the input is not valid
// REFUSED: verifier-error.mlir":[[#@LINE+8]]:8: 'arith.addi' op requires the same type
// REFUSED: help: {{.*}} --allow-invalid

// CHECK-NOT: arith.muli
// CHECK:     "arith.addi"
// CHECK-NOT: arith.subi
func.func @f(%a: i32, %b: i64) -> i32 {
  %0 = arith.muli %a, %a : i32
  %1 = "arith.addi"(%0, %b) : (i32, i64) -> i32
  %2 = arith.subi %1, %a : i32
  return %2 : i32
}
