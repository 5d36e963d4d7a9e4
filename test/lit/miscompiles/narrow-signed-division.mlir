// RUN: not lathe-opt %s --pass-pipeline='builtin.module(arith-int-range-narrowing{int-bitwidths-supported=32})' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}NarrowElementwise

// An unsigned 32-bit operand is divided as a signed one. @main gives 536870911, and 4294967295 after the pass.

func.func @f(%x: i32) -> i64 {
  %eight = arith.constant 8 : i64
  %wide = arith.extui %x : i32 to i64
  %0 = arith.floordivsi %wide, %eight : i64
  return %0 : i64
}

func.func @main() -> i64 {
  %x = arith.constant -1 : i32
  %0 = call @f(%x) : (i32) -> i64
  return %0 : i64
}
