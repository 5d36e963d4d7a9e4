// What instrumented code calls: see `monitor.py`, which sets and reads the globals.
//
// All of a program's memory is in one arena. Each byte has a shadow byte, `@size` bytes further on:
//   0x80 may be read, 0x40 may be written, 0x20 comes just before a heap block, 0x0f the marks of its value.

#as_written = #llvm.loop_annotation<disableNonforced = true, vectorize = <disable = true>, unroll = <disable = true>>

llvm.mlir.global @low(0 : i64) : i64      // Where the arena begins
llvm.mlir.global @size(0 : i64) : i64
llvm.mlir.global @heap(0 : i64) : i64     // Grows up
llvm.mlir.global @stack(0 : i64) : i64    // Grows down
llvm.mlir.global @depth(0 : i64) : i64    // Of calls
llvm.mlir.global @floor(0 : i64) : i64    // How far they may take the machine's own stack
llvm.mlir.global @fuel(0 : i64) : i64     // The steps that are left
llvm.mlir.global @fresh(0 : i64) : i64    // The shadow of new memory
llvm.mlir.global @filler(0 : i64) : i64   // Its contents
llvm.mlir.global @rounding(0 : i64) : i64 // As for `llvm.set.rounding`
llvm.mlir.global @steering(0 : i64) : i64 // The marks of the values that chose a branch or an address
llvm.mlir.global @fault(0 : i64) : i64    // A `Fault`
llvm.mlir.global @site(0 : i64) : i64
llvm.mlir.global @left(0 : i64) : i64     // What the assertion compared that failed
llvm.mlir.global @right(0 : i64) : i64
llvm.mlir.global @heap_blocks(0 : i64) : i64  // Allocated less freed
llvm.mlir.global @heap_bytes(0 : i64) : i64
llvm.mlir.global @stack_bytes(0 : i64) : i64  // The most at once
llvm.mlir.global @stack_weight(0 : i64) : i64
llvm.mlir.global @stack_blocks(0 : i64) : i64
llvm.mlir.global @most_blocks(0 : i64) : i64  // On the heap, and on the stack
llvm.mlir.global @freed(dense<0> : tensor<64xi64>) : !llvm.array<64 x i64> // Lists of heap blocks, by size
llvm.mlir.global @stamps(0 : i64) : i64   // Where the stamps begin: see `@touch`
llvm.mlir.global @grain(0 : i64) : i64    // Each stamp is for 2 to the power of this many bytes
llvm.mlir.global @watches(0 : i64) : i64  // 1 if parallel loops are watched, or else 0
llvm.mlir.global @clock(0 : i64) : i64    // Goes up with each round of a parallel loop
llvm.mlir.global @levels(0 : i64) : i64   // How many such loops are under way
llvm.mlir.global @loops(dense<0> : tensor<128xi32>) : !llvm.array<128 x i32> // When each began, and its round
llvm.mlir.global @is_atomic(0 : i64) : i64
llvm.mlir.global @race(0 : i64) : i64     // One more than the site of the first conflict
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
  %here = llvm.ptrtoint %arguments : !llvm.ptr to i64
  %room = arith.constant 0x400000 : i64
  %floor = arith.subi %here, %room : i64
  %floor_at = llvm.mlir.addressof @floor : !llvm.ptr
  llvm.store %floor, %floor_at : i64, !llvm.ptr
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

func.func @set_rounding(%rounding: i32) {
  llvm.call_intrinsic "llvm.set.rounding"(%rounding) : (i32) -> ()
  return
}

// Runs on `count` frames in a row, and writes a byte for each with its fault.
func.func @run_many(%first: i64, %stride: i64, %count: i64, %fuel: i64, %faults: !llvm.ptr) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %fuel_at = llvm.mlir.addressof @fuel : !llvm.ptr
  %depth_at = llvm.mlir.addressof @depth : !llvm.ptr
  %fault_at = llvm.mlir.addressof @fault : !llvm.ptr
  scf.for %i = %zero to %count step %one : i64 {
    llvm.store %fuel, %fuel_at : i64, !llvm.ptr
    llvm.store %zero, %depth_at : i64, !llvm.ptr
    llvm.store %zero, %fault_at : i64, !llvm.ptr
    %offset = arith.muli %i, %stride : i64
    %address = arith.addi %first, %offset : i64
    %frame = llvm.inttoptr %address : i64 to !llvm.ptr
    func.call @run(%frame) : (!llvm.ptr) -> ()
    %fault = llvm.load %fault_at : !llvm.ptr -> i64
    %byte = arith.trunci %fault : i64 to i8
    %at = llvm.getelementptr %faults[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    llvm.store %byte, %at : i8, !llvm.ptr
  }
  return
}

