func.func @step(%p: !duo.pair<i64>) -> !duo.pair<i64> {
  %a = "duo.first"(%p) : (!duo.pair<i64>) -> i64
  %b = "duo.second"(%p) : (!duo.pair<i64>) -> i64
  %sum = arith.addi %a, %b : i64
  %next = "duo.make"(%b, %sum) : (i64, i64) -> !duo.pair<i64>
  return %next : !duo.pair<i64>
}

func.func @fibonacci(%n: i64) -> i64 attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %start = "duo.make"(%c0, %c1) : (i64, i64) -> !duo.pair<i64>
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%p = %start) -> !duo.pair<i64> : i64 {
    %next = func.call @step(%p) : (!duo.pair<i64>) -> !duo.pair<i64>
    scf.yield %next : !duo.pair<i64>
  }
  %result = "duo.first"(%end) : (!duo.pair<i64>) -> i64
  return %result : i64
}
