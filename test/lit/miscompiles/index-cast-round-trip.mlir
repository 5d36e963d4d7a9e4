// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}IndexCastOfIndexCast

// The bits that the first cast drops come back. @main gives 1, and 257 after the pass.

func.func @f(%x: index) -> index {
  %0 = arith.index_cast %x : index to i8
  %1 = arith.index_cast %0 : i8 to index
  return %1 : index
}

func.func @main() -> i64 {
  %x = arith.constant 257 : index
  %0 = call @f(%x) : (index) -> index
  %1 = arith.index_cast %0 : index to i64
  return %1 : i64
}
