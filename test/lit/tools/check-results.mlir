// RUN: lathe-opt %s --canonicalize --check-results --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @same
// CHECK-NEXT: return %arg0
func.func @same(%a: i32) -> i32 {
  %0 = arith.ori %a, %a : i32
  return %0 : i32
}

func.func private @elsewhere(i32) -> i32

// expected-remark @below {{the results of @caller were not compared}}
func.func @caller(%a: i32) -> i32 {
  %0 = call @elsewhere(%a) : (i32) -> i32
  return %0 : i32
}

// -----

func.func @low_byte(%a: index) -> index {
  %byte = arith.index_cast %a : index to i8
  // expected-error @below {{[miscompile] MLIR's pattern 'IndexCastOfIndexCast' in pass 'canonicalize'}}
  %back = arith.index_cast %byte : i8 to index
  return %back : index
}
