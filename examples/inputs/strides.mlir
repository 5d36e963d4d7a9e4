// Adds up where each of some records starts in its line of 8 and of 32 bytes.
func.func private @advance(%offset: i32, %records: i32) -> i32 {
  %c24 = arith.constant 24 : i32
  %bytes = arith.muli %records, %c24 : i32
  %next = arith.addi %offset, %bytes : i32
  return %next : i32
}

func.func @misalignment(%page: i32, %count: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : i32
  %c2 = arith.constant 2 : i32
  %c4 = arith.constant 4 : i32
  %c8 = arith.constant 8 : i32
  %c12 = arith.constant 12 : i32
  %c32 = arith.constant 32 : i32
  %base = arith.shli %page, %c12 : i32
  %first = arith.addi %base, %c4 : i32
  %r:3 = scf.for %i = %c0 to %count step %c2 iter_args(%offset = %first, %small = %c0, %large = %c0)
      -> (i32, i32, i32) : i32 {
    %in8 = arith.remui %offset, %c8 : i32
    %in32 = arith.remui %offset, %c32 : i32
    %s = arith.addi %small, %in8 : i32
    %l = arith.addi %large, %in32 : i32
    %next = func.call @advance(%offset, %i) : (i32, i32) -> i32
    scf.yield %next, %s, %l : i32, i32, i32
  }
  return %r#1, %r#2 : i32, i32
}
