// What a parallel loop at native speed calls in place of the monitor's functions of the same names.
// They keep the monitor's stamps and no shadows, and call it only for a stamp that may conflict.

llvm.mlir.global external @lathe.low() : i64
llvm.mlir.global external @lathe.stamps() : !llvm.ptr
llvm.mlir.global external @lathe.grain() : i64
llvm.mlir.global external @lathe.clock() : i32
llvm.mlir.global external @lathe.levels() : i64
llvm.mlir.global external @lathe.loops() : !llvm.array<128 x i32>

llvm.func internal @lathe.is_watching() -> i1 attributes {always_inline} {
  %zero = llvm.mlir.constant(0 : i64) : i64
  %levels_at = llvm.mlir.addressof @lathe.levels : !llvm.ptr
  %levels = llvm.load %levels_at : !llvm.ptr -> i64
  %is_watching = llvm.icmp "ne" %levels, %zero : i64
  llvm.return %is_watching : i1
}

llvm.func internal @lathe.watch(%address: i64, %bytes: i64, %is_write: i1, %site: i64) {
  %zero = llvm.mlir.constant(0 : i64) : i64
  %one = llvm.mlir.constant(1 : i64) : i64
  %deepest = llvm.mlir.constant(63 : i64) : i64
  %low_at = llvm.mlir.addressof @lathe.low : !llvm.ptr
  %stamps_at = llvm.mlir.addressof @lathe.stamps : !llvm.ptr
  %grain_at = llvm.mlir.addressof @lathe.grain : !llvm.ptr
  %clock_at = llvm.mlir.addressof @lathe.clock : !llvm.ptr
  %levels_at = llvm.mlir.addressof @lathe.levels : !llvm.ptr
  %loops = llvm.mlir.addressof @lathe.loops : !llvm.ptr
  %low = llvm.load %low_at : !llvm.ptr -> i64
  %stamps = llvm.load %stamps_at : !llvm.ptr -> !llvm.ptr
  %grain = llvm.load %grain_at : !llvm.ptr -> i64
  %now = llvm.load %clock_at : !llvm.ptr -> i32
  %levels = llvm.load %levels_at : !llvm.ptr -> i64
  %level = llvm.intr.umin(%levels, %deepest) : (i64, i64) -> i64
  %began_at = llvm.getelementptr %loops[2] : (!llvm.ptr) -> !llvm.ptr, i32
  %outer_at = llvm.getelementptr %loops[3] : (!llvm.ptr) -> !llvm.ptr, i32
  %inner_at = llvm.getelementptr %loops[%level, 1] : (!llvm.ptr, i64) -> !llvm.ptr, !llvm.array<2 x i32>
  %began = llvm.load %began_at : !llvm.ptr -> i32
  %outer_round = llvm.load %outer_at : !llvm.ptr -> i32
  %inner_round = llvm.load %inner_at : !llvm.ptr -> i32
  // Ages count from the start of the outermost loop. An older stamp wraps around, and so seems late.
  %outer_age = llvm.sub %outer_round, %began : i32
  %inner_age = llvm.sub %inner_round, %began : i32
  %offset = llvm.sub %address, %low : i64
  %first = llvm.lshr %offset, %grain : i64
  %count = llvm.lshr %bytes, %grain : i64
  llvm.br ^test(%zero : i64)
^test(%i: i64):
  %is_left = llvm.icmp "ult" %i, %count : i64
  llvm.cond_br %is_left, ^look, ^done
^look:
  %next = llvm.add %i, %one : i64
  %index = llvm.add %first, %i : i64
  %written_at = llvm.getelementptr %stamps[%index] : (!llvm.ptr, i64) -> !llvm.ptr, i64
  %read_at = llvm.getelementptr %written_at[1] : (!llvm.ptr) -> !llvm.ptr, i32
  %written = llvm.load %written_at : !llvm.ptr -> i32
  %read = llvm.load %read_at : !llvm.ptr -> i32
  %written_age = llvm.sub %written, %began : i32
  %read_age = llvm.sub %read, %began : i32
  %another_wrote = llvm.icmp "ult" %written_age, %inner_age : i32
  llvm.cond_br %another_wrote, ^ask, ^not_written
^not_written:
  %another_read = llvm.icmp "ult" %read_age, %inner_age : i32
  llvm.cond_br %another_read, ^shared, ^own
^own:
  %at = llvm.select %is_write, %written_at, %read_at : i1, !llvm.ptr
  llvm.store %now, %at : i32, !llvm.ptr
  llvm.br ^test(%next : i64)
^shared:
  %is_recent = llvm.icmp "uge" %read_age, %outer_age : i32
  %matters = llvm.or %is_write, %is_recent : i1
  llvm.cond_br %matters, ^ask, ^test(%next : i64)
^ask:
  llvm.call @lathe.stamp(%address, %bytes, %is_write, %levels, %site) : (i64, i64, i1, i64, i64) -> ()
  llvm.return
^done:
  llvm.return
}

