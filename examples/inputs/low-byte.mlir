func.func @low_byte(%n: index) -> index {
  %byte = arith.index_cast %n : index to i8
  %wide = arith.index_cast %byte : i8 to index
  return %wide : index
}
