// RUN: lathe-opt %s --canonicalize --check-results --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @same
// CHECK-NEXT: return %arg0
func.func @same(%a: i32) -> i32 {
  %0 = arith.ori %a, %a : i32
  return %0 : i32
}

// expected-remark @below {{the results of @left_alone were not compared}}
func.func @left_alone(%a: i256) -> i256 {
  return %a : i256
}

// -----

// expected-error @below {{[unchecked] @changed was changed, and was not compared}}
func.func @changed(%a: i256) -> i256 {
  %0 = arith.ori %a, %a : i256
  return %0 : i256
}

// -----

func.func @low_byte(%a: index) -> index {
  %byte = arith.index_cast %a : index to i8
  // expected-error @below {{[miscompile] MLIR's pattern 'IndexCastOfIndexCast' in pass 'canonicalize'}}
  %back = arith.index_cast %byte : i8 to index
  return %back : index
}