// Adds to a global.
func.func @raise(%at: !llvm.ptr, %amount: i64) -> i64 {
  %old = llvm.load %at : !llvm.ptr -> i64
  %new = arith.addi %old, %amount : i64
  llvm.store %new, %at : i64, !llvm.ptr
  return %new : i64
}

func.func @address_at(%entry: i64) -> i64 {
  %at = llvm.inttoptr %entry : i64 to !llvm.ptr
  %address = llvm.load %at : !llvm.ptr -> i64
  return %address : i64
}

// Code at native speed counts its steps itself: see `native.mlir`.
func.func @fuel_left() -> i64 {
  %fuel_at = llvm.mlir.addressof @fuel : !llvm.ptr
  %fuel = llvm.load %fuel_at : !llvm.ptr -> i64
  return %fuel : i64
}

func.func @account(%fuel: i64, %marks: i8) {
  %fuel_at = llvm.mlir.addressof @fuel : !llvm.ptr
  %steering_at = llvm.mlir.addressof @steering : !llvm.ptr
  llvm.store %fuel, %fuel_at : i64, !llvm.ptr
  %old = llvm.load %steering_at : !llvm.ptr -> i64
  %wide = arith.extui %marks : i8 to i64
  %new = arith.ori %old, %wide : i64
  llvm.store %new, %steering_at : i64, !llvm.ptr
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

func.func @begin_block(%reached: i64, %steps: i64, %site: i64) {
  %one = arith.constant 1 : i8
  %at = llvm.inttoptr %reached : i64 to !llvm.ptr
  llvm.store %one, %at : i8, !llvm.ptr
  call @spend(%steps, %site) : (i64, i64) -> ()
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

func.func @require_that(%holds: i1, %left: i64, %right: i64, %site: i64) {
  %left_at = llvm.mlir.addressof @left : !llvm.ptr
  %right_at = llvm.mlir.addressof @right : !llvm.ptr
  scf.if %holds {
  } else {
    llvm.store %left, %left_at : i64, !llvm.ptr
    llvm.store %right, %right_at : i64, !llvm.ptr
  }
  call @require(%holds, %site) : (i1, i64) -> ()
  return
}

// Keeps the difference between the operands of a comparison, if it is the smallest so far.
func.func @compared(%slot: i64, %gap: f64) {
  %at = llvm.inttoptr %slot : i64 to !llvm.ptr
  %old = llvm.load %at : !llvm.ptr -> f64
  %old_size = math.absf %old : f64
  %size = math.absf %gap : f64
  %is_closer = arith.cmpf olt, %size, %old_size : f64
  %new = arith.select %is_closer, %gap, %old : f64
  llvm.store %new, %at : f64, !llvm.ptr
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
  } {loop_annotation = #as_written}
  %bad = arith.cmpi ne, %all, %access : i8
  call @forbid(%bad, %bad_access, %site) : (i1, i64, i64) -> ()
  %marks = arith.andi %any, %only_marks : i8
  return %marks : i8
}

func.func @load(%address: i64, %bytes: i64, %site: i64) -> i8 {
  %read = arith.constant 0x80 : i8
  %false = arith.constant false
  %marks = call @reach(%address, %bytes, %read, %site) : (i64, i64, i8, i64) -> i8
  call @touch(%address, %bytes, %false, %site) : (i64, i64, i1, i64) -> ()
  return %marks : i8
}

func.func @paint(%address: i64, %bytes: i64, %value: i8, %site: i64) {
  %shadow = call @shadow(%address, %bytes, %site) : (i64, i64, i64) -> !llvm.ptr
  "llvm.intr.memset"(%shadow, %value, %bytes) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
  return
}

func.func @store(%address: i64, %bytes: i64, %marks: i8, %site: i64) {
  %read_write = arith.constant 0xc0 : i8
  %true = arith.constant true
  call @reach(%address, %bytes, %read_write, %site) : (i64, i64, i8, i64) -> i8
  call @touch(%address, %bytes, %true, %site) : (i64, i64, i1, i64) -> ()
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
  %moves = arith.cmpi ne, %target, %source : i64
  call @reach(%target, %bytes, %write, %site) : (i64, i64, i8, i64) -> i8
  call @touch(%target, %bytes, %moves, %site) : (i64, i64, i1, i64) -> ()
  call @spend(%bytes, %site) : (i64, i64) -> ()
  %from = call @shadow(%source, %bytes, %site) : (i64, i64, i64) -> !llvm.ptr
  %to = call @shadow(%target, %bytes, %site) : (i64, i64, i64) -> !llvm.ptr
  "llvm.intr.memmove"(%to, %from, %bytes) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  scf.for %i = %zero to %bytes step %one : i64 {
    %at = llvm.getelementptr %to[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    %byte = llvm.load %at : !llvm.ptr -> i8
    %writable = arith.ori %byte, %write : i8
    llvm.store %writable, %at : i8, !llvm.ptr
  } {loop_annotation = #as_written}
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
  %steps = arith.shrui %room, %three : i64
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
  call @freshen(%address, %bytes, %site) : (i64, i64, i64) -> ()
  return %address : i64
}

// Makes memory as good as new.
func.func @freshen(%address: i64, %bytes: i64, %site: i64) {
  %zero = arith.constant 0 : i64
  %eight = arith.constant 8 : i64
  %none = arith.constant 0 : i8
  %fresh_at = llvm.mlir.addressof @fresh : !llvm.ptr
  %filler_at = llvm.mlir.addressof @filler : !llvm.ptr
  %levels_at = llvm.mlir.addressof @levels : !llvm.ptr
  %wide_fresh = llvm.load %fresh_at : !llvm.ptr -> i64
  %wide_filler = llvm.load %filler_at : !llvm.ptr -> i64
  %fresh = arith.trunci %wide_fresh : i64 to i8
  %filler = arith.trunci %wide_filler : i64 to i8
  %pointer = llvm.inttoptr %address : i64 to !llvm.ptr
  "llvm.intr.memset"(%pointer, %filler, %bytes) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
  call @paint(%address, %bytes, %fresh, %site) : (i64, i64, i8, i64) -> ()
  %levels = llvm.load %levels_at : !llvm.ptr -> i64
  %is_parallel = arith.cmpi ne, %levels, %zero : i64
  scf.if %is_parallel {
    %stamps = func.call @stamps_of(%address) : (i64) -> !llvm.ptr
    %grains = func.call @grains_in(%bytes) : (i64) -> i64
    %size = arith.muli %grains, %eight : i64
    "llvm.intr.memset"(%stamps, %none, %size) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
  }
  return
}

func.func @limit_blocks(%count_at: !llvm.ptr, %site: i64) {
  %out_of_memory = arith.constant 2 : i64
  %most_at = llvm.mlir.addressof @most_blocks : !llvm.ptr
  %most = llvm.load %most_at : !llvm.ptr -> i64
  %count = llvm.load %count_at : !llvm.ptr -> i64
  %too_many = arith.cmpi sgt, %count, %most : i64
  call @forbid(%too_many, %out_of_memory, %site) : (i1, i64, i64) -> ()
  return
}

// The top of the stack holds three totals of all blocks on it: their bytes, their weights, and their number.
func.func @stack_allocate(%bytes: i64, %weight: i64, %site: i64) -> i64 {
  %true = arith.constant true
  %one = arith.constant 1 : i64
  %stack_at = llvm.mlir.addressof @stack : !llvm.ptr
  %most_count_at = llvm.mlir.addressof @stack_blocks : !llvm.ptr
  %most_bytes_at = llvm.mlir.addressof @stack_bytes : !llvm.ptr
  %most_weight_at = llvm.mlir.addressof @stack_weight : !llvm.ptr
  %below = llvm.load %stack_at : !llvm.ptr -> !llvm.ptr
  %address = call @allocate(%bytes, %true, %site) : (i64, i1, i64) -> i64
  %top = llvm.load %stack_at : !llvm.ptr -> !llvm.ptr
  %weight_below = llvm.getelementptr %below[1] : (!llvm.ptr) -> !llvm.ptr, i64
  %weight_on_top = llvm.getelementptr %top[1] : (!llvm.ptr) -> !llvm.ptr, i64
  call @stack_total(%below, %top, %bytes, %most_bytes_at) : (!llvm.ptr, !llvm.ptr, i64, !llvm.ptr) -> ()
  call @stack_total(%weight_below, %weight_on_top, %weight, %most_weight_at) : (!llvm.ptr, !llvm.ptr, i64, !llvm.ptr) -> ()
  %count_below = llvm.getelementptr %below[2] : (!llvm.ptr) -> !llvm.ptr, i64
  %count_on_top = llvm.getelementptr %top[2] : (!llvm.ptr) -> !llvm.ptr, i64
  call @stack_total(%count_below, %count_on_top, %one, %most_count_at) : (!llvm.ptr, !llvm.ptr, i64, !llvm.ptr) -> ()
  call @limit_blocks(%most_count_at, %site) : (!llvm.ptr, i64) -> ()
  return %address : i64
}

func.func @stack_total(%below: !llvm.ptr, %top: !llvm.ptr, %amount: i64, %most_at: !llvm.ptr) {
  %old = llvm.load %below : !llvm.ptr -> i64
  %total = arith.addi %old, %amount : i64
  llvm.store %total, %top : i64, !llvm.ptr
  %most = llvm.load %most_at : !llvm.ptr -> i64
  %new = arith.maxsi %most, %total : i64
  llvm.store %new, %most_at : i64, !llvm.ptr
  return
}

func.func @stack_top() -> i64 {
  %stack_at = llvm.mlir.addressof @stack : !llvm.ptr
  %stack = llvm.load %stack_at : !llvm.ptr -> i64
  return %stack : i64
}

func.func @stack_release(%top: i64) {
  %one = arith.constant 1 : i64
  %unusable = arith.constant 0 : i8
  %stack_at = llvm.mlir.addressof @stack : !llvm.ptr
  %stack = llvm.load %stack_at : !llvm.ptr -> i64
  %used = arith.subi %top, %stack : i64
  call @paint(%stack, %used, %unusable, %one) : (i64, i64, i8, i64) -> ()
  llvm.store %top, %stack_at : i64, !llvm.ptr
  return
}

// The list of freed blocks that has those of this size.
func.func @list_for(%bytes: i64) -> !llvm.ptr {
  %prime = arith.constant 61 : i64
  %lists = llvm.mlir.addressof @freed : !llvm.ptr
  %index = arith.remui %bytes, %prime : i64
  %list = llvm.getelementptr %lists[%index] : (!llvm.ptr, i64) -> !llvm.ptr, i64
  return %list : !llvm.ptr
}

// The size of a heap block is in the eight bytes before it. Before those, a freed one has the next of its list,
// and before that is its weight: 1 if it counts among `@heap_blocks`, and 0 if it is a temporary of the lowering.
func.func @heap_allocate(%bytes: i64, %weight: i64, %site: i64) -> i64 {
  %false = arith.constant false
  %zero = arith.constant 0 : i64
  %eight = arith.constant 8 : i64
  %is_header = arith.constant 0x20 : i8
  %list = call @list_for(%bytes) : (i64) -> !llvm.ptr
  %first = llvm.load %list : !llvm.ptr -> i64
  %block = llvm.inttoptr %first : i64 to !llvm.ptr
  %is_block = arith.cmpi ne, %first, %zero : i64
  %fits = scf.if %is_block -> i1 {
    %size_at = llvm.getelementptr %block[-1] : (!llvm.ptr) -> !llvm.ptr, i64
    %size = llvm.load %size_at : !llvm.ptr -> i64
    %same = arith.cmpi eq, %size, %bytes : i64
    scf.yield %same : i1
  } else {
    scf.yield %false : i1
  }
  %address = scf.if %fits -> i64 {
    %next_at = llvm.getelementptr %block[-2] : (!llvm.ptr) -> !llvm.ptr, i64
    %next = llvm.load %next_at : !llvm.ptr -> i64
    llvm.store %next, %list : i64, !llvm.ptr
    %steps = arith.divui %bytes, %eight : i64
    func.call @spend(%steps, %site) : (i64, i64) -> ()
    func.call @freshen(%first, %bytes, %site) : (i64, i64, i64) -> ()
    scf.yield %first : i64
  } else {
    %new = func.call @allocate(%bytes, %false, %site) : (i64, i1, i64) -> i64
    scf.yield %new : i64
  }
  %header = arith.subi %address, %eight : i64
  %pointer = llvm.inttoptr %header : i64 to !llvm.ptr
  llvm.store %bytes, %pointer : i64, !llvm.ptr
  call @paint(%header, %eight, %is_header, %site) : (i64, i64, i8, i64) -> ()
  %weight_at = llvm.getelementptr %pointer[-2] : (!llvm.ptr) -> !llvm.ptr, i64
  llvm.store %weight, %weight_at : i64, !llvm.ptr
  call @count_block(%bytes, %weight, %site) : (i64, i64, i64) -> ()
  return %address : i64
}

func.func @count_block(%bytes: i64, %weight: i64, %site: i64) {
  %blocks_at = llvm.mlir.addressof @heap_blocks : !llvm.ptr
  %bytes_at = llvm.mlir.addressof @heap_bytes : !llvm.ptr
  %counted = arith.muli %bytes, %weight : i64
  call @raise(%blocks_at, %weight) : (!llvm.ptr, i64) -> i64
  call @raise(%bytes_at, %counted) : (!llvm.ptr, i64) -> i64
  call @limit_blocks(%blocks_at, %site) : (!llvm.ptr, i64) -> ()
  return
}

// A block is used again only once the heap is large, so that a use after the free is nearly always seen.
func.func @heap_free(%address: i64, %site: i64) {
  %zero = arith.constant 0 : i64
  %eight = arith.constant 8 : i64
  %large = arith.constant 0x2000000 : i64
  %is_header = arith.constant 0x20 : i8
  %unusable = arith.constant 0 : i8
  %rubbish = arith.constant 0xff : i8
  %is_block = arith.cmpi ne, %address, %zero : i64
  scf.if %is_block {
    %header = arith.subi %address, %eight : i64
    func.call @reach(%header, %eight, %is_header, %site) : (i64, i64, i8, i64) -> i8
    %pointer = llvm.inttoptr %header : i64 to !llvm.ptr
    %block = llvm.inttoptr %address : i64 to !llvm.ptr
    %bytes = llvm.load %pointer : !llvm.ptr -> i64
    %whole = arith.addi %bytes, %eight : i64
    func.call @paint(%header, %whole, %unusable, %site) : (i64, i64, i8, i64) -> ()
    "llvm.intr.memset"(%block, %rubbish, %bytes) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
    %weight_at = llvm.getelementptr %block[-3] : (!llvm.ptr) -> !llvm.ptr, i64
    %weight = llvm.load %weight_at : !llvm.ptr -> i64
    %fewer = arith.subi %zero, %weight : i64
    func.call @count_block(%bytes, %fewer, %site) : (i64, i64, i64) -> ()
    %low_at = llvm.mlir.addressof @low : !llvm.ptr
    %heap_at = llvm.mlir.addressof @heap : !llvm.ptr
    %low = llvm.load %low_at : !llvm.ptr -> i64
    %heap = llvm.load %heap_at : !llvm.ptr -> i64
    %used = arith.subi %heap, %low : i64
    %is_large = arith.cmpi ugt, %used, %large : i64
    scf.if %is_large {
      %list = func.call @list_for(%bytes) : (i64) -> !llvm.ptr
      %next = llvm.load %list : !llvm.ptr -> i64
      %next_at = llvm.getelementptr %block[-2] : (!llvm.ptr) -> !llvm.ptr, i64
      llvm.store %next, %next_at : i64, !llvm.ptr
      llvm.store %address, %list : i64, !llvm.ptr
    }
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
  %too_many = arith.cmpi sgt, %deeper, %deepest : i64
  %here = llvm.intr.stacksave : !llvm.ptr
  %floor_at = llvm.mlir.addressof @floor : !llvm.ptr
  %floor = llvm.load %floor_at : !llvm.ptr -> !llvm.ptr
  %too_low = llvm.icmp "ult" %here, %floor : !llvm.ptr
  %bad = arith.ori %too_many, %too_low : i1
  call @forbid(%bad, %too_deep, %site) : (i1, i64, i64) -> ()
  %stack_at = llvm.mlir.addressof @stack : !llvm.ptr
  %stack = llvm.load %stack_at : !llvm.ptr -> i64
  return %stack : i64
}

func.func @leave(%top: i64) {
  %minus_one = arith.constant -1 : i64
  %depth_at = llvm.mlir.addressof @depth : !llvm.ptr
  call @raise(%depth_at, %minus_one) : (!llvm.ptr, i64) -> i64
  call @stack_release(%top) : (i64) -> ()
  return
}

// Parallel loops run in order. Each byte, or each grain of them, has two stamps of 32 bits: the clock at a write, and at a read.
// A stamp conflicts if it is from an earlier round of a loop that is still under way.

func.func @parallel_begin() {
  %watches_at = llvm.mlir.addressof @watches : !llvm.ptr
  %watches = llvm.load %watches_at : !llvm.ptr -> i64
  %levels_at = llvm.mlir.addressof @levels : !llvm.ptr
  %levels = call @raise(%levels_at, %watches) : (!llvm.ptr, i64) -> i64
  call @parallel_round() : () -> ()
  %began_at, %round_at = call @times_of(%levels) : (i64) -> (!llvm.ptr, !llvm.ptr)
  %now = llvm.load %round_at : !llvm.ptr -> i32
  llvm.store %now, %began_at : i32, !llvm.ptr
  return
}

func.func @parallel_round() {
  %one = arith.constant 1 : i64
  %clock_at = llvm.mlir.addressof @clock : !llvm.ptr
  %levels_at = llvm.mlir.addressof @levels : !llvm.ptr
  %clock = call @raise(%clock_at, %one) : (!llvm.ptr, i64) -> i64
  %now = arith.trunci %clock : i64 to i32
  %levels = llvm.load %levels_at : !llvm.ptr -> i64
  %began_at, %round_at = call @times_of(%levels) : (i64) -> (!llvm.ptr, !llvm.ptr)
  llvm.store %now, %round_at : i32, !llvm.ptr
  return
}

func.func @parallel_end() {
  %zero = arith.constant 0 : i64
  %watches_at = llvm.mlir.addressof @watches : !llvm.ptr
  %watches = llvm.load %watches_at : !llvm.ptr -> i64
  %fewer = arith.subi %zero, %watches : i64
  %levels_at = llvm.mlir.addressof @levels : !llvm.ptr
  call @raise(%levels_at, %fewer) : (!llvm.ptr, i64) -> i64
  return
}

// Atomic accesses never conflict.
func.func @atomically(%is_atomic: i64) {
  %at = llvm.mlir.addressof @is_atomic : !llvm.ptr
  llvm.store %is_atomic, %at : i64, !llvm.ptr
  return
}

// Where the clock is kept at which the loop of a level began, and its round. Those too deep share a place.
func.func @times_of(%level: i64) -> (!llvm.ptr, !llvm.ptr) {
  %deepest = arith.constant 63 : i64
  %loops = llvm.mlir.addressof @loops : !llvm.ptr
  %index = arith.minui %level, %deepest : i64
  %began_at = llvm.getelementptr %loops[%index] : (!llvm.ptr, i64) -> !llvm.ptr, i64
  %round_at = llvm.getelementptr %began_at[1] : (!llvm.ptr) -> !llvm.ptr, i32
  return %began_at, %round_at : !llvm.ptr, !llvm.ptr
}

func.func @grains_in(%bytes: i64) -> i64 {
  %grain_at = llvm.mlir.addressof @grain : !llvm.ptr
  %grain = llvm.load %grain_at : !llvm.ptr -> i64
  %grains = arith.shrui %bytes, %grain : i64
  return %grains : i64
}

func.func @stamps_of(%address: i64) -> !llvm.ptr {
  %low_at = llvm.mlir.addressof @low : !llvm.ptr
  %stamps_at = llvm.mlir.addressof @stamps : !llvm.ptr
  %low = llvm.load %low_at : !llvm.ptr -> i64
  %stamps = llvm.load %stamps_at : !llvm.ptr -> !llvm.ptr
  %offset = arith.subi %address, %low : i64
  %grains = call @grains_in(%offset) : (i64) -> i64
  %own = llvm.getelementptr %stamps[%grains] : (!llvm.ptr, i64) -> !llvm.ptr, i64
  return %own : !llvm.ptr
}

func.func @conflicts(%stamp: i32, %levels: i64) -> i1 {
  %false = arith.constant false
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %found = scf.for %i = %zero to %levels step %one iter_args(%so_far = %false) -> i1 : i64 {
    %level = arith.addi %i, %one : i64
    %began_at, %round_at = func.call @times_of(%level) : (i64) -> (!llvm.ptr, !llvm.ptr)
    %began = llvm.load %began_at : !llvm.ptr -> i32
    %round = llvm.load %round_at : !llvm.ptr -> i32
    %in_loop = arith.cmpi uge, %stamp, %began : i32
    %earlier = arith.cmpi ult, %stamp, %round : i32
    %here = arith.andi %in_loop, %earlier : i1
    %any = arith.ori %so_far, %here : i1
    scf.yield %any : i1
  } {loop_annotation = #as_written}
  return %found : i1
}

func.func @touch(%address: i64, %bytes: i64, %is_write: i1, %site: i64) {
  %zero = arith.constant 0 : i64
  %levels_at = llvm.mlir.addressof @levels : !llvm.ptr
  %levels = llvm.load %levels_at : !llvm.ptr -> i64
  %is_parallel = arith.cmpi ne, %levels, %zero : i64
  scf.if %is_parallel {
    func.call @stamp(%address, %bytes, %is_write, %levels, %site) : (i64, i64, i1, i64, i64) -> ()
  }
  return
}

func.func @stamp(%address: i64, %bytes: i64, %is_write: i1, %levels: i64, %site: i64) attributes {no_inline} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %race_at = llvm.mlir.addressof @race : !llvm.ptr
  %atomic_at = llvm.mlir.addressof @is_atomic : !llvm.ptr
  %clock_at = llvm.mlir.addressof @clock : !llvm.ptr
  %race = llvm.load %race_at : !llvm.ptr -> i64
  %atomic = llvm.load %atomic_at : !llvm.ptr -> i64
  %now = llvm.load %clock_at : !llvm.ptr -> i32
  %reasons = arith.ori %race, %atomic : i64
  %looks = arith.cmpi eq, %reasons, %zero : i64
  %grains = call @grains_in(%bytes) : (i64) -> i64
  %count = arith.select %looks, %grains, %zero : i64
  %stamps = call @stamps_of(%address) : (i64) -> !llvm.ptr
  scf.for %i = %zero to %count step %one : i64 {
    %written_at = llvm.getelementptr %stamps[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    %read_at = llvm.getelementptr %written_at[1] : (!llvm.ptr) -> !llvm.ptr, i32
    %written = llvm.load %written_at : !llvm.ptr -> i32
    %read = llvm.load %read_at : !llvm.ptr -> i32
    %another_wrote = func.call @conflicts(%written, %levels) : (i32, i64) -> i1
    %another_read = func.call @conflicts(%read, %levels) : (i32, i64) -> i1
    %overwrites = arith.andi %another_read, %is_write : i1
    %bad = arith.ori %another_wrote, %overwrites : i1
    scf.if %bad {
      %number = arith.addi %site, %one : i64
      llvm.store %number, %race_at : i64, !llvm.ptr
    }
    // The read of another round is kept, since a write of this one would conflict with it.
    %at = llvm.select %is_write, %written_at, %read_at : i1, !llvm.ptr
    %new = arith.select %another_read, %read, %now : i32
    llvm.store %new, %at : i32, !llvm.ptr
  } {loop_annotation = #as_written}
  return
}
