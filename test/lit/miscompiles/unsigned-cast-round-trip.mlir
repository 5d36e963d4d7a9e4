// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}IndexCastUIOfIndexCastUI

// The bits that the first cast drops come back. @main gives 1, and 257 after the pass.

func.func @f(%x: i64) -> i64 {
  %0 = arith.index_cast %x : i64 to index
  %1 = arith.index_castui %0 : index to i8
  %2 = arith.index_castui %1 : i8 to index
  %3 = arith.index_cast %2 : index to i64
  return %3 : i64
}

func.func @main() -> i64 {
  %x = arith.constant 257 : i64
  %0 = call @f(%x) : (i64) -> i64
  return %0 : i64
}
