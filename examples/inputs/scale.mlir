func.func @scale(%x: i32, %y: i32) -> i32 {
  %c4 = arith.constant 4 : i32
  %c-8 = arith.constant -8 : i32
  %a = arith.muli %x, %c4 : i32
  %b = arith.muli %y, %c-8 : i32
  %sum = arith.addi %a, %b : i32
  return %sum : i32
}