llvm.func internal @lathe.access(%address: i64, %bytes: i64, %is_write: i1, %site: i64) attributes {always_inline} {
  %is_watching = llvm.call @lathe.is_watching() : () -> i1
  llvm.cond_br %is_watching, ^watch, ^done
^watch:
  llvm.call @lathe.watch(%address, %bytes, %is_write, %site) : (i64, i64, i1, i64) -> ()
  llvm.br ^done
^done:
  llvm.return
}

llvm.func internal @lathe.load(%address: i64, %bytes: i64, %site: i64) -> i8 attributes {always_inline} {
  %false = llvm.mlir.constant(false) : i1
  %no_marks = llvm.mlir.constant(0 : i8) : i8
  llvm.call @lathe.access(%address, %bytes, %false, %site) : (i64, i64, i1, i64) -> ()
  llvm.return %no_marks : i8
}

llvm.func internal @lathe.store(%address: i64, %bytes: i64, %marks: i8, %site: i64) attributes {always_inline} {
  %true = llvm.mlir.constant(true) : i1
  llvm.call @lathe.access(%address, %bytes, %true, %site) : (i64, i64, i1, i64) -> ()
  llvm.return
}

llvm.func internal @lathe.copy(%target: i64, %source: i64, %bytes: i64, %site: i64) attributes {always_inline} {
  %false = llvm.mlir.constant(false) : i1
  %moves = llvm.icmp "ne" %target, %source : i64
  llvm.call @lathe.access(%source, %bytes, %false, %site) : (i64, i64, i1, i64) -> ()
  llvm.call @lathe.access(%target, %bytes, %moves, %site) : (i64, i64, i1, i64) -> ()
  llvm.return
}

llvm.func internal @lathe.lanes(%is_store: i1, %packed: i1, %base: i64, %addresses: !llvm.ptr, %mask: !llvm.ptr,
                                %marks: !llvm.ptr, %count: i64, %bytes: i64, %site: i64) attributes {no_inline} {
  %zero = llvm.mlir.constant(0 : i64) : i64
  %one = llvm.mlir.constant(1 : i64) : i64
  %null = llvm.mlir.zero : !llvm.ptr
  %is_watching = llvm.call @lathe.is_watching() : () -> i1
  llvm.cond_br %is_watching, ^test(%zero, %base : i64, i64), ^done
^test(%i: i64, %following: i64):
  %is_left = llvm.icmp "ult" %i, %count : i64
  llvm.cond_br %is_left, ^lane, ^done
^lane:
  %next = llvm.add %i, %one : i64
  %after = llvm.add %following, %bytes : i64
  %after_none = llvm.select %packed, %following, %after : i1, i64
  %mask_at = llvm.getelementptr %mask[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  %byte = llvm.load %mask_at : !llvm.ptr -> i8
  %enabled = llvm.trunc %byte : i8 to i1
  llvm.cond_br %enabled, ^enabled, ^test(%next, %after_none : i64, i64)
^enabled:
  %scattered = llvm.icmp "ne" %addresses, %null : !llvm.ptr
  llvm.cond_br %scattered, ^scattered, ^watch(%following : i64)
^scattered:
  %own_at = llvm.getelementptr %addresses[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i64
  %own = llvm.load %own_at : !llvm.ptr -> i64
  llvm.br ^watch(%own : i64)
^watch(%address: i64):
  llvm.call @lathe.watch(%address, %bytes, %is_store, %site) : (i64, i64, i1, i64) -> ()
  llvm.br ^test(%next, %after : i64, i64)
^done:
  llvm.return
}
