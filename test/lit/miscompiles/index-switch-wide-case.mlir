// RUN: not lathe-opt %s --pass-pipeline='builtin.module(convert-scf-to-cf)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}IndexSwitchLowering

// The cases are cut to 32 bits. @main should give 1, and gives 7 after the pass.

func.func @main() -> i64 {
  %x = arith.constant 0 : index
  %0 = scf.index_switch %x -> i64
  case 4294967296 {
    %c7 = arith.constant 7 : i64
    scf.yield %c7 : i64
  }
  default {
    %c1 = arith.constant 1 : i64
    scf.yield %c1 : i64
  }
  return %0 : i64
}
