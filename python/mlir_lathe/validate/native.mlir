// What code that runs at native speed calls in place of the monitor's functions of the same names.
// They are part of its module, so LLVM inlines them and keeps these two globals in registers.

llvm.mlir.global internal @lathe.own_fuel(0 : i64) : i64
llvm.mlir.global internal @lathe.own_marks(0 : i8) : i8

// Takes over the monitor's count of steps.
llvm.func internal @lathe.resume() attributes {always_inline} {
  %fuel_at = llvm.mlir.addressof @lathe.own_fuel : !llvm.ptr
  %fuel = llvm.call @lathe.fuel_left() : () -> i64
  llvm.store %fuel, %fuel_at : i64, !llvm.ptr
  llvm.return
}

// Gives it back, with the marks of all values since.
llvm.func internal @lathe.pause() attributes {always_inline} {
  %none = llvm.mlir.constant(0 : i8) : i8
  %fuel_at = llvm.mlir.addressof @lathe.own_fuel : !llvm.ptr
  %marks_at = llvm.mlir.addressof @lathe.own_marks : !llvm.ptr
  %fuel = llvm.load %fuel_at : !llvm.ptr -> i64
  %marks = llvm.load %marks_at : !llvm.ptr -> i8
  llvm.store %none, %marks_at : i8, !llvm.ptr
  llvm.call @lathe.account(%fuel, %marks) : (i64, i8) -> ()
  llvm.return
}

llvm.func internal @lathe.stop_unless(%holds: i1, %fault: i64, %site: i64) attributes {always_inline} {
  llvm.cond_br %holds, ^holds, ^fails
^holds:
  llvm.return
^fails:
  %true = llvm.mlir.constant(true) : i1
  llvm.call @lathe.pause() : () -> ()
  llvm.call @lathe.forbid(%true, %fault, %site) : (i1, i64, i64) -> ()
  llvm.unreachable
}

llvm.func internal @lathe.require(%holds: i1, %site: i64) attributes {always_inline} {
  %undefined = llvm.mlir.constant(3 : i64) : i64
  llvm.call @lathe.stop_unless(%holds, %undefined, %site) : (i1, i64, i64) -> ()
  llvm.return
}

// Only one block of each loop asks whether steps are left.
llvm.func internal @lathe.count(%steps: i64) -> i64 attributes {always_inline} {
  %fuel_at = llvm.mlir.addressof @lathe.own_fuel : !llvm.ptr
  %fuel = llvm.load %fuel_at : !llvm.ptr -> i64
  %left = llvm.sub %fuel, %steps : i64
  llvm.store %left, %fuel_at : i64, !llvm.ptr
  llvm.return %left : i64
}

llvm.func internal @lathe.spend(%steps: i64, %site: i64) attributes {always_inline} {
  %zero = llvm.mlir.constant(0 : i64) : i64
  %out_of_steps = llvm.mlir.constant(1 : i64) : i64
  %left = llvm.call @lathe.count(%steps) : (i64) -> i64
  %enough = llvm.icmp "sge" %left, %zero : i64
  llvm.call @lathe.stop_unless(%enough, %out_of_steps, %site) : (i1, i64, i64) -> ()
  llvm.return
}

llvm.func internal @lathe.note(%marks: i8) attributes {always_inline} {
  %marks_at = llvm.mlir.addressof @lathe.own_marks : !llvm.ptr
  %old = llvm.load %marks_at : !llvm.ptr -> i8
  %new = llvm.or %old, %marks : i8
  llvm.store %new, %marks_at : i8, !llvm.ptr
  llvm.return
}
