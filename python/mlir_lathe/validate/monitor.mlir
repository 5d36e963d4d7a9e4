// What instrumented code calls: see `monitor.py`, which sets and reads the globals.
//
// All of a program's memory is in one arena. Each byte has a shadow byte, `@size` bytes further on:
//   0x80 may be read, 0x40 may be written, 0x20 comes just before a heap block, 0x0f the marks of its value.

llvm.mlir.global @low(0 : i64) : i64      // Where the arena begins
llvm.mlir.global @size(0 : i64) : i64
llvm.mlir.global @heap(0 : i64) : i64     // Grows up
llvm.mlir.global @stack(0 : i64) : i64    // Grows down
llvm.mlir.global @depth(0 : i64) : i64    // Of calls
llvm.mlir.global @fuel(0 : i64) : i64     // The steps that are left
llvm.mlir.global @fresh(0 : i64) : i64    // The shadow of new memory
llvm.mlir.global @filler(0 : i64) : i64   // Its contents
llvm.mlir.global @rounding(0 : i64) : i64 // As for `llvm.set.rounding`
llvm.mlir.global @steering(0 : i64) : i64 // The marks of the values that chose a branch or an address
llvm.mlir.global @fault(0 : i64) : i64    // A `Fault`
llvm.mlir.global @site(0 : i64) : i64
llvm.mlir.global @entry(0 : i64) : i64
llvm.mlir.global @escape(dense<0> : tensor<128xi64>) {alignment = 16} : !llvm.array<128 x i64>

llvm.func @_setjmp(!llvm.ptr) -> i32 attributes {passthrough = ["returns_twice"]}
llvm.func @_longjmp(!llvm.ptr, i32)

func.func @run(%frame: !llvm.ptr) {
  %zero = arith.constant 0 : i32
  %to_nearest = arith.constant 1 : i32
  %one = arith.constant 1 : i64
  %arguments = llvm.alloca %one x !llvm.ptr : (i64) -> !llvm.ptr
  %argument = llvm.alloca %one x !llvm.ptr : (i64) -> !llvm.ptr
  llvm.store %frame, %argument : !llvm.ptr, !llvm.ptr
  llvm.store %argument, %arguments : !llvm.ptr, !llvm.ptr
  %escape = llvm.mlir.addressof @escape : !llvm.ptr
  %jumped = llvm.call @_setjmp(%escape) : (!llvm.ptr) -> i32
  %begins = arith.cmpi eq, %jumped, %zero : i32
  scf.if %begins {
    %rounding_at = llvm.mlir.addressof @rounding : !llvm.ptr
    %wide = llvm.load %rounding_at : !llvm.ptr -> i64
    %rounding = arith.trunci %wide : i64 to i32
    llvm.call_intrinsic "llvm.set.rounding"(%rounding) : (i32) -> ()
    %entry_at = llvm.mlir.addressof @entry : !llvm.ptr
    %entry = llvm.load %entry_at : !llvm.ptr -> !llvm.ptr
    llvm.call %entry(%arguments) : !llvm.ptr, (!llvm.ptr) -> ()
  }
  llvm.call_intrinsic "llvm.set.rounding"(%to_nearest) : (i32) -> ()
  return
}

// Ends the run if `bad`.
func.func @forbid(%bad: i1, %fault: i64, %site: i64) {
  scf.if %bad {
    %one = arith.constant 1 : i32
    %fault_at = llvm.mlir.addressof @fault : !llvm.ptr
    %site_at = llvm.mlir.addressof @site : !llvm.ptr
    %escape = llvm.mlir.addressof @escape : !llvm.ptr
    llvm.store %fault, %fault_at : i64, !llvm.ptr
    llvm.store %site, %site_at : i64, !llvm.ptr
    llvm.call @_longjmp(%escape, %one) : (!llvm.ptr, i32) -> ()
  }
  return
}

func.func @spend(%steps: i64, %site: i64) {
  %zero = arith.constant 0 : i64
  %out_of_steps = arith.constant 1 : i64
  %fuel_at = llvm.mlir.addressof @fuel : !llvm.ptr
  %fuel = llvm.load %fuel_at : !llvm.ptr -> i64
  %left = arith.subi %fuel, %steps : i64
  llvm.store %left, %fuel_at : i64, !llvm.ptr
  %empty = arith.cmpi slt, %left, %zero : i64
  call @forbid(%empty, %out_of_steps, %site) : (i1, i64, i64) -> ()
  return
}

