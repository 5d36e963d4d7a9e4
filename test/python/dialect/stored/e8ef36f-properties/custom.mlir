module {
  store.table @outer attributes {note = #store.window<1 to 2>, sym_visibility = "private"} {
    store.table @inner {
    }
  }
  %0 = store.make <0 to 8> up : !store.ring<4, !store.ring<2, f32, [] name = "inner">, [1, 2] align = 8>
  %1 = store.make <1 to 9> down {fast, store.other = [!store.ring<4, !store.ring<2, f32, [] name = "inner">, [1, 2] align = 8>], stride = 3 : i64} : !store.ring<4, !store.ring<2, f32, [] name = "inner">, [1, 2] align = 8>
  %2 = "store.gather"(%0, %1) <{operandSegmentSizes = array<i32: 2, 0>, weight = 1.500000e+00 : f32}> : (!store.ring<4, !store.ring<2, f32, [] name = "inner">, [1, 2] align = 8>, !store.ring<4, !store.ring<2, f32, [] name = "inner">, [1, 2] align = 8>) -> f32
  %3 = "store.same"() : () -> i8
  %4:2 = "store.spread"(%3) : (i8) -> (i8, i8)
}
