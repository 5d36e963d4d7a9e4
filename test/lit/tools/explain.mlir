// RUN: lathe-opt %s --load %S/Inputs/rewriting.py --clean --explain --verify-diagnostics
// RUN: grep -v expected %s | lathe-opt --load %S/Inputs/rewriting.py --clean -o %t 2>&1 | count 0

func.func @unused(%x: i32) -> i32 {
  // expected-remark @below {{[dead-code]}}
  %0 = arith.muli %x, %x : i32
  return %x : i32
}