// An assertion. It takes a step, so that an input that passes more of them has got further.
func.func @require(%holds: i1, %site: i64) {
  %true = arith.constant true
  %one = arith.constant 1 : i64
  %undefined = arith.constant 3 : i64
  %bad = arith.xori %holds, %true : i1
  call @forbid(%bad, %undefined, %site) : (i1, i64, i64) -> ()
  call @spend(%one, %site) : (i64, i64) -> ()
  return
}

// A value with these marks chooses a branch or an address.
func.func @steer(%marks: i8, %site: i64) {
  %poison_used = arith.constant 4 : i64
  %poison = arith.trunci %marks : i8 to i1
  call @forbid(%poison, %poison_used, %site) : (i1, i64, i64) -> ()
  %steering_at = llvm.mlir.addressof @steering : !llvm.ptr
  %old = llvm.load %steering_at : !llvm.ptr -> i64
  %wide = arith.extui %marks : i8 to i64
  %new = arith.ori %old, %wide : i64
  llvm.store %new, %steering_at : i64, !llvm.ptr
  return
}

// Where the shadow of these bytes is. They must be in the arena.
func.func @shadow(%address: i64, %bytes: i64, %site: i64) -> !llvm.ptr {
  %zero = arith.constant 0 : i64
  %bad_access = arith.constant 5 : i64
  %low_at = llvm.mlir.addressof @low : !llvm.ptr
  %size_at = llvm.mlir.addressof @size : !llvm.ptr
  %low = llvm.load %low_at : !llvm.ptr -> i64
  %size = llvm.load %size_at : !llvm.ptr -> i64
  %offset = arith.subi %address, %low : i64
  %room = arith.subi %size, %offset : i64
  %outside = arith.cmpi ugt, %offset, %size : i64
  %too_long = arith.cmpi ugt, %bytes, %room : i64
  %any = arith.cmpi ne, %bytes, %zero : i64
  %misses = arith.ori %outside, %too_long : i1
  %bad = arith.andi %misses, %any : i1
  call @forbid(%bad, %bad_access, %site) : (i1, i64, i64) -> ()
  %shadow = arith.addi %address, %size : i64
  %pointer = llvm.inttoptr %shadow : i64 to !llvm.ptr
  return %pointer : !llvm.ptr
}

// Checks that each byte allows `access`, and returns all their marks.
func.func @reach(%address: i64, %bytes: i64, %access: i8, %site: i64) -> i8 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %bad_access = arith.constant 5 : i64
  %none = arith.constant 0 : i8
  %only_marks = arith.constant 0x0f : i8
  %shadow = call @shadow(%address, %bytes, %site) : (i64, i64, i64) -> !llvm.ptr
  %all, %any = scf.for %i = %zero to %bytes step %one iter_args(%x = %access, %y = %none) -> (i8, i8) : i64 {
    %at = llvm.getelementptr %shadow[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    %byte = llvm.load %at : !llvm.ptr -> i8
    %both = arith.andi %x, %byte : i8
    %either = arith.ori %y, %byte : i8
    scf.yield %both, %either : i8, i8
  } {loop_annotation = #llvm.loop_annotation<disableNonforced = true, vectorize = <disable = true>, unroll = <disable = true>>}
  %bad = arith.cmpi ne, %all, %access : i8
  call @forbid(%bad, %bad_access, %site) : (i1, i64, i64) -> ()
  %marks = arith.andi %any, %only_marks : i8
  return %marks : i8
}

func.func @load(%address: i64, %bytes: i64, %site: i64) -> i8 {
  %read = arith.constant 0x80 : i8
  %marks = call @reach(%address, %bytes, %read, %site) : (i64, i64, i8, i64) -> i8
  return %marks : i8
}

func.func @paint(%address: i64, %bytes: i64, %value: i8, %site: i64) {
  %shadow = call @shadow(%address, %bytes, %site) : (i64, i64, i64) -> !llvm.ptr
  "llvm.intr.memset"(%shadow, %value, %bytes) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
  return
}

func.func @store(%address: i64, %bytes: i64, %marks: i8, %site: i64) {
  %read_write = arith.constant 0xc0 : i8
  call @reach(%address, %bytes, %read_write, %site) : (i64, i64, i8, i64) -> i8
  %value = arith.ori %marks, %read_write : i8
  call @paint(%address, %bytes, %value, %site) : (i64, i64, i8, i64) -> ()
  return
}

// A load or store of the lanes of a vector that `mask` enables. The three arrays have one entry for each lane.
// Without `addresses`, lanes follow each other from `base`, and if `packed` a disabled lane takes no room.
func.func @lanes(%is_store: i1, %packed: i1, %base: i64, %addresses: !llvm.ptr, %mask: !llvm.ptr,
                 %marks: !llvm.ptr, %count: i64, %bytes: i64, %site: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %null = llvm.mlir.zero : !llvm.ptr
  %scattered = llvm.icmp "ne" %addresses, %null : !llvm.ptr
  call @spend(%count, %site) : (i64, i64) -> ()
  scf.for %i = %zero to %count step %one iter_args(%next = %base) -> i64 : i64 {
    %mask_at = llvm.getelementptr %mask[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    %marks_at = llvm.getelementptr %marks[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    %byte = llvm.load %mask_at : !llvm.ptr -> i8
    %enabled = arith.trunci %byte : i8 to i1
    %room = scf.if %enabled -> i64 {
      %address = scf.if %scattered -> i64 {
        %at = llvm.getelementptr %addresses[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i64
        %own = llvm.load %at : !llvm.ptr -> i64
        scf.yield %own : i64
      } else {
        scf.yield %next : i64
      }
      scf.if %is_store {
        %given = llvm.load %marks_at : !llvm.ptr -> i8
        func.call @store(%address, %bytes, %given, %site) : (i64, i64, i8, i64) -> ()
      } else {
        %found = func.call @load(%address, %bytes, %site) : (i64, i64, i64) -> i8
        llvm.store %found, %marks_at : i8, !llvm.ptr
      }
      scf.yield %bytes : i64
    } else {
      %skipped = arith.select %packed, %zero, %bytes : i64
      scf.yield %skipped : i64
    }
    %after = arith.addi %next, %room : i64
    scf.yield %after : i64
  }
  return
}

func.func @copy(%target: i64, %source: i64, %bytes: i64, %site: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %write = arith.constant 0x40 : i8
  call @load(%source, %bytes, %site) : (i64, i64, i64) -> i8
  call @reach(%target, %bytes, %write, %site) : (i64, i64, i8, i64) -> i8
  call @spend(%bytes, %site) : (i64, i64) -> ()
  %from = call @shadow(%source, %bytes, %site) : (i64, i64, i64) -> !llvm.ptr
  %to = call @shadow(%target, %bytes, %site) : (i64, i64, i64) -> !llvm.ptr
  "llvm.intr.memmove"(%to, %from, %bytes) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  scf.for %i = %zero to %bytes step %one : i64 {
    %at = llvm.getelementptr %to[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    %byte = llvm.load %at : !llvm.ptr -> i8
    %writable = arith.ori %byte, %write : i8
    llvm.store %writable, %at : i8, !llvm.ptr
  } {loop_annotation = #llvm.loop_annotation<disableNonforced = true, vectorize = <disable = true>, unroll = <disable = true>>}
  return
}

// Takes memory from the stack or the heap, aligned to 256 bytes and with as many unusable ones on each side.
func.func @allocate(%bytes: i64, %on_stack: i1, %site: i64) -> i64 {
  %out_of_memory = arith.constant 2 : i64
  %gap = arith.constant 256 : i64
  %slack = arith.constant 767 : i64
  %aligned = arith.constant -256 : i64
  %heap_at = llvm.mlir.addressof @heap : !llvm.ptr
  %stack_at = llvm.mlir.addressof @stack : !llvm.ptr
  %heap = llvm.load %heap_at : !llvm.ptr -> i64
  %stack = llvm.load %stack_at : !llvm.ptr -> i64
  %free = arith.subi %stack, %heap : i64
  %padded = arith.addi %bytes, %slack : i64
  %room = arith.andi %padded, %aligned : i64
  %needed = arith.maxui %room, %bytes : i64
  %too_much = arith.cmpi ugt, %needed, %free : i64
  call @forbid(%too_much, %out_of_memory, %site) : (i1, i64, i64) -> ()
  %three = arith.constant 3 : i64
  %steps = arith.shrui %bytes, %three : i64
  call @spend(%steps, %site) : (i64, i64) -> ()
  %start = scf.if %on_stack -> i64 {
    %top = arith.subi %stack, %room : i64
    llvm.store %top, %stack_at : i64, !llvm.ptr
    scf.yield %top : i64
  } else {
    %end = arith.addi %heap, %room : i64
    llvm.store %end, %heap_at : i64, !llvm.ptr
    scf.yield %heap : i64
  }
  %address = arith.addi %start, %gap : i64
  %fresh_at = llvm.mlir.addressof @fresh : !llvm.ptr
  %filler_at = llvm.mlir.addressof @filler : !llvm.ptr
  %wide_fresh = llvm.load %fresh_at : !llvm.ptr -> i64
  %wide_filler = llvm.load %filler_at : !llvm.ptr -> i64
  %fresh = arith.trunci %wide_fresh : i64 to i8
  %filler = arith.trunci %wide_filler : i64 to i8
  %pointer = llvm.inttoptr %address : i64 to !llvm.ptr
  "llvm.intr.memset"(%pointer, %filler, %bytes) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
  call @paint(%address, %bytes, %fresh, %site) : (i64, i64, i8, i64) -> ()
  return %address : i64
}

// The size of a heap block is in the eight bytes before it.
func.func @heap_allocate(%bytes: i64, %site: i64) -> i64 {
  %false = arith.constant false
  %eight = arith.constant 8 : i64
  %is_header = arith.constant 0x20 : i8
  %address = call @allocate(%bytes, %false, %site) : (i64, i1, i64) -> i64
  %header = arith.subi %address, %eight : i64
  %pointer = llvm.inttoptr %header : i64 to !llvm.ptr
  llvm.store %bytes, %pointer : i64, !llvm.ptr
  call @paint(%header, %eight, %is_header, %site) : (i64, i64, i8, i64) -> ()
  return %address : i64
}

func.func @heap_free(%address: i64, %site: i64) {
  %zero = arith.constant 0 : i64
  %eight = arith.constant 8 : i64
  %is_header = arith.constant 0x20 : i8
  %unusable = arith.constant 0 : i8
  %is_block = arith.cmpi ne, %address, %zero : i64
  scf.if %is_block {
    %header = arith.subi %address, %eight : i64
    func.call @reach(%header, %eight, %is_header, %site) : (i64, i64, i8, i64) -> i8
    %pointer = llvm.inttoptr %header : i64 to !llvm.ptr
    %bytes = llvm.load %pointer : !llvm.ptr -> i64
    %whole = arith.addi %bytes, %eight : i64
    func.call @paint(%header, %whole, %unusable, %site) : (i64, i64, i8, i64) -> ()
  }
  return
}

// Begins a call. Returns the top of the stack, for `@leave`.
func.func @enter(%site: i64) -> i64 {
  %one = arith.constant 1 : i64
  %deepest = arith.constant 2000 : i64
  %too_deep = arith.constant 6 : i64
  %depth_at = llvm.mlir.addressof @depth : !llvm.ptr
  %depth = llvm.load %depth_at : !llvm.ptr -> i64
  %deeper = arith.addi %depth, %one : i64
  llvm.store %deeper, %depth_at : i64, !llvm.ptr
  %bad = arith.cmpi sgt, %deeper, %deepest : i64
  call @forbid(%bad, %too_deep, %site) : (i1, i64, i64) -> ()
  %stack_at = llvm.mlir.addressof @stack : !llvm.ptr
  %stack = llvm.load %stack_at : !llvm.ptr -> i64
  return %stack : i64
}

func.func @leave(%top: i64) {
  %one = arith.constant 1 : i64
  %unusable = arith.constant 0 : i8
  %depth_at = llvm.mlir.addressof @depth : !llvm.ptr
  %depth = llvm.load %depth_at : !llvm.ptr -> i64
  %outer = arith.subi %depth, %one : i64
  llvm.store %outer, %depth_at : i64, !llvm.ptr
  %stack_at = llvm.mlir.addressof @stack : !llvm.ptr
  %stack = llvm.load %stack_at : !llvm.ptr -> i64
  %used = arith.subi %top, %stack : i64
  call @paint(%stack, %used, %unusable, %one) : (i64, i64, i8, i64) -> ()
  llvm.store %top, %stack_at : i64, !llvm.ptr
  return
}
